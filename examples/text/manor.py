"""A text game's server, behind Zeus with ShardProtocol alone: python manor.py SHARD"""

import sys

from twisted.internet.protocol import Factory
from twisted.logger import globalLogBeginner, textFileLogObserver
from twisted.protocols.basic import LineReceiver
from twisted.python.failure import Failure

from netgame import Location, Reason, Resident, ShardFactory, ShardProtocol, TicketRefused, Why, loadConfig

ROOMS = {"garden": "rose", "porch": "lantern", "library": "map", "tower": "telescope"}
STEPS = {"west": -1, "east": 1}


def roomOf(resident: Resident) -> str:
    return list(ROOMS)[int(resident.location.x)]


class Manor(ShardProtocol):
    """The default hooks save `resident.location` and `resident.data`, which is all that this game has."""

    def obey(self, resident: Resident, line: str) -> None:
        tell, bag = resident.avatar.tell, resident.data.setdefault("bag", [])
        verb, _, rest = line.partition(" ")
        if resident.frozen:
            tell("One moment.")
        elif verb in STEPS:
            to = Location("manor", resident.location.x + STEPS[verb])
            if not 0 <= to.x < len(ROOMS):
                tell("There is a wall.")
            elif self.region.contains(to):
                self.movePlayer(resident, to)
            elif not self.transfer(resident, to):
                tell("The door is stuck. Try again soon.")
        elif verb == "take":
            bag[:] = sorted({*bag, ROOMS[roomOf(resident)]})
            self.save(resident)
            self.look(resident)
        elif verb == "say":
            self.broadcast({"line": f"{resident.name} says: {rest}"})
        else:
            tell("Try: east, west, take, say WORDS.")

    def look(self, resident: Resident) -> None:
        room, bag = roomOf(resident), ", ".join(resident.data.get("bag", [])) or "nothing"
        resident.avatar.tell(f"The {room}, on {self.name}. You see a {ROOMS[room]}. You carry: {bag}.")

    def movePlayer(self, resident: Resident, to: Location) -> None:
        resident.location = to
        self.look(resident)

    def unfreezePlayer(self, resident: Resident, reason: Why) -> None:
        resident.avatar.tell(reason.text)

    def dropPlayer(self, resident: Resident, reason: Why) -> None:
        # After a transfer the proxy hangs up. Doing it first would look like a crash.
        if reason.code is not Reason.TRANSFERRED:
            resident.avatar.transport.loseConnection()

    def broadcastReceived(self, payload: dict[str, str]) -> None:
        for resident in self.residents.values():
            resident.avatar.tell(payload["line"])


class Visitor(LineReceiver):
    """One player's connection from the proxy. Its first line is the ticket."""

    delimiter = b"\n"
    resident: Resident | None = None

    def __init__(self, manor: Manor) -> None:
        self.manor = manor

    def lineReceived(self, line: bytes) -> None:
        text = line.decode(errors="replace")
        if self.resident is None:
            self.pauseProducing()
            self.manor.admit(text).addCallbacks(self.admitted, self.refused)
        elif self.manor.residents.get(self.resident.player) is self.resident:
            self.manor.obey(self.resident, text)

    def admitted(self, resident: Resident) -> None:
        self.resident, resident.avatar = resident, self
        self.manor.look(resident)
        self.resumeProducing()

    def refused(self, failure: Failure) -> None:
        failure.trap(TicketRefused)
        self.transport.abortConnection()

    def connectionLost(self, reason: Failure) -> None:
        if self.resident is not None:
            self.manor.release(self.resident)

    def tell(self, text: str) -> None:
        self.sendLine(text.encode())


if __name__ == "__main__":
    from twisted.internet import reactor

    globalLogBeginner.beginLoggingTo([textFileLogObserver(sys.stdout)], redirectStandardIO=False)
    config, name = loadConfig("cluster.yaml"), sys.argv[1]
    host, port = config.shard(name).listen
    zeus = ShardFactory(reactor, config, name, protocol=Manor)
    reactor.listenTCP(port, Factory.forProtocol(lambda: Visitor(zeus.link)), interface=host)
    reactor.addSystemEventTrigger("before", "shutdown", zeus.stop)
    zeus.start()
    reactor.run()
