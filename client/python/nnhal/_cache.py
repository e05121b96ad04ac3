"""The folder in which the slow work of compiling is kept by default."""

import contextlib
import os
import re
from pathlib import Path

LIMIT_BYTES = 2 << 30
_CACHE_FILE = re.compile(r"[0-9a-f]{64}\.(model|data)\d+")


def default_folder() -> Path | None:
    """None for a user who has no home."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base):
        base = os.path.expanduser("~/.cache")
    return Path(base, "nnhal", "models") if os.path.isabs(base) else None


def trim(folder: Path) -> None:
    """Removes the files that were used longest ago, until the rest are within the limit."""
    # Another process may be doing the same, and a cache that is out of reach is no error.
    with contextlib.suppress(OSError):
        paths = [path for path in folder.iterdir() if _CACHE_FILE.fullmatch(path.name)]
        # Version 1 kept a model's weights in a data file. Neither of its files is read any more.
        outdated = {path.stem for path in paths if path.suffix.startswith(".data")}
        stats = {}
        for path in paths:
            if path.stem in outdated:
                path.unlink(missing_ok=True)
            else:
                stats[path] = path.stat()

        def last_use(path: Path) -> int:
            return max(stats[path].st_atime_ns, stats[path].st_mtime_ns)

        total = 0
        for age, path in enumerate(sorted(stats, key=last_use, reverse=True)):
            total += stats[path].st_size
            if age > 0 and total > LIMIT_BYTES:
                path.unlink(missing_ok=True)
