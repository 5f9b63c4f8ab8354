"""The user who owns the files that we make."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from twisted.python.util import switchUID


class User(NamedTuple):
    """The user and group that `twistd --uid` names. It drops root only after a plugin has made its files."""

    uid: int
    gid: int


@contextmanager
def actingAs(user: User | None) -> Iterator[None]:
    """Files made in the block are that user's, and one that they cannot use fails at once."""
    if sys.platform == "win32" or user is None:
        yield
        return
    uid, gid, groups = os.geteuid(), os.getegid(), os.getgroups()
    try:
        switchUID(user.uid, user.gid, euid=True)
        yield
    finally:
        os.seteuid(uid)
        os.setegid(gid)
        os.setgroups(groups)
