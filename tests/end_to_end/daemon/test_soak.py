"""A few seconds of tests/soak/soak.py."""

import re
import sys

import pytest
from programs import BUILD, ROOT, run, sanitizers


def test_a_short_soak():
    if run("unshare", "--map-root-user", "--mount", "true").returncode != 0:
        pytest.skip("this user cannot make a mount namespace, which the full cache folder needs")
    flags = ["--seconds=10", "--clients=12", *(["--any-memory"] if sanitizers() else [])]
    done = run(sys.executable, ROOT / "tests/soak/soak.py", BUILD, *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^right answers: [1-9]", done.stdout, re.MULTILINE), done.stdout
