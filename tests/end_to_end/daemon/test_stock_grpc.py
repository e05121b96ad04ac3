"""Drives the daemon with nothing of ours but the .proto files: grpcio, and plain sockets."""

import fcntl
import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from google.protobuf import descriptor_pool, text_format
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from programs import NNHAL, NNHALD, ROOT, nnhald, run, sanitizers, serving, wait_until
from stock_client import MODEL, Companion, Session, floats, generated, refusal

# while (x == x) x = -x. The driver follows no floats, so it cannot tell that this never ends.
ENDLESS_LOOP = """
  main {
    operands { type: TENSOR_FLOAT32 dimensions: [1] lifetime: SUBGRAPH_INPUT }
    operands { type: TENSOR_FLOAT32 dimensions: [1] lifetime: SUBGRAPH_OUTPUT }
    operands { type: SUBGRAPH lifetime: SUBGRAPH }
    operands { type: SUBGRAPH lifetime: SUBGRAPH location { offset: 1 } }
    operations { type: WHILE inputs: [2, 3, 0] outputs: [1] }
    inputs: [0]
    outputs: [1]
  }
  referenced {
    operands { type: TENSOR_FLOAT32 dimensions: [1] lifetime: SUBGRAPH_INPUT }
    operands { type: TENSOR_BOOL8 dimensions: [1] lifetime: SUBGRAPH_OUTPUT }
    operations { type: EQUAL inputs: [0, 0] outputs: [1] }
    inputs: [0]
    outputs: [1]
  }
  referenced {
    operands { type: TENSOR_FLOAT32 dimensions: [1] lifetime: SUBGRAPH_INPUT }
    operands { type: TENSOR_FLOAT32 dimensions: [1] lifetime: SUBGRAPH_OUTPUT }
    operations { type: NEG inputs: [0] outputs: [1] }
    inputs: [0]
    outputs: [1]
  }
"""


@pytest.fixture
def v1():
    return generated()


@pytest.fixture
def session(v1, target):
    with grpc.insecure_channel(target) as channel:
        yield Session(v1, channel)


def test_prepare_and_execute(session):
    devices = session.stub.GetCapabilities(session.v1.GetCapabilitiesRequest()).devices
    assert [device.name for device in devices if device.name != "vulkan"] == ["cpu", "reference"]
    (output,) = session.execute(session.prepare()).outputs
    assert (list(output.dimensions), output.data) == ([2], floats(11, 22))


def test_a_wrong_lifetime_is_refused(session):
    error = refusal(lambda: session.prepare(MODEL.replace("SUBGRAPH_INPUT", "TEMPORARY_VARIABLE")))
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "operand 0" in error.details() and "TEMPORARY_VARIABLE" in error.details()
    assert dict(error.trailing_metadata())["nnhal-error-status"] == "4"
    assert session.execute(session.prepare()).outputs[0].data == floats(11, 22)


def test_a_request_outside_its_pool_is_refused(session):
    model = session.prepare()
    error = refusal(lambda: session.execute(model, output_offset=12))
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert error.details() == "output 0: bytes 12 to 20 lie outside pool 0 of 16 bytes"
    assert session.execute(model).outputs[0].data == floats(11, 22)


def test_a_released_model_is_gone(session):
    model = session.prepare()
    session.call("Release", handle=model)
    assert f"no model with handle {model}" in refusal(lambda: session.execute(model)).details()


def test_bytes_that_are_no_message_are_refused(session):
    call = session.channel.unary_unary("/nnhal.v1.DeviceService/PrepareModel")
    assert refusal(lambda: call(b"\xff" * 100, timeout=60)).code() != grpc.StatusCode.UNAVAILABLE
    assert session.prepare() > 0


def delimited(field: int, payload: bytes) -> bytes:
    """A field of a message, written by hand since a real one would take gigabytes."""
    length, size = bytearray(), len(payload)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([field << 3 | 2, *length, size]) + payload


def past_each_limit(v1):
    """Words of the refusal, and the Model message that earns it."""

    def model(change):
        message = text_format.Parse(MODEL, v1.Model())
        change(message)
        return message.SerializeToString()

    def resized(*shape):
        return model(lambda m: m.main.operands[0].dimensions.__setitem__(slice(None), shape))

    arguments = delimited(2, delimited(2, bytes(16_000_001)))
    return [
        ("so many parts", delimited(1, delimited(1, b"") * 30_000_000)),
        ("4000000", delimited(1, delimited(1, b"") * 4_000_001)),
        ("1000000", delimited(1, delimited(2, b"") * 1_000_001)),
        ("16000000", delimited(1, arguments)),
        ("10000", model(lambda m: None) + delimited(2, b"") * 10_001),
        ("4096", model(lambda m: None) + delimited(4, b"\x18\x01") * 4096),
        ("32767", model(lambda m: None) + delimited(6, b"") * 32_768),
        ("16", resized(*[1] * 17)),
        ("4 GiB", resized(65_536, 65_536)),
        ("64 MiB", model(lambda m: m.pools.add(zeros=1 << 30))),
        ("larger than max", bytes(65 << 20)),
    ]


def test_input_past_each_limit_is_refused_under_a_cap_on_memory(v1, socket_path):
    capped = ["prlimit", f"--data={2 << 30}", NNHALD]
    if sanitizers():  # Shadow memory would count, so the quota that follows from the cap stands in.
        capped = [NNHALD, "--quota", "default", "memory=1G"]
    with (
        serving(socket_path, *capped, f"--listen=unix:{socket_path}"),
        grpc.insecure_channel(f"unix:{socket_path}") as channel,
        grpc.insecure_channel(f"unix:{socket_path}", [("bystander", 1)]) as other_channel,
        ThreadPoolExecutor(1) as pool,
    ):
        session, bystander = Session(v1, channel), Session(v1, other_channel)
        model = bystander.prepare()
        prepare = channel.unary_unary("/nnhal.v1.DeviceService/PrepareModel")
        start = v1.PrepareModelRequest(lease=session.lease, device="cpu").SerializeToString()
        for words, message in past_each_limit(v1):
            request = start + delimited(3, message)
            began = time.monotonic()
            outcome = pool.submit(refusal, lambda request=request: prepare(request, timeout=60))
            while not outcome.done():
                assert bystander.execute(model).outputs[0].data == floats(11, 22)
            print(f"{time.monotonic() - began:.2f} s: {outcome.result().details()}")
            assert words in outcome.result().details()
        too_much = refusal(lambda: session.call("CreatePool", size=3 << 29))
        assert "is 1 GiB, with" in too_much.details()


def test_health_and_reflection(session):
    health = health_pb2_grpc.HealthStub(session.channel)
    for service in ("", "nnhal.v1.DeviceService"):
        answer = health.Check(health_pb2.HealthCheckRequest(service=service))
        assert answer.status == health_pb2.HealthCheckResponse.SERVING
    assert next(health.Watch(health_pb2.HealthCheckRequest())).status == answer.status
    unknown = health_pb2.HealthCheckRequest(service="absent")
    assert refusal(lambda: health.Check(unknown)).code() == grpc.StatusCode.NOT_FOUND
    question = reflection_pb2.ServerReflectionRequest(list_services="")
    reflection = reflection_pb2_grpc.ServerReflectionStub(session.channel)
    (answer,) = reflection.ServerReflectionInfo(iter([question]))
    assert "nnhal.v1.DeviceService" in [each.name for each in answer.list_services_response.service]


def test_reflection_describes_each_service_with_all_that_it_imports(session):
    database = ProtoReflectionDescriptorDatabase(session.channel)
    pool = descriptor_pool.DescriptorPool(database)
    assert all(pool.FindServiceByName(name).methods for name in database.get_services())
    assert "operands" in pool.FindMessageTypeByName("nnhal.v1.Subgraph").fields_by_name
    with pytest.raises(KeyError):
        pool.FindServiceByName("no.Such")


def test_an_idle_lease_ends(v1, socket_path):
    with (
        nnhald(socket_path, "--lease-idle-seconds=1"),
        grpc.insecure_channel(f"unix:{socket_path}") as channel,
    ):
        session = Session(v1, channel)
        companion = Companion(v1, socket_path)
        held = Session(v1, channel)
        companion.ask(hold_lease=held.lease)
        model = session.prepare()
        time.sleep(3)  # Any call would keep the lease alive, so there is nothing to poll.
        assert refusal(lambda: session.execute(model)).code() == grpc.StatusCode.NOT_FOUND
        assert held.prepare() > 0


def test_shared_memory_is_handed_over_and_the_lease_ends_with_the_companion(session, socket_path):
    companion = Companion(session.v1, socket_path)
    assert companion.ask(hold_lease=session.lease).error_status == 0
    fd = os.memfd_create("pool", os.MFD_ALLOW_SEALING)
    os.write(fd, floats(3, 4, 0, 0))
    pool = {"size": 16, "protection": mmap.PROT_READ | mmap.PROT_WRITE}
    assert "F_SEAL_SHRINK" in companion.ask(fd, add_pool=pool).error_message

    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    handle = companion.ask(fd, add_pool=pool).handle
    model = session.prepare()
    assert session.execute(model, {"handle": handle}).outputs[0].data == b""
    assert os.pread(fd, 8, 8) == floats(13, 24)

    companion.socket.close()

    def has_ended():
        return refusal(lambda: session.call("Release", handle=0)).code().name == "NOT_FOUND"

    wait_until(has_ended, "the lease ends")


def test_a_pool_streams_in_and_out_in_parts(session):
    size = 5 << 20
    pool = session.call("CreatePool", size=size).pool
    where = {"lease": session.lease, "pool": pool}
    parts = [session.v1.WritePoolRequest(offset=4 * i, data=floats(i + 1), **where) for i in (0, 1)]
    session.stub.WritePool(iter(parts))
    session.execute(session.prepare(), {"handle": pool}, output_offset=size - 8)
    contents = b"".join(part.data for part in session.call("ReadPool", pool=pool, length=size))
    assert contents == floats(1, 2) + bytes(size - 16) + floats(11, 22)

    past_the_end = session.v1.WritePoolRequest(offset=size - 1, data=b"ab", **where)
    assert "outside" in refusal(lambda: session.stub.WritePool(iter([past_the_end]))).details()
    reading = session.call("ReadPool", pool=pool, offset=1, length=size)
    assert "outside" in refusal(lambda: list(reading)).details()


def test_a_run_ends_when_its_caller_goes_away(v1, socket_path):
    with (
        nnhald(socket_path, "--quota", "default", "queued-work=1"),
        grpc.insecure_channel(f"unix:{socket_path}") as channel,
    ):
        session = Session(v1, channel)
        quick = session.prepare()
        request = {
            "inputs": [{"location": {"length": 4}}],
            "outputs": [{"location": {"offset": 4, "length": 4}}],
            "pools": [{"data": floats(1, 0)}],
        }
        endless = v1.ExecuteRequest(
            lease=session.lease,
            model=session.prepare(ENDLESS_LOOP),
            request=request,
            loop_timeout_ns=15 * 10**9,
        )

        def has_room():
            # With the quota taken, not even a missing model is looked at.
            return refusal(lambda: session.execute(0)).code().name != "RESOURCE_EXHAUSTED"

        started = time.monotonic()
        call = session.stub.Execute.future(endless)
        time.sleep(0.5)
        assert not has_room() and call.cancel()
        wait_until(has_room, "the run has ended")
        assert time.monotonic() - started < 15, "it ran until its loop timed out"
        assert session.execute(quick).outputs[0].data == floats(11, 22)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_another_user_is_shut_out_by_default_and_never_gets_a_lease_of_ones_own(v1, socket_path):
    def as_nobody(action):
        os.seteuid(65534)
        try:
            return action()
        finally:
            os.seteuid(0)

    socket_path.parent.chmod(0o755)
    with nnhald(socket_path), pytest.raises(PermissionError):
        as_nobody(lambda: Companion(v1, socket_path))
    with (
        nnhald(socket_path, "--socket-mode=0666"),
        grpc.insecure_channel(f"unix:{socket_path}") as channel,
    ):
        session = Session(v1, channel)
        stranger = as_nobody(lambda: Companion(v1, socket_path))
        assert "no such lease" in stranger.ask(hold_lease=session.lease).error_message
        assert session.prepare() > 0


@contextmanager
def daemon_of_another_release(v1, **facts):
    """It knows only how to describe itself and to hold a lease."""

    class Service(v1.DeviceServiceServicer):
        def GetCapabilities(self, _request, _context):
            return v1.GetCapabilitiesResponse(devices=[{"name": "cpu", "type": 99}], **facts)

        def OpenLease(self, _request, _context):
            return v1.OpenLeaseResponse(lease="1")

        def HoldLease(self, requests, _context):
            for _ in requests:
                yield v1.HoldLeaseResponse()

    server = grpc.server(ThreadPoolExecutor(4))
    v1.add_DeviceServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0)


@pytest.mark.parametrize(
    ("oldest", "newest", "words"),
    [
        (2, 3, "it speaks protocol versions 2 to 3, and this client 1 to 1"),
        (1, 3, "its daemon is too old for a model with CONV_2D"),
    ],
)
def test_a_client_uses_only_what_both_ends_know(v1, monkeypatch, oldest, newest, words):
    facts = {"oldest_protocol_version": oldest, "protocol_version": newest}
    with daemon_of_another_release(
        v1, features=["teleport"], operation_type_count=3, **facts
    ) as at:
        monkeypatch.setenv("NNHAL_TARGET", at)
        monkeypatch.setenv("NNHAL_ALLOW_PLAIN_TCP", "1")
        done = run(NNHAL, "bench", ROOT / "client/sample/digits.tflite")
    assert done.returncode == 1 and words in done.stderr, done.stderr
