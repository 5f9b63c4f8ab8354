"""Whether a server has proved itself, and what a client with a password remembers of it."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from cryptography import x509
from twisted.logger import Logger

from netgame.transport.dial import Dialer
from netgame.transport.roots import faultOfChain
from netgame.transport.serverkey import NO_NAME
from netgame.transport.tls import TlsStream
from netgame.util.errors import SetupError
from netgame.util.secretfile import createPrivately

#: Remembered in place of a fingerprint, since a certificate's key may change at each renewal.
CERTIFIED = "certificate"

_WITHHELD = "the password was not sent:"

log = Logger()


class KnownServers:
    """How each server proved itself: a file each in `folder`, or only in memory. Its maker owns it."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._unwritten: dict[str, str] = {}

    def judge(self, dialer: Dialer, tls: TlsStream | None, hasPassword: bool, isAsked: bool) -> str | None:
        """Why the client must not go on, if it must not. `isAsked` is whether the server wants a password."""
        if dialer.fingerprint:
            if tls and tls.peerFingerprint() == dialer.fingerprint:
                with suppress(OSError):
                    if hasPassword and isAsked and self._recall(dialer.name) is None:
                        self._remember(dialer.name, dialer.fingerprint)
                return None
            return "the server's key does not match the address's fingerprint; ask its operator"
        if not hasPassword or dialer.isLocal:
            return None
        try:
            return self._judge(dialer, tls, isAsked)
        except OSError as error:
            return f"{_WITHHELD} cannot read {error.filename} ({error.strerror}); check its owner"
        except (ValueError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
            return f"{_WITHHELD} the server's certificate is damaged; ask its operator to replace it"

    def _judge(self, dialer: Dialer, tls: TlsStream | None, isAsked: bool) -> str | None:
        known, proof = self._recall(dialer.name), CERTIFIED
        if not dialer.isCertified:
            if tls is None or not (fingerprint := tls.peerFingerprint()):
                raise ValueError("there is no key to judge")
            if fingerprint == known:
                return None
            chain = tls.peerChain()
            if chain[0].subject.rfc4514_string() != f"CN={NO_NAME}":
                if fault := faultOfChain(chain, dialer.host):
                    return f"{_WITHHELD} {fault}"
            elif known is not None:
                return self._changed(dialer.name, known)
            else:
                proof = fingerprint
        if isAsked and proof != known:
            self._remember(dialer.name, proof)
        return None

    def _changed(self, name: str, known: str) -> str:
        change = "had a certificate, and now has none" if known == CERTIFIED else "has changed its key"
        path = self._path(name)
        cure = f"delete {path}" if path and name not in self._unwritten else "start the game again"
        return (
            f"{_WITHHELD} {name} {change}, so it may be an impostor;"
            f" if its operator says that this is right, {cure} to forget the old one"
        )

    def _path(self, name: str) -> Path | None:
        return self._folder and self._folder / quote(name.replace(":", "_"), safe="")

    def _recall(self, name: str) -> str | None:
        if path := self._path(name):
            with suppress(FileNotFoundError, NotADirectoryError):
                return path.read_text("utf-8-sig", "replace").strip()
        return self._unwritten.get(name)

    def _remember(self, name: str, proof: str) -> None:
        if path := self._path(name):
            try:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if proof == CERTIFIED:
                    path.unlink(missing_ok=True)
                createPrivately(path, f"{proof}\n".encode())
                return
            except (OSError, SetupError):
                log.warn("Cannot write {path}, so the server is known only until this client ends", path=path)
        self._unwritten[name] = proof
