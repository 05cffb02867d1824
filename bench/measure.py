"""Timing commands, and holding the results against their targets."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]
ROUNDS = 3


@dataclass
class Ran:
    seconds: float
    megabytes: float
    output: str


def run(*commands: Command, exits: Sequence[int] = (0,)) -> Ran:
    """Runs the commands at once. The memory is the largest of their peaks."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start, peak = time.perf_counter(), 0
        for child in [subprocess.Popen(command, stdout=output, stderr=errors) for command in commands]:
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode, peak = os.waitstatus_to_exitcode(status), max(peak, usage.ru_maxrss)
            if child.returncode not in exits:
                errors.seek(0)
                sys.exit(f"{child.args!r} exited {child.returncode}:\n{errors.read().decode()[-2000:]}")
        seconds = time.perf_counter() - start
        output.seek(0)
        return Ran(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), output.read().decode())


def in_turn(*works: Callable[[], Ran]) -> list[Ran]:
    """Each work's median time and highest peak. They alternate, so that the machine's moods fall on all alike."""
    rounds = [[work() for work in works] for _ in range(ROUNDS)]
    return [
        Ran(statistics.median(ran.seconds for ran in own), max(ran.megabytes for ran in own), own[0].output)
        for own in zip(*rounds, strict=True)
    ]


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what} gave a wrong answer: {found}, not {wanted}")


class Table:
    def __init__(self) -> None:
        self.missed: list[str] = []
        print(f"{'work':<46}{'seconds':>8}{'MB':>7}  target")

    def row(self, name: str, ran: Ran, *targets: tuple[float, float, str]) -> None:
        """Each target is what was measured, the most that it may be, and its unit."""
        said = [f"{found:.2f} of at most {most:g} {unit}" for found, most, unit in targets]
        met = all(found <= most for found, most, _ in targets)
        self.missed += [] if met else [name]
        print(
            f"{name:<46}{ran.seconds:>8.2f}{ran.megabytes:>7.0f}  {'; '.join(said)}{'' if met else '  MISSED'}",
            flush=True,
        )
