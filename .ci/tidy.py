#!/usr/bin/env python3
"""Runs clang-tidy on the sources of a finished Ninja build, skipping those that passed unchanged.

A pass is remembered under a hash of the tool's version, its configuration, the compile command, and
the contents of the source and of every header that it includes.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "nnhal", "clang-tidy")
CLANG_TIDY = os.environ.get("CLANG_TIDY", "clang-tidy-22")
CLANG = CLANG_TIDY.replace("clang-tidy", "clang++")
QUIET = ["-Wno-unknown-warning-option", "-Wno-error"]


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: list[str]
    header_set: str | None  # The header that the build precompiles for it.
    includes: list[Path]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def includes_by_object(build: Path) -> dict[str, list[Path]]:
    includes = {}
    for record in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        title, *files = record.splitlines() or [""]
        if title.endswith("(VALID)"):
            includes[title.split(": #deps")[0]] = [
                build / file.strip() for file in files if not file.endswith(".gch")
            ]
    return includes


def split_command(command: str) -> tuple[list[str], str, str | None]:
    """The flags, the object file and the precompiled header of a command that CMake wrote."""
    _compiler, *flags, _o, built, _c, _source = shlex.split(command)
    if "-Winvalid-pch" not in flags:
        return flags, built, None
    return flags[: flags.index("-Winvalid-pch")], built, flags[flags.index("-include") + 1]


class HeaderSets:
    """Clang cannot read GCC's precompiled headers, so it gets its own, each on first use."""

    def __init__(self, build: Path, folder: Path) -> None:
        entries = json.loads((build / "compile_commands.json").read_text())
        self._commands = {entry["file"]: entry["command"] for entry in entries}
        self._folder = folder
        self._lock = threading.Lock()

    def flags_for(self, header: str | None) -> list[str]:
        if header is None:
            return []
        compiled = self._folder / f"{Path(header).parent.name}.pch"
        with self._lock:
            if not compiled.exists():
                flags = split_command(self._commands[header + ".cxx"])[0]
                kind = ["-fpch-instantiate-templates", "-x", "c++-header"]
                output_of(CLANG, *flags, *QUIET, *kind, header, "-o", compiled)
        return ["-include-pch", str(compiled)]


def find_units(build: Path, wanted: list[Path]) -> list[Unit]:
    includes = includes_by_object(build)
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(build) or not any(map(source.is_relative_to, wanted)):
            continue
        flags, built, header_set = split_command(entry["command"])
        if built not in includes:
            sys.exit(f"{source} has not been built")
        units[source] = Unit(source, flags, header_set, includes[built])
    return list(units.values())


def passes(unit: Unit, header_sets: HeaderSets, version: str) -> bool:
    key = hashlib.sha256((version + " ".join(unit.flags).replace(str(ROOT), "")).encode())
    configurations = [folder / ".clang-tidy" for folder in unit.source.parents]
    for path in [*filter(Path.exists, configurations), *unit.includes]:
        key.update(digest(path))
    stamp = CACHE / key.hexdigest()
    if stamp.exists():
        return True
    flags = [*unit.flags, *QUIET, *header_sets.flags_for(unit.header_set)]
    done = subprocess.run(
        [CLANG_TIDY, "--quiet", unit.source, "--", *flags], capture_output=True, text=True
    )
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("paths", type=Path, nargs="*", default=[ROOT], help="files or folders")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    build = args.build.resolve()
    units = find_units(build, [path.resolve() for path in args.paths])
    CACHE.mkdir(parents=True, exist_ok=True)
    version = output_of(CLANG_TIDY, "--version")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        header_sets = HeaderSets(build, Path(folder))
        results = list(pool.map(lambda unit: passes(unit, header_sets, version), units))
    print(f"clang-tidy: {results.count(False)} of {len(units)} files have findings")
    return 0 if units and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
