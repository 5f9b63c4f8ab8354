"""The link frees a departed player by reference counting alone."""

import gc
from uuid import UUID
from weakref import ref

import pytest

from netgame import Location, ProxyFactory, ProxyProtocol, ShardFactory, ShardProtocol

EAST = Location("over", 10)


class Avatar:
    pass


class Watcher:
    """Runs a shard and a proxy that keep only weak references to their players."""

    def __init__(self, scene):
        self.scene, self.refs, self.showsTickets = scene, [], True
        watcher = self

        class Shard(ShardProtocol):
            def acceptPlayer(self, resident):
                watcher.watch(resident)
                return True

        class Proxy(ProxyProtocol):
            def switchPlayer(self, login, shardName, address, ticket):
                if watcher.showsTickets:
                    scene.links[shardName].admit(ticket)

        for name in ("alice", "bob", "gate"):
            kind, protocol = (ProxyFactory, Proxy) if name == "gate" else (ShardFactory, Shard)
            process = scene.processes[name] = scene.network.process(name)
            factory = kind(process, scene.config, name, f"hush-{name}", protocol=protocol)
            scene.links[name] = factory.link
            factory.start()
        scene.advance(0.1)

    def watch(self, subject):
        subject.avatar = Avatar()
        self.refs += [ref(subject), ref(subject.avatar)]

    def login(self):
        self.watch(self.scene.gate.login(UUID(int=1), "ann"))
        self.scene.advance(0.1)

    def logout(self):
        self.scene.gate.logout(*self.scene.gate.logins)
        self.scene.advance(0.1)

    def alive(self):
        return [each() for each in self.refs if each() is not None]


@pytest.fixture
def watcher(bare):
    gc.disable()
    yield Watcher(bare)
    gc.enable()


def residentOf(shard):
    [resident] = shard.residents.values()
    return resident


@pytest.mark.parametrize("seconds", [0, 25])
def test_player_who_leaves_is_freed(bare, watcher, seconds):
    watcher.login()
    bare.advance(seconds)
    bare.alice.save(residentOf(bare.alice), world=True)
    assert len(watcher.alive()) == 4

    watcher.logout()

    assert watcher.alive() == []


def test_player_who_is_refused_and_then_transferred_is_freed(bare, watcher):
    watcher.login()
    assert bare.alice.transfer(residentOf(bare.alice), Location("void"))
    bare.advance(2)

    assert bare.alice.transfer(residentOf(bare.alice), EAST)
    bare.advance(0.1)

    assert residentOf(bare.bob) in watcher.alive() and len(watcher.alive()) == 4
    watcher.logout()
    assert watcher.alive() == []


def test_player_whose_ticket_expires_is_freed(bare, watcher):
    watcher.showsTickets = False
    watcher.login()

    bare.advance(11)
    watcher.logout()

    assert len(watcher.refs) == 4 and watcher.alive() == []


def test_players_are_freed_while_zeus_is_down(bare, watcher):
    watcher.login()
    bare.kill("zeus")
    bare.advance(0.1)
    bare.alice.save(residentOf(bare.alice))

    bare.alice.release(residentOf(bare.alice))
    bare.gate.shardLost(*bare.gate.logins)
    watcher.login()
    bare.advance(61)

    assert len(watcher.refs) == 6 and watcher.alive() == []


@pytest.mark.parametrize("hook", ["freezePlayer", "savePlayer", "playerState"])
def test_player_whose_hook_raises_is_freed(bare, watcher, monkeypatch, hook):
    # Until logging has begun, Twisted keeps the latest events, and with them their tracebacks.
    errors = []
    monkeypatch.setattr("netgame.util.hooks.log.observer", lambda event: errors.append(event["hook"]))
    watcher.login()
    setattr(bare.alice, hook, lambda resident: 1 / 0)

    bare.alice.transfer(residentOf(bare.alice), EAST)
    bare.advance(0.1)
    watcher.logout()

    assert errors and watcher.alive() == []
