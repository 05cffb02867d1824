"""Timing commands, and holding the results against their targets."""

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
    errors: str = ""


# A child's peak starts at its parent's, so each command gets a small parent of its own.
PARENT = """import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{usage.ru_maxrss}", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))"""


def run(*commands: Command, exits: Sequence[int] = (0,)) -> Ran:
    """Runs the commands at once. The memory is the peak of the last to end."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        children = [
            subprocess.Popen([sys.executable, "-S", "-c", PARENT, *each], stdout=output, stderr=errors)
            for each in commands
        ]
        codes, seconds = [child.wait() for child in children], time.perf_counter() - start
        errors.seek(0)
        output.seek(0)
        said = errors.read().decode()
        if any(code not in exits for code in codes):
            sys.exit(f"{commands[0][0]} exited {codes}:\n{said[-2000:]}")
        megabytes = int(said.split()[-1]) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return Ran(seconds, megabytes, output.read().decode(), said)


def in_turn(*works: Callable[[], Ran], rounds: int = ROUNDS) -> list[Ran]:
    """Each work's median time and highest peak. They alternate, so that the machine's moods fall on all alike."""
    results = [[work() for work in works] for _ in range(rounds)]
    return [
        Ran(statistics.median(ran.seconds for ran in own), max(ran.megabytes for ran in own), own[0].output)
        for own in zip(*results, strict=True)
    ]


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what} gave a wrong answer: {found}, not {wanted}")


class Table:
    def __init__(self) -> None:
        self.missed: list[str] = []
        print(f"{'work':<52}{'seconds':>8}{'MB':>7}  target")

    def row(self, name: str, ran: Ran, *targets: tuple[float, float, str]) -> None:
        """Each target is what was measured, the most that it may be, and its unit."""
        said = [f"{found:.2f} of at most {most:g} {unit}" for found, most, unit in targets]
        met = all(found <= most for found, most, _ in targets)
        self.missed += [] if met else [name]
        print(
            f"{name:<52}{ran.seconds:>8.2f}{ran.megabytes:>7.0f}  {'; '.join(said)}{'' if met else '  MISSED'}",
            flush=True,
        )
