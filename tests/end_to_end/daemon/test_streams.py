"""A stream keeps a thread of the daemon's, so those of every service count against the quota."""

import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from programs import nnhald, wait_until

QUOTA = 16


def reflect(channel: grpc.Channel, ended: threading.Event) -> Any:
    def questions() -> Iterator[Any]:
        yield reflection_pb2.ServerReflectionRequest(list_services="")
        ended.wait()

    return reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(questions())


def watch(channel: grpc.Channel, _: threading.Event) -> Any:
    return health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())


def is_served(stream: Any) -> bool:
    try:
        next(stream)
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED, error
        return False
    return True


@pytest.mark.parametrize("start", [reflect, watch])
def test_streams_stay_within_the_thread_quota(socket_path: Path, start: Callable[..., Any]):
    ended = threading.Event()
    with (
        nnhald(socket_path, "--backend=cpu", "--quota", "default", f"threads={QUOTA}") as daemon,
        grpc.insecure_channel(f"unix:{socket_path}") as channel,
    ):

        def threads() -> int:
            return len(list(Path(f"/proc/{daemon.pid}/task").iterdir()))

        check = health_pb2_grpc.HealthStub(channel).Check
        check(health_pb2.HealthCheckRequest())
        before = threads()
        try:
            streams = [start(channel, ended) for _ in range(200)]
            assert sum(map(is_served, streams)) == QUOTA
            wait_until(lambda: threads() <= before + 2 * QUOTA, "the refused have no threads")
            check(health_pb2.HealthCheckRequest())  # Plain calls still get through.
            for stream in streams:
                stream.cancel()
            wait_until(lambda: is_served(start(channel, ended)), "there is room again")
        finally:
            ended.set()
