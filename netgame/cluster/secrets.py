"""The secrets with which servers prove their names to Zeus."""

from pathlib import Path
from secrets import token_urlsafe

from netgame.cluster.config import OPERATOR, Config
from netgame.util.errors import SetupError
from netgame.util.permissions import createPrivately

SECRET_BYTES = 32
MAX_SECRET_CHARACTERS = 512


def secretsFolder(config: Config) -> Path:
    return config.folder / "secrets"


def ensureSecrets(config: Config) -> dict[str, str]:
    """The secret of every server and of the operator, first writing those that are missing."""
    names = [*config.shards, *config.proxies, OPERATOR]
    for name in names:
        createPrivately(secretsFolder(config) / name, f"{token_urlsafe(SECRET_BYTES)}\n".encode())
    return {name: readSecret(config, name) for name in names}


def readSecret(config: Config, name: str) -> str:
    path = secretsFolder(config) / name
    try:
        secret = path.read_text("utf-8-sig").strip()
    except PermissionError as error:
        cure = "chown it and its folder to the user who runs this"
        raise SetupError(f"{path}: {error.strerror}; {cure}") from None
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}; start Zeus, or copy the file from its host") from None
    except UnicodeError:
        secret = ""
    if not 0 < len(secret) <= MAX_SECRET_CHARACTERS or not secret.isprintable():
        raise SetupError(f"{path}: not one short line of UTF-8; delete it, and Zeus writes a new one")
    return secret
