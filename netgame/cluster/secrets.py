"""The secrets with which servers prove their names to Zeus, and the keys that Zeus gives them."""

import hmac
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from secrets import token_urlsafe

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from netgame.cluster.config import OPERATOR, Config
from netgame.util.certificates import fingerprintOf
from netgame.util.errors import SetupError
from netgame.util.secretfile import createPrivately

SECRET_BYTES = 32
MAX_SECRET_CHARACTERS = 512
#: The secret from which the proxies' key and the shards' follow. No server's name has a dot.
SEED = "keys.seed"


def secretsFolder(config: Config) -> Path:
    return config.folder / "secrets"


def ensureSecrets(config: Config) -> dict[str, str]:
    """The secret of every server and of the operator, first writing those that are missing."""
    isNew = not (secretsFolder(config) / OPERATOR).exists()
    names = [*config.shards, *config.proxies, OPERATOR]
    for name in names:
        createPrivately(secretsFolder(config) / name, f"{token_urlsafe(SECRET_BYTES)}\n".encode())
    secrets = {name: readSecret(config, name) for name in names}
    # Standbys that have the other secrets already must agree on it, and only a Zeus has them all.
    seed = token_urlsafe(SECRET_BYTES) if isNew else _derive(" ".join(sorted(secrets.values())), SEED)
    with suppress(SetupError):
        createPrivately(secretsFolder(config) / SEED, f"{seed}\n".encode())
    return secrets | ({SEED: readSecret(config, SEED)} if (secretsFolder(config) / SEED).exists() else {})


def keysFor(role: str, secrets: Mapping[str, str]) -> tuple[str | None, str | None]:
    """What a Welcome tells a peer: the seed of its own key and, for a proxy, the shards' fingerprint."""
    seed = None if role == OPERATOR else _derive(_seedOf(secrets), role)
    return seed, fingerprintFor("shard", secrets) if role == "proxy" else None


def fingerprintFor(role: str, secrets: Mapping[str, str]) -> str:
    seed = bytes.fromhex(_derive(_seedOf(secrets), role))
    return fingerprintOf(Ed25519PrivateKey.from_private_bytes(seed).public_key())


def _seedOf(secrets: Mapping[str, str]) -> str:
    return secrets.get(SEED) or _derive(secrets.get(OPERATOR) or " ".join(sorted(secrets.values())), SEED)


def _derive(secret: str, purpose: str) -> str:
    return hmac.new(secret.encode(), f"netgame {purpose}".encode(), "sha256").hexdigest()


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
