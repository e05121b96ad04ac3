"""Markdown that is printed as soon as it is known, so that a run that is cut short leaves some."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from known_models import BenchmarkError

from gpu.variant import UnavailableError


class Report:
    def __init__(self) -> None:
        self.has_failed = False
        self._notes: list[str] = []
        self._width = 0

    def text(self, *lines: str) -> None:
        print(*lines, "", sep="\n", flush=True)

    @contextmanager
    def table(self, labels: list[str], figures: list[str]) -> Iterator[None]:
        self._width = len(labels) + len(figures)
        self.row(*labels, *figures)
        print("|" + "---|" * len(labels) + "--:|" * len(figures), flush=True)
        yield
        print(flush=True)
        if self._notes:
            self.text(*(f"- {note}" for note in self._notes))
        self._notes.clear()

    def row(self, *cells: object) -> None:
        padded = [*map(str, cells), *[""] * (self._width - len(cells))]
        print("| " + " | ".join(padded) + " |", flush=True)

    def note(self, text: str) -> None:
        """Follows the present table."""
        if text not in self._notes:
            self._notes.append(text)

    @contextmanager
    def attempt(self, *labels: object) -> Iterator[None]:
        """Turns a failure into a row of the present table, whose last label is the runtime."""
        try:
            yield
        except UnavailableError as reason:
            self.note(f"{labels[-1]} is left out: {reason}")
        except (BenchmarkError, OSError, subprocess.TimeoutExpired) as error:
            self.has_failed = True
            self.row(*labels, "FAILED: " + " ".join(str(error).replace("|", "/").split()))
