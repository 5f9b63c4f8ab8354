"""Zeus as a service."""

import signal
from pathlib import Path

from twisted.application.service import Service
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.logger import Logger

from netgame.cluster.config import ServerConfig
from netgame.cluster.secrets import ensureSecrets
from netgame.game.level import LevelFile
from netgame.game.rules import Game
from netgame.run.loading import loadCluster
from netgame.status.site import StatusSite
from netgame.status.zeus import Outline, ZeusStatus
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.user import User
from netgame.zeus.factory import ZeusFactory

log = Logger()


class ZeusService(Service):
    """twistd's service for a Zeus, whose ports it owns. It binds them before the start, to fail early."""

    def __init__(self, factory: ZeusFactory, server: ServerConfig, path: Path, status: ZeusStatus) -> None:
        self._factory, self._reactor = factory, factory.reactor
        self._address, self._usesTls = server.listen, factory.config.zeus.usesTls(server)
        self._path = path.absolute()
        self._port = factory.listen(server)
        self._status = status
        self._site: StatusSite | None = None

    def serveStatus(self, address: Address | None, place: str, folder: Path, user: User | None) -> None:
        if address is not None:
            self._site = StatusSite(self._reactor, self._status.pages(), address, folder, place, user)

    def startService(self) -> None:
        super().startService()
        self._factory.start()
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: self._reactor.callFromThread(self.reload))
        security = " (TLS)" if self._usesTls else ""
        log.info("Zeus listens on {address}{security}", address=self._address, security=security)
        if self._site:
            self._site.start()

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._stop())

    async def _stop(self) -> None:
        await self._factory.shutDown()
        if self._site:
            await self._site.stop()
        await maybeDeferred(self._port.stopListening)

    def reload(self) -> None:
        try:
            config, game, levels = loadCluster(self._path)
            self._factory.reload(config, ensureSecrets(config))
        except SetupError as error:
            log.error("Kept the old configuration: {problem}", problem=str(error))
        else:
            self._status.redraw(outlines(game, levels))
            log.info("Reloaded {path}", path=self._path)


def outlines(game: type[Game], levels: dict[str, LevelFile]) -> dict[str, Outline]:
    return {world: [] if file.level is None else game.outline(file.level) for world, file in levels.items()}
