import pytest

from netgame.cluster.config import loadConfig
from netgame.cluster.secrets import ensureSecrets, readSecret
from netgame.util.box import Box
from netgame.util.errors import SetupError
from netgame.util.location import Location

CLEAN = """\
# Café
zeus: {address: "127.0.0.1:25040"}
worlds:
  forêt: {level: levels/forêt.wwl}
  cellar:
spawn: {world: forêt, x: -1e3}
shards:
  alice: {address: "127.0.0.1:25101", region: {world: forêt, x: [null, 0]}}
  bob: {address: "10.0.0.2:25102", listen: "0.0.0.0:25102", region: {world: cellar}}
portals:
  - {from: {world: forêt, x: [-9, -5]}, to: {world: cellar}}
proxies:
  gate: {address: "127.0.0.1:25045", websocket: "tcp:8080"}
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "cluster.yaml"
    path.write_text(CLEAN, "utf-8")
    return path


def test_file_is_read_with_its_defaults(path):
    config = loadConfig(path)

    assert (config.game, config.maxPlayers, config.password) == ("netgame.ex0:Ex0", 16, None)
    assert (config.zeus.store, config.spawn) == (path.parent / "zeus.db", Location("forêt", -1000))
    assert [world.level for world in config.worlds.values()] == ["levels/forêt.wwl", None]
    assert [str(shard.listen) for shard in config.shards.values()] == ["127.0.0.1:25101", "0.0.0.0:25102"]
    assert config.proxy("gate").websocket == "tcp:8080"
    with pytest.raises(SetupError, match=r'no shard named "gate" \(there are: alice, bob\)'):
        config.shard("gate")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_from_windows_reads_like_a_clean_one(path, encoding):
    clean = loadConfig(path)

    path.write_text(CLEAN, encoding, newline="\r\n")

    assert loadConfig(path) == clean


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        (CLEAN, "", "missing; give a mapping"),
        ("  cellar:\n", "\tcellar:\n", "line 5, column 1: not valid YAML"),
        ("  bob:", "  alice:", 'line 9, column 3: not valid YAML: "alice" is given twice'),
        ("portals:", "portal:", "portal: unknown key (there are: game,"),
        ("x: -1e3", "x: west", "spawn.x: expected a finite number, not 'west'"),
        ("x: -1e3", "x: .nan", "spawn.x: expected a finite number, not '.nan'"),
        ("x: -1e3", "x: 2026-13-45", "spawn.x: expected a finite number"),
        ("x: -1e3", "x: -1:30", "spawn.x: expected a finite number, not '-1:30'"),
        ("x: -1e3", "x: -inf", "spawn.x: expected a finite number"),
        ("x: -1e3", "x: 0", "spawn: lies outside every shard's region"),
        ("[null, 0]", "[5, 5]", "shards.alice.region.x: nothing lies from 5 up to 5"),
        ("[null, 0]", "5", "shards.alice.region.x: expected [lower, upper]"),
        (
            "region: {world: cellar}",
            "region: {world: celar}",
            'shards.bob.region.world: no world named "celar"',
        ),
        (", region: {world: cellar}", "", "shards.bob.region: missing"),
        ("to: {world: cellar}", "to: {world: forêt}", "portals[0].to: lies outside every"),
        ("to: {world: cellar}", "to: {world: forêt, x: -6}", "portals[0].to: lies inside the portal's own"),
        ("  gate:", "  Alice:", "proxies.Alice: the name is taken by shards.alice"),
        ("  gate:", "  operator:", "proxies.operator: the name is taken"),
        ("  gate:", "  ../gate:", "proxies.../gate: not safe as a file name"),
        (":25045", ":25101", "proxies.gate.address: 127.0.0.1:25101 is also shards.alice.address"),
        (":25045", "", "proxies.gate.address: expected an address"),
        ("10.0.0.2", "0.0.0.0", "shards.bob.address: nobody can dial 0.0.0.0"),
        ("# Café", "max_players: 1.5", "max_players: expected a whole number"),
        ("# Café", "autosave: 0", "autosave: expected a number of seconds"),
        ("# Café", "password: off", "password: expected text (in quotes"),
        ("# Café", "password: #secret", "password: has no value"),
        ("# Café", "password: null", "password: has no value"),
        ("# Café", "password: abc #def", "password: YAML would drop"),
        ("# Café", "password: &abc def", "password: YAML would drop"),
        ('8080"', '8080", trusted_proxies: [nginx]', "proxies.gate.trusted_proxies: 'nginx' is not an IP"),
        ('8080"', '8080", allowed_origins: a.org', "proxies.gate.allowed_origins: 'a.org' is not an origin"),
        ('"127.0.0.1:25040"', '["127.0.0.1:1", "127.0.0.1:2"]', "zeus.store: standbys cannot share"),
        ('25040"', '25040", store: "mysql://db"', "zeus.store: unknown kind of store"),
        ('25040"', '25040", certificate: a.pem', "zeus.key: missing"),
        ('25040"', '25040", listen: "0.0.0.0:25040"', "zeus.listen: would take secrets in plain text"),
    ],
    ids=range(35),
)
def test_mistake_is_one_line_with_file_place_and_cause(path, right, wrong, complaint):
    path.write_text(CLEAN.replace(right, wrong), "utf-8")

    with pytest.raises(SetupError) as caught:
        loadConfig(path)

    assert str(caught.value).startswith(f"{path}: {complaint}")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("typed", "meant"), [("-0100", -100), ("-089", -89), ("-1_000", -1000), ("-0x10", -16), ("-.5", -0.5)]
)
def test_number_is_read_as_people_mean_it(path, typed, meant):
    path.write_text(CLEAN.replace("-1e3", typed), "utf-8")

    assert loadConfig(path).spawn.x == meant


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("0123", "0123"), ("1.50", "1.50"), ("a#b  # ours", "a#b"), ("'#a #b' #ours", "#a #b")],
)
def test_password_is_read_as_typed(path, typed, meant):
    path.write_text(f"{CLEAN}password: {typed}", "utf-8")

    assert loadConfig(path).password == meant


def test_world_may_have_a_number_for_its_name(path):
    path.write_text(CLEAN.replace("cellar", "007"), "utf-8")

    assert loadConfig(path).shard("bob").region.world == "007"


def test_missing_or_wrongly_encoded_file_is_named(path):
    path.write_text(CLEAN, "latin-1")

    with pytest.raises(SetupError, match="cluster.yaml: byte 5: not text; save the file as UTF-8"):
        loadConfig(path)
    with pytest.raises(SetupError, match="other.yaml: No such file"):
        loadConfig(path.with_name("other.yaml"))


def test_box_includes_its_lower_bound_only():
    box = Box("over", x=(0, 10))

    assert [box.contains(Location("over", x, 1e9)) for x in (-0.1, 0, 10)] == [False, True, False]
    assert box.contains(Location("over", 10), margin=1)
    assert not box.contains(Location("cellar", 5))


def test_secrets_are_private_and_written_once(path):
    config = loadConfig(path)
    with pytest.raises(SetupError, match="start Zeus"):
        readSecret(config, "alice")

    secrets = ensureSecrets(config)

    assert list(secrets) == ["alice", "bob", "gate", "operator", "keys.seed"]
    assert len(set(secrets.values())) == 5
    assert ensureSecrets(config) == secrets
    assert {file.stat().st_mode & 0o777 for file in (path.parent / "secrets").iterdir()} == {0o600}


@pytest.mark.parametrize("text", ["a: !!int", "a: !!bool s", "a: !!timestamp", r'"\Ubbbbbbbb"'])
def test_a_value_that_its_tag_cannot_read_is_one_line(tmp_path, text):
    (tmp_path / "cluster.yaml").write_text(text)
    with pytest.raises(SetupError, match="cluster.yaml: a value cannot be read"):
        loadConfig(tmp_path / "cluster.yaml")
