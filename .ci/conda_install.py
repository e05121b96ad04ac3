#!/usr/bin/env python3
"""Installs packages from conda-forge into a folder, on a machine that has no conda."""

import argparse
import asyncio
import os
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def install_listed(requirements: Path, prefix: Path, alone: bool) -> None:
    lines = requirements.read_text().splitlines()
    specs = [line for line in lines if line and not line.startswith("#")]
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    if alone:
        names = {spec.split()[0] for spec in specs}
        records = [record for record in records if record.name.normalized in names]
    await install(records, prefix, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requirements", type=Path, help="a file with one package on each line")
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--alone", action="store_true", help="without what they depend on")
    args = parser.parse_args()
    asyncio.run(install_listed(args.requirements, args.prefix.resolve(), args.alone))
    # rattler's threads may still call into Python, and crash it if it is shutting down.
    os._exit(0)


if __name__ == "__main__":
    main()
