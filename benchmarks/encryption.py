"""What encryption costs: `python -m benchmarks.encryption`."""

import socket
import time
import timeit

from netgame import Host
from netgame.ex0 import Ex0
from netgame.frontend.table import MAX_JOINING
from netgame.transport.cipher import DatagramCipher
from netgame.transport.serverkey import standInKey
from netgame.transport.tls import TlsStream


def shakeHands() -> tuple[list[TlsStream], list[float]]:
    """A client and a server, and the seconds that each has spent."""
    ends, spent, data = [TlsStream(), TlsStream(standInKey().context)], [0.0, 0.0], b""
    for turn in (0, 1, 0, 1):
        started = time.process_time()
        ends[turn].feed(data)
        ends[turn].shakeHands()
        data = ends[turn].encrypt()
        spent[turn] += time.process_time() - started
    return ends, spent


def longestTurn() -> float:
    """Of a server whose every joining connection sends a hello at the same moment."""
    tls, turns = TlsStream(), []
    tls.shakeHands()
    hello = tls.encrypt()
    with Host(Ex0, 0) as host:
        assert host.address
        strangers = [socket.create_connection(host.address) for _ in range(MAX_JOINING)]
        while len(host.server.connections.open) < MAX_JOINING:
            host.poll()
        for each in strangers:
            each.sendall(hello)
        for _ in range(200):
            started = time.process_time()
            host.poll()
            turns.append(time.process_time() - started)
            time.sleep(0.005)
        for each in strangers:
            each.close()
    return max(turns)


def main() -> None:
    client, server = (sum(each) / 200 for each in zip(*(shakeHands()[1] for _ in range(200)), strict=True))
    print(f"A handshake: {client * 1e3:.2f} ms for who dials, {server * 1e3:.2f} ms for who answers")
    (near, far), count = shakeHands()[0], 50_000
    sender, receiver = DatagramCipher(near, isServer=False), DatagramCipher(far, isServer=True)
    for packet in (bytes(40), bytes(1200)):
        sealed = iter([sender.seal(packet) for _ in range(count)])
        names = {"seal": sender.seal, "open": receiver.open, "packet": packet, "sealed": sealed}
        sealing, opening = (
            timeit.timeit(code, timer=time.process_time, number=count, globals=names) / count * 1e6
            for code in ("seal(packet)", "open(next(sealed))")
        )
        print(f"A datagram of {len(packet)} bytes: {sealing:.2f} us to seal, {opening:.2f} us to open")
    writing = timeit.timeit(lambda: near.encrypt(bytes(40)), timer=time.process_time, number=count) / count
    print(f"A reliable packet of 40 bytes: {writing * 1e6:.2f} us to encrypt")
    print(f"The longest turn under {MAX_JOINING} hellos at once: {longestTurn() * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
