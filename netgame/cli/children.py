"""twistd processes in a temporary folder, none of which outlives the process that started them."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Self

from netgame.util.errors import SetupError
from netgame.util.text import printable

STOP_SECONDS = 3.0


class Children:
    """The processes and their folder, which the `with` block owns."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="netgame-"))
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for process in reversed(self.processes.values()):
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
            process.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self, name: str, *arguments: str) -> None:
        """Run `twistd -n ARGUMENTS`, logging to NAME.log."""
        program = f"from {__name__} import runUntilOrphaned; runUntilOrphaned({str(self.folder)!r})"
        with (self.folder / f"{name}.log").open("wb") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-c", program, "-n", *arguments],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # Ctrl-C then reaches only the parent, which stops them in order. The second is for Windows.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    def check(self) -> None:
        """Raises SetupError if one has ended."""
        for name, process in self.processes.items():
            if (status := process.poll()) is not None:
                lines = (self.folder / f"{name}.log").read_text(errors="replace").strip().splitlines()
                last = printable(lines[-1], 300) if lines else "nothing"
                ending = f"{name} ended with status {status}, so all are stopped"
                raise SetupError(f"{ending}. It last said: {last}")


def runUntilOrphaned(folder: str) -> None:
    """Be twistd until stdin closes, which the system does however the parent dies."""

    def watch() -> None:
        os.read(0, 1)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    from twisted.scripts.twistd import run

    run()
