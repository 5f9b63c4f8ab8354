"""The user that `twistd --uid` names. It drops root only after a plugin has made its files."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from twisted.python.util import switchUID


class User(NamedTuple):
    uid: int
    gid: int


def userOf(options: Any) -> User | None:
    """Whom a plugin will run as, if that is not who runs it now."""
    twistd = options.parent or {}
    if sys.platform == "win32" or not twistd.get("uid") or os.geteuid() != 0:
        return None
    import pwd

    uid, gid = twistd["uid"], twistd["gid"]
    return User(uid, pwd.getpwuid(uid).pw_gid if gid is None else gid)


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
