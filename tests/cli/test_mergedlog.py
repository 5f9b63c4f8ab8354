import os
import re

from netgame.cli.mergedlog import MAX_WAITING_LINES, MergedLog


def test_oldest_lines_are_dropped_and_counted_while_nobody_reads():
    readEnd, writeEnd = os.pipe()
    total = 4 * MAX_WAITING_LINES
    with open(readEnd) as reader, MergedLog(open(writeEnd, "w")) as log:
        for number in range(total):
            log.write(f"{number:100}", "alice")
        lines = []
        while not lines or not lines[-1].endswith(f" {total - 1}\n"):
            lines.append(reader.readline())

    dropped = sum(map(int, re.findall(r"Left out (\d+) lines", "".join(lines))))
    assert dropped >= MAX_WAITING_LINES
    assert dropped + sum(line.startswith("alice | ") for line in lines) == total
