"""A client that was generated from the release's .proto files gets the replies that it got then."""

import json
from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

CALLS = Path(__file__).with_name("calls")
PROTOCOL = descriptor_pool.DescriptorPool()
for file in descriptor_pb2.FileDescriptorSet.FromString((CALLS / "v1.binpb").read_bytes()).file:
    PROTOCOL.Add(file)


def send(channel: grpc.Channel, name: str, request: dict) -> dict:
    """What came of a call: its `reply`, or its `error`. A stream carries one message each way."""
    method = PROTOCOL.FindMethodByName(f"nnhal.v1.{name.replace('/', '.')}")
    request_type = message_factory.GetMessageClass(method.input_type)
    reply_type = message_factory.GetMessageClass(method.output_type)
    call = channel.stream_stream(
        f"/nnhal.v1.{name}", request_type.SerializeToString, reply_type.FromString
    )
    try:
        [reply] = call(iter([json_format.ParseDict(request, request_type())]), timeout=60)
    except grpc.RpcError as error:
        status = dict(error.trailing_metadata()).get("nnhal-error-status")
        return {"error": {"code": error.code().name, "status": status}}
    return {"reply": json_format.MessageToDict(reply, always_print_fields_with_no_presence=True)}


def filled_in(request: dict, handles: dict[str, str]) -> dict:
    text = json.dumps(request)
    for name, value in handles.items():
        text = text.replace(json.dumps(name), json.dumps(value))
    return json.loads(text)


def compare(got, recorded, handles: dict[str, str], where: str) -> None:
    """A recorded "$name" is whatever the daemon issued, and later calls pass that back."""
    if isinstance(recorded, str) and recorded.startswith("$"):
        handles[recorded] = got
    elif isinstance(recorded, dict):
        for key, value in recorded.items():
            assert key in got, f"{where} has no {key}: {got}"
            compare(got[key], value, handles, f"{where}.{key}")
    elif where.endswith(".features"):
        assert set(got) >= set(recorded), where
    elif where.endswith(".devices"):
        for entry in recorded:  # There may be more now.
            assert any(entry.items() <= each.items() for each in got), f"{where} lacks {entry}"
    elif where.endswith((".protocolVersion", ".operationTypeCount")):
        assert got >= recorded, where
    elif isinstance(recorded, list):
        assert len(got) == len(recorded), where
        for index, pair in enumerate(zip(got, recorded, strict=True)):
            compare(*pair, handles, f"{where}[{index}]")
    else:
        assert got == recorded, where


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("path", sorted(CALLS.glob("*.json")), ids=lambda path: path.stem)
def test_replies(path, device, target):
    handles = {"$device": device}
    with grpc.insecure_channel(target) as channel:
        for index, call in enumerate(json.loads(path.read_text())):
            got = send(channel, call["method"], filled_in(call["request"], handles))
            recorded = {key: call[key] for key in ("reply", "error") if key in call}
            compare(got, recorded, handles, f"call {index} ({call['method']})")
