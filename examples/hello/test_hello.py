from pathlib import Path

from harness import play
from walk import Steer, Walk

from netgame import Client, Host

HERE = Path(__file__).parent
SKY_BLUE, GOLD = (135, 206, 235), (255, 215, 0)


def test_others_see_a_walk_that_needed_no_correction(startServer):
    server = startServer(Walk)
    ann, ben = server.join("Ann", roundTrip=0.15, loss=0.05), server.join("Ben")

    ann.setInput(Steer(1, 0))
    server.advance(1)
    ann.setInput(Steer(0, 0))
    server.advance(1)

    assert ann.state.x == 160
    assert [each.state for each in ben.players if each.name == "Ann"] == [ann.state]
    assert ann.corrections == 0


def test_window_draws_both_players_and_obeys_the_arrow_keys():
    def walkedAway(window):
        row = [window["screen"].get_at((x, 240))[:3] for x in range(640)]
        return row[320] == SKY_BLUE and GOLD in row[340:]

    with Host(Walk, port=0) as host, Client(Walk, host.server):
        play(HERE / "play.py", str(host.address), hold=["RIGHT"], until=walkedAway)


def test_it_stays_short_enough_for_the_readme():
    assert len((HERE / "walk.py").read_text().splitlines()) <= 20
    assert len((HERE / "play.py").read_text().splitlines()) <= 30


def test_the_readme_shows_these_files():
    readme = (HERE.parents[1] / "README.md").read_text()
    assert (HERE / "walk.py").read_text() in readme and (HERE / "play.py").read_text() in readme
