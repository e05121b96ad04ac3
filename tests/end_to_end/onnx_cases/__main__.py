"""Writes each small case into a folder, as seeds for the fuzzer."""

import sys
from itertools import chain
from pathlib import Path

from onnx_cases import CASES

folder = Path(sys.argv[1])
folder.mkdir(parents=True)
for number, case in enumerate(chain(*CASES.values())):
    if case.model.ByteSize() < 16 << 10:
        (folder / f"case-{number}").write_bytes(case.model.SerializeToString())
