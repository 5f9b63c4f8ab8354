"""The numbers that Zeus gives to broadcasts."""

import pytest

from .scene import Shard


class Counting(Shard):
    def _makeGameHooks(self):
        hooks = super()._makeGameHooks()
        hooks.broadcastReceived = lambda number, payload: self.heard.append((number, payload["n"]))
        return hooks

    def broadcastReceived(self, payload):
        pass


def test_every_shard_hears_one_order(bare):
    bare.shardProtocol = Counting
    bare.start("alice", "bob")

    for n in range(20):
        (bare.alice, bare.bob)[n % 2].broadcast({"n": n})
    bare.advance(1)

    numbers = [number for number, _ in bare.alice.heard]
    assert bare.alice.heard == bare.bob.heard and numbers == sorted(set(numbers)) and len(numbers) == 20


@pytest.mark.parametrize("lifeSeconds", [0.2, 3])
def test_numbers_rise_across_restarts_even_before_the_first_write(bare, lifeSeconds):
    bare.shardProtocol, bare.disk.writeSeconds = Counting, 1
    bare.start("alice")
    for n in range(0, 10, 2):
        bare.alice.broadcast({"n": n})
        bare.alice.broadcast({"n": n + 1})
        bare.advance(lifeSeconds if n < 8 else 3)
        bare.kill("zeus")
        bare.advance(0.01)
        bare.startZeus()
        bare.until(lambda: bare.alice.online)

    numbers, sent = zip(*bare.alice.heard, strict=True)
    assert list(numbers) == sorted(set(numbers)) and numbers[-1] < 2**63
    assert sent == (tuple(range(10)) if lifeSeconds == 3 else (8, 9))


def test_broadcast_does_not_wait_for_a_slow_store(scene):
    scene.disk.writeSeconds = 10
    scene.advance(3)

    scene.alice.broadcast({"n": 1})
    scene.advance(0.01)

    assert scene.bob.heard == [{"n": 1}]
