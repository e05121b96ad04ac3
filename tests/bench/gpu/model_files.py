"""A model's files for nnhal, and the result that every runtime must give."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from daemons import Daemon, nnhald
from known_models import Array, BenchmarkError, numbered_files
from runtimes import Nnhal

from gpu import for_nnhal
from gpu.models import Model
from gpu.network import Precision

# For the largest difference, as a share of the largest result. float16 has three digits, and its
# errors add up over the layers.
TOLERANCES = {"exact": 1e-3, "reduced": 3e-2}


@dataclass(frozen=True)
class ModelFiles:
    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / "model.binpb"

    @property
    def inputs(self) -> list[Path]:
        return numbered_files(self.folder, "input")

    @property
    def expected(self) -> Path:
        return self.folder / "expected.npy"

    def on(self, build: Path, daemon: Daemon, device: str) -> Nnhal:
        return Nnhal(build, daemon, self.model, self.inputs, device)

    def error_of(self, output: Array, precision: Precision) -> float:
        """Raises BenchmarkError if it is beyond the tolerance."""
        expected = np.load(self.expected).ravel()
        if output.size != expected.size:
            raise BenchmarkError(f"it gave {output.size} numbers, not {expected.size}")
        error = float(np.abs(output.ravel() - expected).max() / np.abs(expected).max())
        if not error <= TOLERANCES[precision]:
            raise BenchmarkError(f"its error is {error:.1e}, over {TOLERANCES[precision]:.0e}")
        return error


def files_of(model: Model, build: Path, root: Path) -> ModelFiles:
    """Makes them, unless `root` already has them."""
    files = ModelFiles(root / str(model))
    if files.folder.is_dir():
        return files
    draft = ModelFiles(root / f"{model}.part")
    shutil.rmtree(draft.folder, ignore_errors=True)
    draft.folder.mkdir(parents=True)
    network = model.network()
    for_nnhal.write(network, draft.model)
    for index, example in enumerate(network.examples):
        np.save(draft.folder / f"input_{index}.npy", example)
    with nnhald(build, "--backend=cpu") as daemon:
        np.save(draft.expected, draft.on(build, daemon, "cpu").outputs()[0])
    draft.folder.rename(files.folder)
    return files
