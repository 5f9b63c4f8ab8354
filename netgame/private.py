"""Files that hold a secret."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from netgame.errors import SetupError


def createPrivately(path: Path, content: bytes) -> None:
    """Write a file for its owner's eyes only, unless it exists. Nobody ever sees it half written."""
    try:
        if path.exists():
            return
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".") as draft:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            # A link, unlike a rename, leaves alone a file that another process has written meanwhile.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    except OSError as error:
        raise SetupError(f"{path}: cannot write it: {error.strerror}; check the folder's owner") from None
