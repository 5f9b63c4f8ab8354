"""python -m netgame.testing.prove: the promise, tried under random faults."""

from collections import Counter
from hashlib import sha256
from itertools import count

import click
from twisted.logger import LogEvent, eventAsText, globalLogBeginner

from netgame.testing.audit import BrokenPromise
from netgame.testing.network import Network
from netgame.testing.trial import Trial


@click.command()
@click.option("--transfers", default=2000, show_default=True, help="Go on until this many have committed.")
@click.option("--seed", default=0, show_default=True, help="The first run's. Each run takes the next.")
@click.option("--seconds", default=120.0, show_default=True, help="Simulated seconds of faults in each run.")
@click.option("--log", "logs", is_flag=True, help="Print what the simulated processes log.")
def prove(transfers: int, seed: int, seconds: float, logs: bool) -> None:
    """Run fresh simulated clusters under random faults, and check the promise after every event."""
    errors: list[str] = []

    def observe(event: LogEvent) -> None:
        if logs:
            click.echo(f"{network.now:.4f} {eventAsText(event, includeTimestamp=False, includeSystem=False)}")
        if event.get("log_failure") is not None:
            errors.append(eventAsText(event, includeTimestamp=False))

    network = Network()
    globalLogBeginner.beginLoggingTo([observe], redirectStandardIO=False)  # type: ignore[list-item]
    counts: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    trace = sha256()
    for run in count(seed):
        network = Network(run)
        trial = Trial(network)
        try:
            faults += trial.runAtRandom(seconds).counts
        except BrokenPromise as error:
            errors.append(str(error))
        if errors:
            again = f"--seed {run} --seconds {seconds:g} --transfers 0 --log"
            raise click.ClickException(f"{errors[0]}\nTo see it again: {again}")
        counts += trial.audit.counts
        trace.update(trial.audit.trace.encode())
        click.echo(f"seed {run}: {counts['transfers']:,} of {transfers:,} transfers", err=True)
        if counts["transfers"] >= transfers:
            break
    click.echo(
        f"The promise held for seeds {seed} to {run}. Trace {trace.hexdigest()[:16]}.\n"
        f"Transfers: {counts['transfers']:,} committed, {counts['reject_transfer']:,} rejected."
        f" Logins: {counts['logins']:,}.\n"
        f"Saves: {counts['player_data_saved']:,} acknowledged, {counts['reject_save']:,} refused.\n"
        f"Faults: {faults.total():,} ({', '.join(f'{n:,} {kind}' for kind, n in faults.most_common())})."
    )


if __name__ == "__main__":
    prove()
