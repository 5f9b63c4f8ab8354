"""Whom an operator trusts: reverse proxies to name a client's address, and web pages to connect."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import TypeAlias, TypeVar
from urllib.parse import urlsplit

from netgame.util.address import Address
from netgame.util.errors import SetupError

#: The host of a peer that has no IP address: one on a Unix socket, or in this process.
LOCAL = "local"
ANY_ORIGIN = "*"

Proxy: TypeAlias = IPv4Network | IPv6Network | str
T = TypeVar("T")

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOP = re.compile(r"\[(.*)\](?::[\w.-]+)?|([\d.]+):[\w.-]+|(.*)", re.DOTALL)


@dataclass(frozen=True)
class Trust:
    """One server's trusted proxies and allowed origins."""

    proxies: tuple[Proxy, ...] = ()
    origins: tuple[str, ...] = ()
    #: The name by which players dial this server, if the operator has given one.
    ownHost: str | None = None
    #: The hosts and ports of the `wss://` URLs that lead to this server.
    publicNames: tuple[str, ...] = ()

    def isProxy(self, host: str) -> bool:
        ip = _ip(host)
        return any(host == each if isinstance(each, str) else ip and ip in each for each in self.proxies)

    def client(self, peer: str, hops: Sequence[str]) -> str:
        """The rightmost of `hops` and `peer` that is no trusted proxy. Anybody may have written the rest."""
        for hop in reversed(hops):
            if not self.isProxy(peer) or (ip := _ip(hop)) is None:
                break
            peer = str(ip)
        return peer

    def allowsOrigin(self, origin: str, dialled: str) -> bool:
        """`dialled` is the Host header. A name there proves nothing, since any can be pointed at us."""
        if ANY_ORIGIN in self.origins:
            return True
        try:
            origin = parseOrigin(origin)
        except ValueError:
            return False
        host = urlsplit(origin).hostname or ""
        isDialledIp = _ip(host) is not None and _ip(host) == _ip(dialled)
        return origin in self.origins or host == self.ownHost or Address(host, 0).isLoopback or isDialledIp


NO_TRUST = Trust()


def plainHost(host: str) -> str:
    """An IPv4 peer of an IPv6 socket is `1.2.3.4`, as anywhere else, and not `::ffff:1.2.3.4`."""
    return host.removeprefix("::ffff:") if "." in host else host


def parseProxy(text: str) -> Proxy:
    """Raises ValueError."""
    try:
        return text if text == LOCAL else ip_network(plainHost(text))
    except ValueError:
        raise ValueError(f"{text!r} is not an IP address, or a network such as 10.0.0.0/8") from None


def parseOrigin(text: str) -> str:
    """An origin as a browser writes it. Raises ValueError."""
    if text == ANY_ORIGIN:
        return text
    with suppress(ValueError):
        url = urlsplit(text)
        if url.scheme and url.hostname and url.path in ("", "/") and not set("*@?#") & set(text):
            usual = _DEFAULT_PORTS.get(url.scheme, 0)
            address = Address(url.hostname.encode("idna").decode(), usual if url.port is None else url.port)
            return f"{url.scheme}://{address}".removesuffix(f":{usual}")
    raise ValueError(f"{text!r} is not an origin such as https://example.com, with no path; or * for any")


def parsePublicName(text: str) -> str:
    """Raises ValueError."""
    try:
        return str(Address.parse(text, 443))
    except ValueError:
        raise ValueError(f"{text!r} is not a name such as play.example.com, with or without a port") from None


def parseEach(parse: Callable[[str], T], given: str | Iterable[str], place: str) -> tuple[T, ...]:
    """Read a list, or text with commas. Raises SetupError."""
    items = [given] if isinstance(given, str) else given
    try:
        return tuple(parse(word) for item in items for word in item.replace(",", " ").split())
    except ValueError as error:
        raise SetupError(f"{place}: {error}") from None


def _ip(text: str) -> IPv4Address | IPv6Address | None:
    """The address in a header, which may have a port."""
    match = _HOP.fullmatch(text.strip())
    assert match is not None
    try:
        # An IPv6 zone is free text, and means nothing on another host.
        ip = ip_address("".join(match.groups("")).partition("%")[0])
    except ValueError:
        return None
    return getattr(ip, "ipv4_mapped", None) or ip
