"""python -m netgame.testing.prove: the promise, tried under random faults."""

import signal
from collections import Counter, deque
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from hashlib import sha256
from itertools import count
from typing import NamedTuple

import click
from twisted.logger import LogEvent, eventAsText, globalLogBeginner, globalLogPublisher

from netgame.game.rules import SaveError
from netgame.run.process import tuneCollector
from netgame.testing.audit import BrokenPromise
from netgame.testing.buggy import Bug
from netgame.testing.building import Building, NearBuilding
from netgame.testing.network import Network
from netgame.testing.posting import Posting
from netgame.testing.roomtrial import RoomTrial
from netgame.testing.trial import Trial

#: For each cart and tick. Carts that seldom rest are seldom saved at rest, or copied across the border.
CROSSING_CHANCES = 0.8, 0.1, 0.03, 0.01, 0.01


class Outcome(NamedTuple):
    """What the run of one seed has done, and what went wrong in it."""

    seed: int
    counts: Counter[str]
    faults: Counter[str]
    trace: str
    errors: list[str]


def runSeed(seed: int, seconds: float, logs: bool) -> Outcome:
    network, faults, errors = Network(seed), Counter[str](), list[str]()
    isBuggy = seed % 2 == 1

    def observe(event: LogEvent) -> None:
        if logs:
            click.echo(f"{network.now:.4f} {eventAsText(event, includeTimestamp=False, includeSystem=False)}")
        # In a rolling update, an older shard cannot load a player or a thing that a newer one has saved.
        if (failure := event.get("log_failure")) is not None and not (
            isBuggy and failure.check(Bug, SaveError)
        ):
            errors.append(eventAsText(event, includeTimestamp=False))

    globalLogPublisher.addObserver(observe)  # type: ignore[arg-type]
    kind, building = RoomTrial if seed % 4 >= 2 else Trial, NearBuilding if seed % 8 >= 4 else Building
    tuned = type(building.__name__, (building,), {"crossingChance": CROSSING_CHANCES[seed % 5]})
    trial = kind(network, buggy=isBuggy, building=tuned, posting=Posting)
    try:
        faults = trial.runAtRandom(seconds).counts
    except BrokenPromise as error:
        errors.append(str(error))
    globalLogPublisher.removeObserver(observe)  # type: ignore[arg-type]
    counts = trial.audit.counts + Counter(bugs=trial.bugs.raised if trial.bugs else 0)
    return Outcome(seed, counts, faults, trial.audit.trace, errors)


def _startWorker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    globalLogBeginner.beginLoggingTo([], redirectStandardIO=False)
    tuneCollector()


def _inOrder(run: Callable[[int], Outcome], first: int, jobs: int) -> Generator[Outcome, None, None]:
    """The outcomes of the seeds from `first` on. Several are queued, since runs differ in length."""
    pool, ahead = ProcessPoolExecutor(jobs, initializer=_startWorker), 4 * (jobs - 1)
    try:
        waiting = deque(pool.submit(run, seed) for seed in range(first, first + ahead))
        for seed in count(first + ahead):
            waiting.append(pool.submit(run, seed))
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@click.command()
@click.option("--transfers", default=2000, show_default=True, help="Go on until this many have committed.")
@click.option("--crossings", default=0, help="And until saved things have changed shard this many times.")
@click.option("--seed", default=0, show_default=True, help="The first run's. Each run takes the next.")
@click.option("--seconds", default=120.0, show_default=True, help="Simulated seconds of faults in each run.")
@click.option("--jobs", type=click.IntRange(1), default=1, help="Use this many cores, for the same result.")
@click.option("--log", "logs", is_flag=True, help="Print what the simulated processes log.")
def prove(transfers: int, crossings: int, seed: int, seconds: float, jobs: int, logs: bool) -> None:
    """Run fresh simulated clusters under random faults, and check the promise after every event.

    With an odd seed the game also has bugs, and is updated. Of every four seeds, the last two have rooms.
    Of every eight, the last four have a view radius. In every fifth, the saved things hardly ever rest.
    """
    counts, faults, trace = Counter[str](), Counter[str](), sha256()
    with closing(_inOrder(partial(runSeed, seconds=seconds, logs=logs), seed, jobs)) as outcomes:
        for run in outcomes:
            if run.errors:
                again = f"--seed {run.seed} --seconds {seconds:g} --transfers 0 --log"
                raise click.ClickException(f"{run.errors[0]}\nTo see it again: {again}")
            counts += run.counts
            faults += run.faults
            trace.update(run.trace.encode())
            progress = (
                f"{counts['transfers']:,} of {transfers:,} transfers, {counts['crossings']:,} crossings"
            )
            click.echo(f"seed {run.seed}: {progress}", err=True)
            if counts["transfers"] >= transfers and counts["crossings"] >= crossings:
                break
    click.echo(
        f"The promise held for seeds {seed} to {run.seed}. Trace {trace.hexdigest()[:16]}.\n"
        f"Transfers: {counts['transfers']:,} committed, {counts['reject_transfer']:,} rejected."
        f" Logins: {counts['logins']:,}.\n"
        f"Crossings of saved things: {counts['crossings']:,}.\n"
        f"Letters: {counts['letters']:,} stored, {counts['returned letters']:,} of them returned."
        f" Changes to shared records: {counts['shared saves']:,}.\n"
        f"Saves: {counts['player_data_saved']:,} acknowledged, {counts['reject_save']:,} refused.\n"
        f"Rooms: {counts['rooms']:,} opened, {counts['rooms listed']:,} listed. Searches that led into one:"
        f" {counts['searches']:,}. Seats for members of parties: {counts['party seats']:,}.\n"
        f"Errors raised in hooks: {counts['bugs']:,}.\n"
        f"Faults: {faults.total():,} ({', '.join(f'{n:,} {kind}' for kind, n in faults.most_common())})."
    )


if __name__ == "__main__":
    prove()
