"""Files that hold a secret."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from netgame.util.errors import SetupError

LOCK_SECONDS = 10.0


def createPrivately(path: Path, content: bytes) -> None:
    """Write a file for its owner's eyes only, unless it exists. Nobody ever sees it half written."""
    lock = path.with_name(f".{path.name}.lock")
    try:
        if path.exists():
            return
        path.parent.mkdir(mode=0o700, exist_ok=True)
        # A rename would overwrite what another process has written meanwhile, and FAT has no hard links.
        with FileLock(lock, LOCK_SECONDS):
            if not path.exists():
                _write(path, content)
    except Timeout:
        raise SetupError(f"{path}: cannot write it: another process holds {lock}; end that") from None
    except OSError as error:
        raise SetupError(f"{path}: cannot write it: {error.strerror}; check the folder's owner") from None
    with suppress(OSError):
        lock.unlink()  # Whoever still waits for it will find the file.


def _write(path: Path, content: bytes) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
