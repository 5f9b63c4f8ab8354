"""Reading TCP without fragmenting the heap.

Twisted's `recv` allocates 64 KiB and shrinks that to what has come. The hole behind it is just too small for
the next read, so a process with many short connections, such as a proxy, grows by some 20 MiB an hour.
"""

import threading

from twisted.internet import main, tcp


class _Buffer(threading.local):
    """One for each thread, since each may run a reactor."""

    def __init__(self) -> None:
        self.view = memoryview(bytearray(tcp.Connection.bufferSize))


_buffer = _Buffer()


def reuseReadBuffer() -> None:
    """For every TCP connection of this process, whichever endpoint or TLS wrapper it is under."""
    tcp.Connection.doRead = _doRead  # type: ignore[method-assign,assignment]


def _doRead(connection: tcp.Connection) -> Exception | None:
    view = _buffer.view
    try:
        size = connection.getHandle().recv_into(view[: connection.bufferSize])
    except BlockingIOError:
        return None
    except OSError:
        return main.CONNECTION_LOST
    if not size:
        return main.CONNECTION_DONE
    connection.protocol.dataReceived(bytes(view[:size]))
    return None
