"""Zeus as a service."""

import signal
from pathlib import Path

from twisted.application.service import Service
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.logger import Logger

from netgame.cluster.config import ServerConfig
from netgame.cluster.secrets import ensureSecrets, fingerprintFor
from netgame.game.level import LevelFile
from netgame.game.rules import Game
from netgame.run.loading import loadCluster
from netgame.status.outline import Outline
from netgame.status.site import StatusSite
from netgame.status.zeus import ZeusStatus
from netgame.util.errors import SetupError
from netgame.zeus.factory import ZeusFactory

log = Logger()


class ZeusService(Service):
    """twistd's service for a Zeus, whose ports it owns. It binds them before the start, to fail early."""

    #: Set it before the start, to serve the status pages.
    site: StatusSite | None = None

    def __init__(self, factory: ZeusFactory, server: ServerConfig, path: Path, status: ZeusStatus) -> None:
        self._factory, self._server, self._path, self._status = factory, server, path.absolute(), status
        self._port = factory.listen(server)

    def startService(self) -> None:
        super().startService()
        self._factory.start()
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: self._factory.reactor.callFromThread(self.reload))
        security = " (TLS)" if self._factory.config.zeus.usesTls(self._server) else ""
        log.info("Zeus listens on {address}{security}", address=self._server.listen, security=security)
        self._logFingerprint()
        if self.site:
            self.site.start()

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._stop())

    async def _stop(self) -> None:
        await self._factory.shutDown()
        if self.site:
            await self.site.stop()
        await maybeDeferred(self._port.stopListening)

    @property
    def problem(self) -> str | None:
        """Why this Zeus is not active, if it is the only one. One of several may well stand by."""
        return self._factory.problem if len(self._factory.config.zeus.servers) == 1 else None

    def reload(self) -> bool:
        """Read the file again, and return whether it was taken."""
        try:
            config, game, levels = loadCluster(self._path)
            self._factory.reload(config, ensureSecrets(config))
        except SetupError as error:
            log.error("Kept the old configuration: {problem}", problem=str(error))
            return False
        self._status.redraw(outlines(game, levels))
        log.info("Reloaded {path}", path=self._path)
        self._logFingerprint()
        return True

    def _logFingerprint(self) -> None:
        if not all(each.certificate or each.key for each in self._factory.config.proxies.values()):
            fingerprint = fingerprintFor("proxy", self._factory.secrets)
            log.info("The fingerprint of the proxies' shared key is {fingerprint}", fingerprint=fingerprint)


def outlines(game: type[Game], levels: dict[str, LevelFile]) -> dict[str, Outline]:
    return {world: [] if file.level is None else game.outline(file.level) for world, file in levels.items()}
