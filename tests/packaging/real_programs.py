"""Has RapidOCR read a picture while Piper speaks, on one daemon. check_programs.sh runs it.

Each is the example of docs/onnxruntime.md, in a process of its own.
"""

import json
import os
import re
import subprocess
import sys
import time
import wave
from importlib import import_module
from pathlib import Path

import numpy as np

LINES = ["Many programs", "share one device", "since 2027"]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
COMMANDS = Path(sys.executable).parent

# Before each example: it is an error if ONNX Runtime is left a node.
STRICT = """
import onnxruntime

plain_init = onnxruntime.InferenceSession.__init__

def strict_init(self, model, options, **others):
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    plain_init(self, model, options, **others)

onnxruntime.InferenceSession.__init__ = strict_init
"""
# After it: its sessions stay until they have been counted.
LINGER = "print('done', flush=True); input()"


def make_inputs() -> None:
    picture = import_module("PIL.Image").new("RGB", (480, 240), "white")
    pen = import_module("PIL.ImageDraw").Draw(picture)
    for row, line in enumerate(LINES):
        pen.text((20, 20 + 70 * row), line, "black", font_size=40)
    picture.save("page.png")
    for file in (VOICE, f"{VOICE}.json"):
        cached = import_module("huggingface_hub").hf_hub_download("rhasspy/piper-voices", file)
        Path(Path(file).name).symlink_to(cached)


def start(manual: str, package: str) -> subprocess.Popen[str]:
    examples = re.findall(r"^```py\n(.*?)^```", manual, re.MULTILINE | re.DOTALL)
    [example] = [each for each in examples if f"from {package}" in each]
    command = [sys.executable, "-c", "\n".join([STRICT, example, LINGER])]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def printed_by(program: subprocess.Popen[str]) -> list[str]:
    lines: list[str] = []
    for line in program.stdout or ():
        if line == "done\n":
            return lines
        lines.append(line.strip())
    raise SystemExit("a program has failed")


def check_speech() -> str:
    with wave.open("hello.wav") as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15
        seconds = len(samples) / file.getframerate()
    assert 1 < seconds < 5 and 0.03 < samples.std() < 0.4, (seconds, samples.std())
    return f"Piper spoke for {seconds:.1f} s"


def check_programs(manual: str) -> None:
    with start(manual, "rapidocr") as reader, start(manual, "piper") as speaker:
        read, _ = printed_by(reader), printed_by(speaker)
        status = subprocess.check_output([COMMANDS / "nnhal", "status", "--json"], text=True)
        for program in (reader, speaker):
            program.communicate("\n")
    assert reader.returncode == speaker.returncode == 0
    assert read == LINES, read
    [daemon] = json.loads(status)["daemons"]
    runs = {
        client["pid"]: [model["runs"] for model in client["models"]] for client in daemon["clients"]
    }
    assert len(runs[reader.pid]) == 3 and len(runs[speaker.pid]) == 1, runs
    assert all(runs[reader.pid] + runs[speaker.pid]), runs
    print(f"RapidOCR read {read}, and {check_speech()}, on one daemon")


def main() -> None:
    make_inputs()
    socket = Path("nnhald.sock").absolute()
    os.environ["NNHAL_TARGET"] = f"unix:{socket}"
    flags = ["--listen", f"unix:{socket}", "--backend=cpu", "--log-level=warning"]
    with subprocess.Popen([COMMANDS / "nnhald", *flags]) as daemon:
        try:
            while not socket.exists() and daemon.poll() is None:
                time.sleep(0.01)
            check_programs(Path(sys.argv[1]).read_text())
        finally:
            daemon.terminate()


if __name__ == "__main__":
    main()
