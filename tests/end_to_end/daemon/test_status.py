"""Watches a daemon as an operator does: by `nnhal status`, its metrics and its log."""

import json
import os
import re
import socket
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from programs import NNHAL, NNHALD, ROOT, nnhald, run, wait_until

MODEL, PICTURE = ROOT / "client/sample/digits.tflite", ROOT / "client/sample/digit.png"
ODD_NAME = 'a"b\x1b[2J\\é'


def status() -> dict:
    done = run(NNHAL, "status", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    [daemon] = json.loads(done.stdout)["daemons"]
    return daemon


def classify(program: Path = NNHAL) -> int:
    return run(program, "run", MODEL, PICTURE, "--device", "cpu").returncode


def oddly_named_nnhal() -> Path:
    Path(ODD_NAME).symlink_to(NNHAL)
    return Path(ODD_NAME).absolute()


@contextmanager
def busy(program: Path = NNHAL) -> Iterator[int]:
    with subprocess.Popen([program, "bench", MODEL, "--device=cpu", "--runs=10000000"]) as client:
        try:
            wait_until(lambda: status()["devices"][0]["runs"] > 20, "it runs")
            yield client.pid
        finally:
            client.kill()


@pytest.fixture
def logging_daemon(socket_path, monkeypatch):
    """Starts a daemon with its log in a file. Gives a function that reads the lines."""

    @contextmanager
    def start(*flags):
        monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
        log = Path("log")
        command = [NNHALD, "--listen", f"unix:{socket_path}", *flags]
        with log.open("w") as file, subprocess.Popen(command, stderr=file) as daemon:
            try:
                wait_until(lambda: "listening" in log.read_text(), "it listens")
                yield lambda: log.read_text().splitlines()
            finally:
                daemon.terminate()

    return start


def test_an_idle_daemon(target):
    daemon = status()
    assert (daemon["address"], daemon["clients"], daemon["shows_all"]) == (target, [], True)
    assert daemon["version"] in run(NNHALD, "--version").stdout and daemon["resident_bytes"] > 0
    assert (daemon["devices"][0]["name"], daemon["devices"][0]["runs"]) == ("cpu", 0)
    assert "0 clients" in run(NNHAL, "status").stdout


def test_it_shows_a_client_and_then_forgets_it(target):
    with busy(oddly_named_nnhal()) as pid:
        daemon, text = status(), run(NNHAL, "status").stdout
    [client], [account] = daemon["clients"], daemon["accounts"]
    assert (client["pid"], client["program"]) == (pid, ODD_NAME)
    assert client["peer"] == account["name"] == f"user:{os.geteuid()}"
    assert 0 < client["pool_bytes"] <= account["quotas"]["memory"]["used"]
    assert client["command_line"].endswith(f"{ODD_NAME} bench {MODEL} --device=cpu --runs=10000000")
    assert client["own_bytes"] > client["pool_bytes"] and client["shared_bytes"] == 0
    [model] = client["models"]
    assert model["name"] == str(MODEL) and f"  {MODEL}\n" in text and model["own_bytes"] > 0
    assert (model["device"], model["priority"], model["failures"]) == ("cpu", "medium", 0)
    assert "[1, 28, 28, 1]" in model["signature"] and 0 < model["median_us"] <= model["p99_us"]
    assert str(pid) in text and r"\x1b[2J" in text and "\x1b" not in text

    wait_until(lambda: status()["accounts"][0]["quotas"]["memory"]["used"] == 0, "all is freed")
    wait_until(lambda: status()["devices"][0]["models"] == 0, "the model goes")
    cpu = status()["devices"][0]
    assert cpu["queue_depth"] == 0 and cpu["runs"] >= model["runs"]


@pytest.mark.parametrize("transport", ["burst", "grpc"])
def test_every_run_is_counted(target, transport):
    assert classify() == 0
    assert status()["devices"][0]["runs"] == 1
    run(NNHAL, "bench", MODEL, "--device=cpu", "--runs=500", "--transport", transport)
    # With 1 to 10 runs to warm up, and 2 to 26 that measure the time on the device.
    assert 504 <= status()["devices"][0]["runs"] <= 537


def test_a_socket_with_an_account_of_its_own_makes_no_operator(socket_path, monkeypatch):
    guests = f"unix:{socket_path.parent}/guests.sock"
    with nnhald(socket_path, "--listen", guests, "--quota", f"socket:{guests}", "leases=0"):
        monkeypatch.setenv("NNHAL_TARGET", f"unix:{socket_path}")
        with busy():
            monkeypatch.setenv("NNHAL_TARGET", guests)
            daemon = status()
    assert (daemon["shows_all"], daemon["clients"], daemon["devices"][0]["runs"]) == (False, [], 0)
    assert [account["name"] for account in daemon["accounts"]] == [f"socket:{guests}"]


@pytest.mark.usefixtures("target")
def test_a_container_sees_only_itself():
    container = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    container += ["--map-root-user"] * (os.geteuid() != 0)
    if run(*container, "true").returncode != 0:
        pytest.skip("this user cannot make namespaces")
    bench = [*container, NNHAL, "bench", MODEL, "--device=cpu", "--runs=10000000", "--json"]
    with busy(), subprocess.Popen(bench) as inside:
        try:
            wait_until(lambda: len(status()["clients"]) == 2, "the host sees both")
            [daemon] = json.loads(run(*container, NNHAL, "status", "--json").stdout)["daemons"]
        finally:
            inside.kill()
    assert not daemon["shows_all"]
    assert ["--json" in client["command_line"] for client in daemon["clients"]] == [True]


def test_it_finds_running_daemons_and_starts_none(socket_path, monkeypatch):
    if Path("/run/nnhal").exists():
        pytest.skip("this machine has a daemon of its own")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(socket_path.parent))
    done = run(NNHAL, "status")
    assert (done.returncode, done.stdout) == (1, "") and "no daemon is running" in done.stderr
    with nnhald(socket_path.parent / "nnhal/a.sock") as daemon:
        assert status()["address"].endswith("a.sock")
        daemon.kill()
    assert "nothing listens on that socket" in run(NNHAL, "status").stderr


def test_a_remote_client_sees_only_its_own(logging_daemon, monkeypatch):
    with logging_daemon("--listen=127.0.0.1:0", "--allow-plain-tcp") as log, busy():
        monkeypatch.setenv("NNHAL_TARGET", re.search(r"127.0.0.1:\d+", "".join(log()))[0])
        monkeypatch.setenv("NNHAL_ALLOW_PLAIN_TCP", "1")
        daemon = status()
    assert (daemon["clients"], daemon["accounts"][0]["name"]) == ([], "address:127.0.0.1")


def test_a_remote_daemon_learns_no_arguments(logging_daemon, monkeypatch):
    with logging_daemon("--listen=127.0.0.1:0", "--allow-plain-tcp", "--log-level=debug") as log:
        wait_until(lambda: "127.0.0.1" in "".join(log()), "it names the port")
        monkeypatch.setenv("NNHAL_TARGET", re.search(r"127.0.0.1:\d+", "".join(log()))[0])
        monkeypatch.setenv("NNHAL_ALLOW_PLAIN_TCP", "1")
        with busy():
            [client] = status()["clients"]
    assert (client["command_line"], client["models"][0]["name"]) == ("nnhal", str(MODEL))


def test_metrics(logging_daemon):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with logging_daemon("--metrics=127.0.0.1:0", "--quota", "default", "models=1") as log:
        wait_until(lambda: "metrics" in log()[-1], "it names the port")
        url = "http://" + re.search(r'metrics on "(.*)"', log()[-1])[1]
        with busy():
            assert classify() == 1
            text = opener.open(f"{url}/metrics").read().decode()
        with pytest.raises(urllib.error.HTTPError, match="404"):
            opener.open(f"{url}/")
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    values = {name: float(value) for name, value in samples}
    assert values['nnhal_models{device="cpu"}'] == 1 and values["nnhal_memory_bytes"] > 0
    assert 0 < values["nnhal_budget_used_memory_bytes"] < values["nnhal_budget_limit_memory_bytes"]
    assert values['nnhal_calls_total{call="PrepareModel",code="OK"}'] == 1
    assert values['nnhal_calls_total{call="PrepareModel",code="RESOURCE_EXHAUSTED"}'] == 1
    assert values['nnhal_prepare_duration_seconds_count{device="cpu"}'] == 1
    runs = 'nnhal_run_duration_seconds_bucket{device="cpu"'
    buckets = [value for name, value in values.items() if name.startswith(runs)]
    assert buckets == sorted(buckets) and buckets[0] < buckets[-1]
    assert buckets[-1] == values['nnhal_run_duration_seconds_count{device="cpu"}']
    labels = {"call", "code", "device", "le", "quantile", "version"}
    assert set(re.findall(r'(\w+)="', text)) <= labels and "user:" not in text


def test_it_opens_no_port_unless_asked(socket_path):
    with nnhald(socket_path) as daemon:
        files = ""
        for fd in Path(f"/proc/{daemon.pid}/fd").iterdir():
            with suppress(FileNotFoundError):  # The daemon may just have closed it.
                files += os.readlink(fd)
        tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    inodes = [line.split()[9] for table in tables for line in table.splitlines()[1:]]
    assert not [inode for inode in inodes if f"socket:[{inode}]" in files]


def test_a_metrics_address_that_cannot_work_stops_it(socket_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        in_use = f"127.0.0.1:{taken.getsockname()[1]}"
        for address, words in [("9464", "must be HOST:PORT"), (in_use, "is in use")]:
            done = run(NNHALD, f"--listen=unix:{socket_path}", "--metrics", address, timeout=60)
            assert done.returncode == 1 and words in done.stderr


def test_the_json_log(logging_daemon, monkeypatch):
    monkeypatch.setenv("TZ", "EAST-9")
    flags = ["--log-format=json", "--log-level=debug", "--quota", "default", "pools=0"]
    with logging_daemon(*flags) as log:
        assert classify(oddly_named_nnhal()) == 1
    lines = {line["message"]: line for line in map(json.loads, log())}
    assert lines["client arrived"]["program"] == ODD_NAME and PICTURE.name not in "".join(log())
    assert lines["client left"]["client"] == lines["client arrived"]["client"]
    assert lines["stopping"]["level"] == "info"
    age = datetime.now(UTC) - datetime.fromisoformat(lines["stopping"]["time"])
    assert timedelta(0) <= age < timedelta(minutes=10)


def test_a_refusal_by_quota_is_logged(logging_daemon):
    with logging_daemon("--quota", "default", "models=0") as log:
        assert classify() == 1
    _listening, refusal, _stopping = log()
    assert re.search(r'\[info\] call failed peer="user:\d+" pid=\d+ call="PrepareModel"', refusal)


def test_the_journal_gets_levels_and_no_time():
    command = 'JOURNAL_STREAM=$(stat -L -c %d:%i log) exec "$@" 2>>log'
    Path("log").touch()
    run("sh", "-c", command, "-", NNHALD, "--listen=nonsense", timeout=60)
    assert Path("log").read_text().startswith('<3>cannot listen on "nonsense"')
