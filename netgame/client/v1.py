"""The client's copy of the world, in version 1."""

from netgame.client.replica import Replica
from netgame.game import events
from netgame.game.player import Player
from netgame.netcode.wrapping import unwrap
from netgame.protocol import v1
from netgame.util.errors import SetupError
from netgame.wire.record import Malformed


class V1Replica(Replica):
    SPECTATOR = v1.SPECTATOR
    _updateNumber: int | None = None

    def begin(self, player: Player, state: bytes) -> None:
        record, localPlayer = self.schema.publicState.decode(state, 1), self.session.localPlayer
        if player is self.session.me:
            localPlayer.spawn((localPlayer.series + 1) % 256, self.tickOf(state[0], 256), record)
            self.session.emit(events.Spawned())
        else:
            self.hide(player)

    def _loadLevel(self, load: v1.LoadLevel) -> None:
        try:
            self.useLevel(self.session.factory.levelNamed(load.name))
        except SetupError as error:
            self.session.giveUp(str(error))

    def _roster(self, roster: v1.CurrentPlayersInfo) -> None:
        if not self.world.players:
            for id, entry in enumerate(roster.entries(self.schema.originalStateBytes)):
                if entry:
                    self.add(id, entry.name, entry.team)
            self.session.emit(events.WorldEntered(self.world.name))

    def _update(self, update: v1.ServerUpdate) -> None:
        last, session = self._updateNumber, self.session
        # A number far behind is one far ahead, after an outage.
        if session.status is not v1.Status.IN_GAME or (
            last and last - 16 < unwrap(update.number, last, 256) < last
        ):
            return
        self._updateNumber = update.number
        session.updated()
        for id, state in enumerate(update.states(self.schema.originalStateBytes)):
            player = self.world.players.get(id)
            if state is None or player is None or player.team is None:
                continue
            if not state:
                raise Malformed("a state is cut short")
            tick, record = self.tickOf(state[0], 256), self.schema.publicState.decode(state, 1)
            if player is session.me:
                session.localPlayer.confirm(tick, record)
            else:
                self.see(player, tick, record)

    HANDLERS = Replica.HANDLERS | {
        v1.LoadLevel: _loadLevel,
        v1.CurrentPlayersInfo: _roster,
        v1.ServerUpdate: _update,
    }
