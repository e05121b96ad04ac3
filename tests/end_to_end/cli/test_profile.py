"""What `nnhal bench` shows beyond its times: the profile, the trace and its progress."""

import itertools
import json
import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest
from programs import NNHAL, ROOT, nnhald, run

MODEL = ROOT / "client/sample/digits.tflite"

# while (x < 1000) x = |exp(x)|
FLOAT = "operands {{ type: TENSOR_FLOAT32 dimensions: [1] lifetime: {} }}"
INPUT, OUTPUT, BETWEEN = map(
    FLOAT.format, ["SUBGRAPH_INPUT", "SUBGRAPH_OUTPUT", "TEMPORARY_VARIABLE"]
)
LOOP = rf"""
  main {{
    {INPUT} {OUTPUT}
    operands {{ type: SUBGRAPH lifetime: SUBGRAPH }}
    operands {{ type: SUBGRAPH lifetime: SUBGRAPH location {{ offset: 1 }} }}
    operations {{ type: WHILE inputs: [2, 3, 0] outputs: [1] }}
    inputs: [0] outputs: [1]
  }}
  referenced {{
    {INPUT} {FLOAT.format("CONSTANT_COPY location { length: 4 }")}
    operands {{ type: TENSOR_BOOL8 dimensions: [1] lifetime: SUBGRAPH_OUTPUT }}
    operations {{ type: LESS inputs: [0, 1] outputs: [2] }}
    inputs: [0] outputs: [2]
  }}
  referenced {{
    {INPUT} {BETWEEN} {OUTPUT}
    operations {{ type: EXP inputs: [0] outputs: [1] }}
    operations {{ type: ABS inputs: [1] outputs: [2] }}
    inputs: [0] outputs: [2]
  }}
  operand_values: "\000\000\172\104"
"""


def bench(*arguments) -> str:
    done = run(NNHAL, "bench", *arguments, "--runs=5")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def commands_by_call(trace: Path) -> list[list[dict]]:
    """Checks that the slices nest, as Perfetto needs them to."""
    slices = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    calls = [each for each in slices if each["cat"] == "call"]
    inside = [[] for _ in calls]
    for command in (each for each in slices if each["cat"] == "command"):
        [index] = [
            i
            for i, call in enumerate(calls)
            if call["ts"]
            <= command["ts"]
            < command["ts"] + command["dur"]
            <= call["ts"] + call["dur"]
        ]
        inside[index].append(command)
    for siblings in [calls, *inside]:
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(siblings))
    return inside


@pytest.mark.parametrize("flag", ["--device=cpu", "--device=reference", "--transport=grpc"])
def test_the_profile_and_the_trace_agree(flag):
    commands = json.loads(bench(MODEL, flag, "--profile", "--json", "--trace=t.json"))["commands"]
    assert sum(command["share"] for command in commands) == pytest.approx(1)
    assert any("conv" in command["name"].lower() for command in commands)
    assert all(command["median_us"] > 0 and command["passes"] == 1 for command in commands)
    calls = commands_by_call(Path("t.json"))
    assert len(calls) == 5
    for call in calls:
        assert [each["name"] for each in call] == [command["name"] for command in commands]


def test_the_profile_as_text():
    assert "SHARE" not in bench(MODEL, "--trace=t.json")
    _times, commands, kinds = bench(MODEL, "--profile").split("\n\n")
    for table in commands, kinds:
        assert sum(map(float, re.findall(r"([\d.]+) %", table))) == pytest.approx(100, abs=1)


def test_the_passes_of_a_loop_are_added_up():
    Path("loop.txt").write_text(LOOP)
    commands = json.loads(bench("loop.txt", "--profile", "--json", "--trace=t.json"))["commands"]
    assert any(command["subgraph"] == 1 and command["passes"] > 1 for command in commands)
    assert all(commands_by_call(Path("t.json")))


def test_a_trace_that_cannot_be_written():
    done = run(NNHAL, "bench", MODEL, "--runs=1", "--trace=absent/t.json")
    assert (done.returncode, done.stdout) == (1, "") and 'write "absent/t.json"' in done.stderr


def read_until(terminal: int, pattern: bytes) -> bytes:
    shown = b""
    while not re.search(pattern, shown):
        assert select.select([terminal], [], [], 60)[0], f"the terminal shows only {shown}"
        shown += os.read(terminal, 1000)
    return shown


def test_a_terminal_shows_how_far_the_runs_are(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    with subprocess.Popen([NNHAL, "bench", MODEL, "--runs=10000000"], stderr=theirs) as client:
        try:
            read_until(ours, rb"timing: [1-9]\d* of 10000000 \(\d+ s\)")
        finally:
            client.kill()


def test_progress_is_erased_and_stays_out_of_pipes(socket_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
    ours, theirs = pty.openpty()
    with nnhald(socket_path) as daemon:
        daemon.send_signal(signal.SIGSTOP)
        try:
            piped, shown = (
                subprocess.Popen([NNHAL, "status"], stdout=subprocess.PIPE, stderr=where)
                for where in (subprocess.PIPE, theirs)
            )
            read_until(ours, rb"waiting for the daemon \([1-9]\d* s\)")
        finally:
            daemon.send_signal(signal.SIGCONT)
        assert piped.communicate()[1] == b"" and shown.communicate()[0].startswith(b"unix:")
    read_until(ours, rb"\r\x1b\[K\Z")
