"""Several clients of one daemon, beside as many PyTorch processes."""

import time
from contextlib import ExitStack
from importlib import import_module

from gpu.background import BackgroundClients
from gpu.model_files import ModelFiles, files_of
from gpu.models import Model
from gpu.network import Precision
from gpu.peers import Peer
from gpu.report import Report
from gpu.settings import Settings
from gpu.tuning import run_until_tuned

METHOD = """\
Each client is a process that runs the model in a loop. Inferences are counted while all run.
GPU memory is what NVML says is in use then, less the level before the first process started."""

_SETTLING_SECONDS = 0.5
_TURNS = 6  # The count lasts as long as this many turns of the comparison for one client.


class _GpuMemory:
    """The growth since this was made."""

    def __init__(self, report: Report) -> None:
        self._report = report
        time.sleep(_SETTLING_SECONDS)  # A driver frees the memory of an ended process a bit later.
        self._idle = self._used_bytes()

    def text(self) -> str:
        used = self._used_bytes()
        return "unknown" if used is None or self._idle is None else f"{(used - self._idle) >> 20}"

    def _used_bytes(self) -> int | None:
        try:
            nvml = import_module("pynvml")
            nvml.nvmlInit()
            gpus = map(nvml.nvmlDeviceGetHandleByIndex, range(nvml.nvmlDeviceGetCount()))
            return sum(int(nvml.nvmlDeviceGetMemoryInfo(gpu).used) for gpu in gpus)
        except Exception as error:  # NVML's own class of errors may be what is missing.
            self._report.note(f"GPU memory needs nvidia-ml-py and NVIDIA's driver: {error}")
            return None


def _with_nnhal(
    settings: Settings, report: Report, files: ModelFiles, precision: Precision, count: int
) -> tuple[str, float, str]:
    with settings.nnhal(files, precision) as nnhal:  # The tuner's own memory goes with this daemon.
        if settings.tuning_seconds > 0:
            run_until_tuned(nnhal, settings.tuning_seconds)
        files.error_of(nnhal.outputs()[0], precision)
    memory = _GpuMemory(report)
    with settings.nnhal(files, precision) as nnhal, BackgroundClients(nnhal, count) as clients:
        time.sleep(_SETTLING_SECONDS)
        before, start = clients.runs(), time.monotonic()
        time.sleep(_TURNS * settings.seconds)
        after, end = clients.runs(), time.monotonic()
        return "nnhal", (after - before) / (end - start), memory.text()


def _with_torch(
    settings: Settings, report: Report, model: Model, precision: Precision, count: int
) -> tuple[str, float, str]:
    files = files_of(model, settings.build, settings.models)
    memory = _GpuMemory(report)
    with ExitStack() as stack:
        peers = [stack.enter_context(Peer("torch", settings.timeout)) for _ in range(count)]
        label = None
        for peer in peers:  # In turn, since cuDNN picks its kernels by timing them.
            loaded = peer.load(model, precision, label)
            files.error_of(loaded.output, precision)
            label = loaded.label
        seconds = _TURNS * settings.seconds
        start = time.monotonic() + _SETTLING_SECONDS
        counts = [peer.start_counting(start, start + seconds) for peer in peers]
        time.sleep(_SETTLING_SECONDS + seconds)
        return loaded.label, sum(wait() for wait in counts) / seconds, memory.text()


def compare(
    settings: Settings,
    report: Report,
    model: Model,
    precision: Precision,
    count: int,
    with_torch: bool,
) -> None:
    report.text(f"## {count} clients", "", METHOD)

    def add_row(label: str, rate: float, memory: str) -> None:
        report.row(model, precision, label, f"{rate:.1f}", memory)

    figures = ["Inferences a second", "GPU memory (MiB)"]
    with report.table(["Model", "Precision", "Runtime"], figures):
        with report.attempt(model, precision, "nnhal"):
            files = files_of(model, settings.build, settings.models)
            add_row(*_with_nnhal(settings, report, files, precision, count))
        if with_torch:
            with report.attempt(model, precision, "torch"):
                add_row(*_with_torch(settings, report, model, precision, count))
