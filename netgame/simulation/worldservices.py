"""What a world asks of the services that all servers share."""

from twisted.internet.defer import Deferred, succeed

from netgame.game.boards import Entrant
from netgame.game.player import Player, checkPresent, nameOf
from netgame.game.records import Mail, Message, Thing
from netgame.services import messages as m
from netgame.services.boards import Scores
from netgame.simulation import durablemail
from netgame.simulation.saves import SavedPlayer
from netgame.simulation.serviceaccess import ServiceAccess, SimulationParts
from netgame.simulation.sharedblock import SharedBlock
from netgame.simulation.worldsaves import Subject
from netgame.undo.transaction import onCommit, remember
from netgame.util.errors import LimitReached

MAX_BOARDS = 1000


class WorldServices:
    """A Simulation owns it."""

    def __init__(self, parts: SimulationParts, services: ServiceAccess) -> None:
        self._parts, self._services = parts, services

    def post(self, target: Player | Thing | int | str, mail: Mail, sender: Subject | None) -> None:
        durablemail.post(self._parts, self._services, target, mail, sender)

    def shared(self, keys: list[str], subjects: list[Subject]) -> SharedBlock:
        if len(keys) > m.MAX_SHARED_KEYS:
            raise LimitReached(f"At most {m.MAX_SHARED_KEYS} records can be used together.")
        return SharedBlock(self._parts, self._services, list(map(m.checkKey, keys)), subjects)

    def publish(self, channel: str, message: Message) -> None:
        onCommit(self._services.publish, m.checkKey(channel), self._parts.schema.messages.toPayload(message))

    def lookUp(self, player: str) -> Deferred[list[m.PlayerInfo]]:
        return (
            self._services.ask(m.LookUp("", player), list[m.PlayerInfo]) if m.isKey(player) else succeed([])
        )

    # BoardAuthority

    def scoreOf(self, board: str, player: Entrant) -> float | None:
        return self._savedOf(player).scores.boards.get(board)

    def setScore(self, board: str, player: Entrant, score: float | None) -> None:
        saved = self._savedOf(player)
        boards = {name: old for name, old in saved.scores.boards.items() if name != board}
        if score is not None and len(boards) >= MAX_BOARDS:
            raise LimitReached(f"A player can be on at most {MAX_BOARDS} boards.")
        remember(saved, "scores")
        name = nameOf(self._parts.roster[player.id].player)
        saved.scores = Scores(name, boards if score is None else boards | {board: score})

    def entries(self, board: str, count: int, uuid: str | None) -> Deferred[list[m.BoardEntry]]:
        if not (uuid is None or m.isKey(uuid)):
            return succeed([])
        return self._services.ask(m.BoardQuery("", board, count, uuid), list[m.BoardEntry])

    def _savedOf(self, player: Entrant) -> SavedPlayer:
        if not (isinstance(player, Player) and player.world is self._parts.world):
            raise TypeError(f"a score is for a player of this world, not {player!r:.60}")
        checkPresent(player)
        return self._parts.roster[player.id].saved
