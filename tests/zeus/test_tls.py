"""TLS, on real sockets."""

import shutil
import socket

import pytest
import pytest_twisted
import trustme
from twisted.internet import reactor
from twisted.internet.task import deferLater

from netgame.cluster.config import buildConfig
from netgame.cluster.link.shard.protocol import ShardFactory
from netgame.cluster.secrets import ensureSecrets
from netgame.cluster.tls import serverOptions
from netgame.testing.store import SimulatedStore
from netgame.util.errors import SetupError
from netgame.zeus.factory import ZeusFactory

from .scene import DOCUMENT

NAMED = {"certificate": "zeus.pem", "key": "zeus.key", "authority": "ca.pem"}


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.cleanUps = []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"

    def config(self, folder=None, **zeus):
        return buildConfig(DOCUMENT | {"zeus": {"address": self.address, **zeus}}, folder or self.folder)

    def issue(self, host):
        authority = trustme.CA()
        certificate = authority.issue_cert(host)
        authority.cert_pem.write_to_path(self.folder / "ca.pem")
        certificate.cert_chain_pems[0].write_to_path(self.folder / "zeus.pem")
        certificate.private_key_pem.write_to_path(self.folder / "zeus.key")

    async def startZeus(self, config):
        zeus = ZeusFactory(reactor, config, SimulatedStore(reactor), ensureSecrets(config))
        self.cleanUps += [zeus.stop, zeus.listen().stopListening]
        zeus.start()
        await until(lambda: zeus.active)

    async def dial(self, config):
        """Returns why the link failed, or None."""
        shard = ShardFactory(reactor, config, "alice")
        self.cleanUps.insert(0, shard.stop)
        shard.start()
        await until(lambda: shard.link.worldLoaded or shard.problems)
        return shard.problems.get(self.address)


async def until(condition):
    for _ in range(1000):
        if condition():
            return
        await deferLater(reactor, 0.01)
    raise TimeoutError


@pytest_twisted.async_yield_fixture()
async def site(tmp_path):
    site = Site(tmp_path)
    yield site
    for cleanUp in site.cleanUps:
        await cleanUp()
    await until(lambda: not reactor.getDelayedCalls())


async def test_zeus_makes_a_certificate_that_its_servers_trust(site):
    await site.startZeus(site.config(tls=True))

    assert await site.dial(site.config(tls=True)) is None


async def test_another_clusters_certificate_is_refused(site):
    await site.startZeus(site.config(tls=True))
    other = site.config(site.folder / "other", tls=True)
    shutil.copytree(
        site.folder / "secrets", other.folder / "secrets", ignore=shutil.ignore_patterns("zeus.*")
    )
    serverOptions(other)

    assert "certificate verify failed" in await site.dial(other)


@pytest.mark.parametrize(("host", "problem"), [("127.0.0.1", None), ("other.example", "Mismatch")])
async def test_named_certificate_must_be_for_the_dialled_host(site, host, problem):
    site.issue(host)
    await site.startZeus(site.config(**NAMED))

    outcome = await site.dial(site.config(**NAMED))

    assert outcome is None if problem is None else problem in outcome


@pytest.mark.parametrize("zeusUsesTls", [False, True])
async def test_nothing_falls_back_to_plain_text(site, zeusUsesTls):
    serverOptions(site.config())
    await site.startZeus(site.config(tls=zeusUsesTls))

    assert await site.dial(site.config(tls=not zeusUsesTls)) is not None


def test_tls_is_on_for_every_address_but_loopback():
    for address, expected in {"10.0.0.1:1": True, "zeus.example:1": True, "[::1]:1": False}.items():
        zeus = buildConfig(DOCUMENT | {"zeus": {"address": address}}).zeus
        assert zeus.usesTls(zeus.servers[0]) is expected


def test_key_that_does_not_match_is_a_setup_error(tmp_path):
    site = Site(tmp_path)
    site.issue("127.0.0.1")
    trustme.CA().private_key_pem.write_to_path(tmp_path / "zeus.key")

    with pytest.raises(SetupError, match="zeus.key: not the key of"):
        serverOptions(site.config(**NAMED))
