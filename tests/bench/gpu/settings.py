"""What all parts of a comparison share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from daemons import nnhald
from runtimes import Nnhal

from gpu.model_files import ModelFiles
from gpu.network import Precision


@dataclass(frozen=True)
class Settings:
    build: Path
    device: str
    models: Path  # The folder of the generated ones.
    state: Path  # The daemons' folder, which has the tuner's table.
    rounds: int
    seconds: float  # Of one runtime's turn.
    tuning_seconds: float
    timeout: float  # Of one step, such as loading a model.

    @contextmanager
    def nnhal(self, files: ModelFiles, precision: Precision) -> Iterator[Nnhal]:
        """On a new daemon, so that one that fails spoils no other row."""
        with nnhald(self.build, f"--backend={self.device}", f"--state-dir={self.state}") as daemon:
            nnhal = files.on(self.build, daemon, self.device)
            yield replace(nnhal, precision=precision, timeout=self.timeout)
