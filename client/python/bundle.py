"""Copies the programs and libraries into the wheel's package, with every library that they need.

A process may hold another Protobuf, Abseil or OpenSSL, even in its global scope. So each copied
library gets a file name of its own, and so does each symbol that it defines.

The wheel of the provider for ONNX Runtime copies none of those. It asks for nnhal's by name.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# What every Linux system has, and of which a process must hold only one.
SYSTEM = re.compile(r"(ld-linux.*|ld64|lib(c|m|mvec|dl|rt|pthread|resolv|stdc\+\+|gcc_s))\.so")
SYMBOL_PREFIX = "nnhal_"
ROOT = Path(__file__).resolve().parents[2]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def dependencies(files: list[Path]) -> dict[str, Path]:
    """The libraries that loading `files` brings in, by the names that are asked for."""
    listing = output_of("ldd", *files)
    if missing := re.findall(r"(\S+) => not found", listing):
        raise SystemExit(f"cannot find {', '.join(missing)}")
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (.+) \(0x", listing)}


def defined_symbols(nm: str, libraries: list[Path]) -> set[str]:
    listing = output_of(nm, "--dynamic", "--defined-only", "--portability", *libraries)
    # An absolute symbol is the name of a version.
    return set(re.findall(r"^([^\s@]+)\S* [^A\s] ", listing, re.MULTILINE))


def unique_name(name: str, library: Path) -> str:
    """The SDK's follows from its headers, so that two builds agree on it if they fit each other."""
    files = [library]
    if name.startswith("libnnhal.so"):
        files = sorted(path for layer in ("client", "hal") for path in (ROOT / layer).rglob("*.h"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:8]
    return name.replace(".so", f"-{digest}.so", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for tool in ("patchelf", "nm", "strip"):
        parser.add_argument(f"--{tool}", default=tool)
    parser.add_argument("--module", type=Path)
    parser.add_argument("--programs", type=Path, nargs="+", default=[])
    parser.add_argument("--libraries", type=Path, nargs="+", required=True)
    parser.add_argument("--package", type=Path, required=True)
    parser.add_argument("--borrow-from", help="a package beside it that has what they need")
    args = parser.parse_args()

    lib = args.package / "lib"
    copies = {args.module: args.package / args.module.name} if args.module else {}
    copies |= {program: args.package / "bin" / program.name for program in args.programs}
    copies |= {library: lib / library.name for library in args.libraries}
    needed = dependencies(list(copies))
    bundled = {name: path for name, path in needed.items() if not SYSTEM.match(name)}
    system = [path for name, path in needed.items() if name not in bundled]
    new_names = {name: unique_name(name, path) for name, path in bundled.items()}
    if args.borrow_from:
        lib = args.package.with_name(args.borrow_from) / "lib"
    else:
        copies |= {path: lib / new_names[name] for name, path in bundled.items()}
    symbols = defined_symbols(args.nm, list(bundled.values())) - defined_symbols(args.nm, system)
    replacements = [word for pair in new_names.items() for word in ("--replace-needed", *pair)]

    with tempfile.NamedTemporaryFile("w") as new_symbols:
        new_symbols.writelines(f"{name} {SYMBOL_PREFIX}{name}\n" for name in sorted(symbols))
        new_symbols.flush()
        for source, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
            copy.chmod(0o755)
            output_of(args.strip, "--strip-unneeded", copy)
            # One change at a time, which is how patchelf is reliable.
            output_of(args.patchelf, "--rename-dynamic-symbols", new_symbols.name, copy)
            output_of(args.patchelf, *replacements, copy)
            path = Path("$ORIGIN", os.path.relpath(lib, copy.parent))
            output_of(args.patchelf, "--set-rpath", path, copy)
            if copy.parent == lib:
                output_of(args.patchelf, "--set-soname", copy.name, copy)


if __name__ == "__main__":
    main()
