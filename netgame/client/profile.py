"""The keys that make a player the same player at every login."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import BaseFileLock, FileLock, Timeout

from netgame.util.errors import SetupError
from netgame.util.secretfile import createPrivately

MAX_DEFAULT_PROFILES = 256


class Profile:
    """A named key, made on first use; or the first default that no client holds. The factory owns it."""

    def __init__(self, name: str | None = None) -> None:
        folder = profilesFolder()
        self._lock: BaseFileLock | None = None
        if name is not None and not re.fullmatch(r"\w[\w .-]{0,63}", name):
            raise SetupError(f"{name!r} cannot name a profile: use letters, digits, spaces, dots and dashes")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.name = name or self._claimDefault(folder)
            self.key = _keyIn(folder / f"{self.name}.key")
        except OSError as error:
            self.release()
            raise SetupError(f"{error.filename or folder}: {error.strerror}") from None

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()

    def _claimDefault(self, folder: Path) -> str:
        for number in range(1, MAX_DEFAULT_PROFILES + 1):
            name = "default" if number == 1 else f"default-{number}"
            # The system holds the lock, and so frees it however the process ends.
            lock = FileLock(folder / f"{name}.key.lock", timeout=0, thread_local=False)
            with suppress(Timeout):
                lock.acquire()
                self._lock = lock
                return name
        raise SetupError(f"{folder}: all {MAX_DEFAULT_PROFILES} default profiles are in use; name one")


def profilesFolder() -> Path:
    return Path(os.environ.get("NETGAME_PROFILES") or Path(_settingsFolder(), "netgame", "profiles"))


def _settingsFolder() -> str:
    if sys.platform == "win32":
        return os.environ.get("APPDATA", os.path.expanduser("~"))
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Application Support")
    return os.environ.get("XDG_CONFIG_HOME", os.path.expanduser("~/.config"))


def _keyIn(path: Path) -> Ed25519PrivateKey:
    createPrivately(path, f"{Ed25519PrivateKey.generate().private_bytes_raw().hex()}\n".encode())
    try:
        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(path.read_text("utf-8-sig")))
    except ValueError:
        raise SetupError(f"{path}: not a key; restore it, or delete it to become a new player") from None
