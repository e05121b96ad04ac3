"""Clients with nothing of ours but the .proto files: grpcio, and plain sockets."""

import functools
import importlib
import socket
import struct
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import grpc
import pytest
from google.protobuf import text_format
from grpc_tools import protoc
from programs import ROOT

# output = input + [10, 20]
MODEL = r"""
  main {
    operands { type: TENSOR_FLOAT32 dimensions: [2] lifetime: SUBGRAPH_INPUT }
    operands { type: TENSOR_FLOAT32 dimensions: [2] lifetime: CONSTANT_POOL location { length: 8 } }
    operands { type: INT32 lifetime: CONSTANT_COPY location { length: 4 } }
    operands { type: TENSOR_FLOAT32 dimensions: [2] lifetime: SUBGRAPH_OUTPUT }
    operations { type: ADD inputs: [0, 1, 2] outputs: [3] }
    inputs: [0]
    outputs: [3]
  }
  operand_values: "\000\000\000\000"
  pools { data: "\000\000\040\101\000\000\240\101" }
"""


def floats(*values: float) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


@functools.cache
def generated() -> Any:
    """Everything that protoc generates from the .proto files."""
    with tempfile.TemporaryDirectory() as out:
        files = sorted((ROOT / "proto/nnhal/v1").glob("*.proto"))
        flags = [f"-I{ROOT / 'proto'}", f"--python_out={out}", f"--grpc_python_out={out}"]
        assert protoc.main(["protoc", *flags, *map(str, files)]) == 0
        sys.path.insert(0, out)
        # Other tests may have imported the Python package before this folder could be found.
        package = importlib.import_module("nnhal")
        package.__path__ = [*package.__path__, f"{out}/nnhal"]
        names: dict[str, Any] = {}
        for module in sorted(Path(out).glob("nnhal/v1/*.py")):
            names |= vars(importlib.import_module(f"nnhal.v1.{module.stem}"))
    return SimpleNamespace(**names)


def refusal(action) -> grpc.Call:
    with pytest.raises(grpc.RpcError) as caught:
        action()
    return caught.value


class Session:
    def __init__(self, v1, channel):
        self.v1 = v1
        self.channel = channel
        self.stub = v1.DeviceServiceStub(channel)
        self.lease = self.stub.OpenLease(v1.OpenLeaseRequest()).lease

    def call(self, method, **fields):
        request = getattr(self.v1, f"{method}Request")(lease=self.lease, **fields)
        return getattr(self.stub, method)(request, timeout=60)

    def prepare(self, text=MODEL):
        model = text_format.Parse(text, self.v1.Model())
        return self.call("PrepareModel", device="cpu", model=model).model

    def execute(self, model, pool=None, output_offset=8):
        request = self.v1.Request(
            inputs=[{"location": {"length": 8}}],
            outputs=[{"location": {"offset": output_offset, "length": 8}}],
            pools=[pool or {"data": floats(1, 2, 0, 0)}],
        )
        return self.call("Execute", model=model, request=request)


class Companion:
    def __init__(self, v1, path):
        self.v1 = v1
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.sendall(b"NNHALFD1")

    def ask(self, *descriptors, **step):
        body = self.v1.HandoverRequest(**step).SerializeToString()
        socket.send_fds(self.socket, [struct.pack("<I", len(body)) + body], descriptors)
        (length,) = struct.unpack("<I", self.socket.recv(4, socket.MSG_WAITALL))
        reply = self.socket.recv(length, socket.MSG_WAITALL) if length else b""
        return self.v1.HandoverReply.FromString(reply)


class RawConnection:
    """Speaks HTTP/2 by hand, and so can stop anywhere. It never makes room for a reply."""

    DATA, HEADERS, SETTINGS, PING = 0, 1, 4, 6

    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(60)
        self.stream = -1
        self.ended: set[int] = set()

    def close(self) -> None:
        self.socket.close()

    def greet(self) -> bool:
        """Returns whether the daemon takes the connection."""
        try:
            self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            self.send(self.SETTINGS, 0, 0, struct.pack(">HI", 4, 0))  # Each stream's window.
            self.catch_up()
        except ConnectionError:
            return False
        return True

    def send(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        header = struct.pack(">IBI", len(payload) << 8 | kind, flags, stream)
        self.socket.sendall(header + payload)

    def begin(self, path: str, length: int) -> bool:
        """Starts a call and its request. Returns whether the daemon lets it go on."""
        fields = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "x"}
        fields |= {"content-type": "application/grpc", "te": "trailers"}
        block = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in fields.items())
        self.stream += 2
        self.send(self.HEADERS, 4, self.stream, block.encode())
        self.send(self.DATA, 0, self.stream, struct.pack(">BI", 0, length))
        self.catch_up()
        return self.stream not in self.ended

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), 16_384):
            self.send(self.DATA, 0, self.stream, data[start : start + 16_384])

    def is_answered(self, path: str, request: bytes) -> bool:
        """Makes a call. Returns whether a reply is now waiting, rather than an error."""
        if self.begin(path, len(request)):
            self.write(request)
            self.read_until(self.HEADERS, self.stream)
        return self.stream not in self.ended

    def catch_up(self) -> None:
        self.send(self.PING, 0, 0, bytes(8))
        self.read_until(self.PING, 0)

    def read_until(self, wanted_kind: int, wanted_stream: int) -> None:
        while True:
            start, flags, stream = struct.unpack(">IBI", self.read(9))
            self.read(start >> 8)
            if start & 255 == self.HEADERS and flags & 1:
                self.ended.add(stream)
            if (start & 255, stream) == (wanted_kind, wanted_stream):
                return

    def read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            part = self.socket.recv(count - len(data))
            if not part:
                raise ConnectionResetError
            data += part
        return data
