#!/usr/bin/env python3
"""Keeps four daemons and many clients at work on loopback, under faults, and checks every answer.

`steady` is never killed, but runs out of descriptors now and then. It must end at its baseline.
`victim` and `flaky` are killed at random, as are the clients, and flaky's backend fails and stalls.
`host` is never killed either, but its workers, of a plug-in and of vulkan, are crashed and frozen.
They and it must end at their baselines, and its clients of `cpu` must notice nothing.
Half of the clients have a cache folder that is full.
"""

import argparse
import os
import random
import resource
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

HANG_SECONDS = 60
HEALTHY_SECONDS = 6  # A worker that ends younger is restarted later and later.
IDLE_LANES = 4  # What each worker may keep: a thread there, and a mapping and two descriptors.

# All that the faults can explain. A driver buffer loses its contents with its daemon or worker.
EXPECTED_CODES = {"UNAVAILABLE", "RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED"}
EXPECTED_WORDS = ["injected: ", "is not initialized", "a fence is in error"]


class SoakError(Exception):
    """Something happened that must not."""


@dataclass
class Process:
    name: str
    command: Sequence[str | Path]
    environment: dict[str, str] = field(default_factory=dict)
    heard: float = 0  # When it last finished a round.
    last_right: float = 0
    unread: bytes = b""
    is_sheltered: bool = False  # No fault may reach it.
    popen: subprocess.Popen[bytes] = field(init=False)

    def start(self, folder: Path) -> None:
        with (folder / f"{self.name}.log").open("ab") as log:
            environment = {**os.environ, "XDG_STATE_HOME": str(folder), **self.environment}
            self.popen = subprocess.Popen(
                self.command, env=environment, stdout=subprocess.PIPE, stderr=log
            )
        self.heard, self.unread = time.monotonic(), b""

    def kill(self) -> None:
        with self.popen:
            self.popen.kill()


@dataclass(frozen=True)
class Footprint:
    descriptors: int
    shared_mappings: int
    threads: int
    private_kib: int

    @staticmethod
    def of(pid: int) -> "Footprint":
        proc = Path(f"/proc/{pid}")
        return Footprint(
            descriptors=len(os.listdir(proc / "fd")),
            shared_mappings=(proc / "maps").read_text().count("/memfd:"),
            threads=len(os.listdir(proc / "task")),
            private_kib=int((proc / "status").read_text().split("RssAnon:")[1].split()[0]),
        )

    def is_back_at(self, baseline: "Footprint", lanes: int, *, any_memory: bool) -> bool:
        # gRPC keeps up to two polling threads for each of its servers.
        return (
            self.descriptors <= baseline.descriptors + 2 * lanes
            and self.shared_mappings <= lanes
            and self.threads <= baseline.threads + 4
            and (self.private_kib <= baseline.private_kib + 8192 or any_memory)
        )


def workers_of(daemon: Process) -> dict[str, int]:
    """The process id of each, by "plugin" or "vulkan"."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int((entry / "stat").read_text().rpartition(") ")[2].split()[1]) == daemon.popen.pid:
                found[(entry / "cmdline").read_text().split("\0")[2]] = int(entry.name)
    return found


def send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Soak:
    def __init__(self, build: Path, folder: Path, client_count: int, seed: int) -> None:
        self.folder = folder
        self.random = random.Random(seed)
        self.counts: Counter[str] = Counter()
        self.selector = selectors.DefaultSelector()
        self.worker_struck: dict[str, float] = {}
        self.undo: list[tuple[float, Callable[[], object]]] = []

        unix = {
            name: f"unix:{folder}/{name}.sock" for name in ("steady", "host", "victim", "flaky")
        }
        plain, secure = f"127.0.0.1:{free_port()}", f"localhost:{free_port()}"
        pem, key = f"{folder}/both.pem", f"{folder}/both.key"
        identity = ["-subj", "/CN=soak", "-addext", "subjectAltName=DNS:localhost"]
        certify = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-out", pem, "-keyout", key]
        subprocess.run(["openssl", *certify, *identity], check=True, capture_output=True)

        def nnhald(name: str, *flags: str) -> Process:
            program = [str(build / "bin/nnhald"), "--backend=cpu", "--threads=2"]
            return Process(name, [*program, "--listen", unix[name], *flags])

        tls = [f"--tls-cert={pem}", f"--tls-key={key}", f"--tls-ca={pem}"]
        self.steady = nnhald("steady", "--listen", plain, "--allow-plain-tcp")
        plugin = f"--plugin={build}/tests/libnnhal_unruly.so"
        self.host = nnhald("host", "--backend=vulkan", plugin)
        self.immortals = [self.steady, self.host]
        self.mortals = [
            nnhald("victim", "--listen", secure, *tls),
            Process("flaky", [build / "tests/flaky_daemon", unix["flaky"]]),
        ]
        as_tls_client = {"NNHAL_TLS_CERT": pem, "NNHAL_TLS_KEY": key, "NNHAL_TLS_CA": pem}
        # The daemons, the transport and any devices that are named, and the environment.
        routes: list[tuple[str, str, dict[str, str]]] = [
            (unix["steady"], "burst", {}),
            (unix["steady"], "grpc", {}),
            (plain, "grpc", {"NNHAL_ALLOW_PLAIN_TCP": "1"}),
            (unix["victim"], "burst", {}),
            (secure, "grpc", as_tls_client),
            (f"{unix['steady']},{unix['flaky']}", "burst", {}),
            (f"{unix['victim']},{unix['flaky']}", "grpc", {}),
            (unix["host"], "burst", {}),
            (unix["host"], "burst unruly cpu", {}),
            (unix["host"], "grpc unruly cpu", {}),
            (unix["host"], "burst vulkan", {}),
            (unix["host"], "burst cpu", {}),
        ]
        self.clients = []
        for index in range(client_count):
            target, way, environment = routes[index % len(routes)]
            cache = str(folder / ("full" if (index + index // len(routes)) % 2 else "cache"))
            command = [f"{build}/tests/soak_client", str(seed + index + 1), cache, *way.split()]
            environment = {**environment, "NNHAL_TARGET": target}
            self.clients.append(
                Process(f"client{index}", command, environment, is_sheltered=way == "burst cpu")
            )

    def start_client(self, client: Process) -> None:
        client.start(self.folder)
        assert client.popen.stdout is not None
        self.selector.register(client.popen.stdout, selectors.EVENT_READ, client)

    def kill_client(self, client: Process) -> None:
        assert client.popen.stdout is not None
        self.selector.unregister(client.popen.stdout)
        client.kill()

    def strike_a_worker(self) -> None:
        workers, now = workers_of(self.host), time.monotonic()
        if not workers:
            return
        name, pid = self.random.choice(sorted(workers.items()))
        if now - self.worker_struck.get(name, 0) < HEALTHY_SECONDS and self.random.random() > 0.1:
            return
        self.worker_struck[name] = now
        kind = self.random.choice(["crashed", "killed", "frozen", "stalled"])
        send(pid, {"crashed": signal.SIGSEGV, "killed": signal.SIGKILL}.get(kind, signal.SIGSTOP))
        if kind == "stalled":
            self.watch(self.random.uniform(0, 1))
            send(pid, signal.SIGCONT)
        self.counts[f"faults: worker {kind}"] += 1

    def inject_a_fault(self) -> None:
        kinds = ["client killed", "daemon killed", "descriptors", "worker"]
        kind = self.random.choices(kinds, [8, 2, 1, 4])[0]
        if kind == "worker":
            self.strike_a_worker()
            return
        later = time.monotonic() + self.random.uniform(0, 1.5)
        if kind == "client killed":
            client = self.random.choice(self.clients)
            self.kill_client(client)
            self.start_client(client)
        elif self.undo:
            return
        elif kind == "daemon killed":
            daemon = self.random.choice(self.mortals)
            daemon.kill()
            self.undo.append((later, lambda: daemon.start(self.folder)))
        else:
            pid = self.steady.popen.pid
            usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (self.random.randint(16, 60), usual[1]))
            self.undo.append((later, lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)))
        self.counts[f"faults: {kind}"] += 1

    def judge(self, client: Process, line: str) -> None:
        client.heard = time.monotonic()
        verdict, _, rest = line.partition(" ")
        code = rest.partition(":")[0]
        if verdict == "right":
            client.last_right = client.heard
            self.counts["right answers"] += int(rest)
        elif verdict == "failed" and (
            code == "DEADLINE_EXCEEDED"
            if client.is_sheltered
            else code in EXPECTED_CODES or any(words in rest for words in EXPECTED_WORDS)
        ):
            self.counts[f"errors: {code}"] += 1
        else:
            raise SoakError(f"{client.name} of {client.environment['NNHAL_TARGET']}: {line}")

    def watch(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            if self.undo and self.undo[0][0] < now:
                self.undo.pop()[1]()
            for key, _ in self.selector.select(0.05):
                client = key.data
                *lines, client.unread = (client.unread + os.read(key.fd, 1 << 16)).split(b"\n")
                for line in lines:
                    self.judge(client, line.decode(errors="replace"))
            for process in [*self.immortals, *([] if self.undo else self.mortals), *self.clients]:
                if (status := process.popen.poll()) is not None:
                    log = (self.folder / f"{process.name}.log").read_text(errors="replace")
                    raise SoakError(f"{process.name} ended with status {status}:\n{log[-2000:]}")
            for client in self.clients:
                if now - client.heard > HANG_SECONDS:
                    raise SoakError(f"{client.name} of {client.environment['NNHAL_TARGET']} hangs")

    def phase(self, seconds: float, *, with_faults: bool) -> dict[str, Footprint]:
        """Returns what `steady`, `host` and its workers hold once all the clients have gone."""
        for client in self.clients:
            self.start_client(client)
        end = time.monotonic() + seconds
        while time.monotonic() < end or self.undo:
            self.watch(self.random.expovariate(3))
            if with_faults and time.monotonic() < end:
                self.inject_a_fault()
        calm = time.monotonic()
        while stuck := [client.name for client in self.clients if client.last_right < calm]:
            if time.monotonic() - calm > HANG_SECONDS:
                raise SoakError(f"the faults have ended, but not for {', '.join(stuck)}")
            self.watch(0.2)
        for client in self.clients:
            self.kill_client(client)
        time.sleep(3)
        pids = {daemon.name: daemon.popen.pid for daemon in self.immortals} | workers_of(self.host)
        return {name: Footprint.of(pid) for name, pid in pids.items()}

    def run(self, seconds: float, *, any_memory: bool) -> None:
        try:
            for daemon in [*self.immortals, *self.mortals]:
                daemon.start(self.folder)
            # Its sheltered clients may not find it missing even once.
            patience = time.monotonic() + HANG_SECONDS
            while not (self.folder / "host.sock").exists() and time.monotonic() < patience:
                time.sleep(0.01)
            # The C library keeps stacks and heaps for threads to come.
            baseline = self.phase(seconds / 10, with_faults=False)
            after = self.phase(seconds, with_faults=True)
        finally:
            for process in [*self.immortals, *self.mortals, *self.clients]:
                if hasattr(process, "popen"):
                    process.kill()
            for what, count in sorted(self.counts.items()):
                print(f"{what}: {count}")
        lanes = {"steady": 0, "host": 2 * IDLE_LANES, "plugin": IDLE_LANES, "vulkan": IDLE_LANES}
        for name, before in baseline.items():
            print(f"{name} before: {before}\n{name} after:  {after[name]}")
            # A software driver keeps heaps of its compiler's, which depend on its age.
            is_exempt = any_memory or name == "vulkan"
            if not after[name].is_back_at(before, lanes[name], any_memory=is_exempt):
                raise SoakError(f"{name} is not back at its baseline")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--clients", type=int, default=36)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--any-memory", action="store_true", help="for a sanitizer, which holds freed memory back"
    )
    parser.add_argument("--may-mount", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.may_mount:  # A full folder takes a file system of its own.
        apart = ["unshare", "--map-root-user", "--mount"]
        os.execvp("unshare", [*apart, sys.executable, *sys.argv, "--may-mount"])
    with tempfile.TemporaryDirectory() as name:
        full = Path(name, "full")
        full.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "full", full], check=True)
        try:
            soak = Soak(args.build.resolve(), Path(name), args.clients, args.seed)
            soak.run(args.seconds, any_memory=args.any_memory)
        except SoakError as error:
            sys.exit(f"soak: {error}")
        finally:
            subprocess.run(["umount", "--lazy", full], check=True)


if __name__ == "__main__":
    main()
