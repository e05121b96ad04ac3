"""A client that has the daemon allocate in each way that there is, until it is refused."""

import fcntl
import itertools
import mmap
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import grpc
from stock_client import Companion, RawConnection, Session, floats, generated

MIB = 1 << 20
MARKS = 8192
SERVICE = "/nnhal.v1.DeviceService/"


def tensor(lifetime: str, *shape: int, **more: Any) -> dict[str, Any]:
    return {"type": "TENSOR_FLOAT32", "dimensions": shape, "lifetime": lifetime, **more}


def chain(length: int, size: int = 0) -> dict[str, Any]:
    """A model that takes the sine of its input `length` times."""
    lifetimes = ["SUBGRAPH_INPUT", *["TEMPORARY_VARIABLE"] * (length - 1), "SUBGRAPH_OUTPUT"]
    operations = [{"type": "SIN", "inputs": [i], "outputs": [i + 1]} for i in range(length)]
    operands = [tensor(lifetime, size) for lifetime in lifetimes]
    ends = {"inputs": [0], "outputs": [length]}
    return {"main": {"operands": operands, "operations": operations, **ends}}


def addition(second: dict[str, Any], pools: list[dict[str, Any]]) -> dict[str, Any]:
    """A model that adds a column to the row `second`."""
    activation = {"type": "INT32", "lifetime": "CONSTANT_COPY", "location": {"length": 4}}
    operands = [tensor("SUBGRAPH_INPUT", 0, 1), second, activation, tensor("SUBGRAPH_OUTPUT", 0, 0)]
    operations = [{"type": "ADD", "inputs": [0, 1, 2], "outputs": [3]}]
    main = {"operands": operands, "operations": operations, "inputs": [0], "outputs": [3]}
    return {"main": main, "operand_values": bytes(4), "pools": pools}


def tiling() -> dict[str, Any]:
    """A model that repeats 4 KiB as often as the place of its input's peak says."""
    operands = [
        tensor("SUBGRAPH_INPUT", 1, MARKS),
        {"type": "INT32", "lifetime": "CONSTANT_COPY", "location": {"length": 4}},
        {"type": "TENSOR_INT32", "dimensions": [1]},
        tensor("CONSTANT_POOL", 1024, location={"length": 4096}),
        tensor("SUBGRAPH_OUTPUT", 0),
    ]
    operations = [
        {"type": "ARGMAX", "inputs": [0, 1], "outputs": [2]},
        {"type": "TILE", "inputs": [3, 2], "outputs": [4]},
    ]
    main = {"operands": operands, "operations": operations, "inputs": [0], "outputs": [4]}
    return {"main": main, "operand_values": b"\1\0\0\0", "pools": [{"data": bytes(4096)}]}


class Refused(Exception):
    pass


def succeeds(take: Callable[..., object], *arguments: int) -> bool:
    try:
        take(*arguments)
    except Refused:
        return False
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED, error
        return False
    return True


def require(is_granted: object) -> None:
    if not is_granted:
        raise Refused


class GreedyClient(ExitStack):
    """Each method in WAYS takes `size` bytes or thereabouts, and keeps them."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.v1 = generated()
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
        self.session = Session(
            self.v1, self.enter_context(grpc.insecure_channel(f"unix:{path}", options))
        )
        self.call = self.session.call
        self.companion = Companion(self.v1, path)
        self.callback(self.companion.socket.close)
        self.companion.ask(hold_lease=self.session.lease)
        self.raw = self.enter_context(closing(RawConnection(path)))
        assert self.raw.greet()
        self.sine = self.prepare(chain(1))
        self.source = self.call("CreatePool", size=MIB).pool
        self.never, signal = os.pipe()
        for end in (self.never, signal):
            self.callback(os.close, end)
        self.files: list[int] = []
        self.lengths = itertools.count(1)

    def take_all(self, way: str, size: int) -> int:
        """Takes ever smaller parts, until the smallest is refused. Returns how many it got."""
        count, least = 0, size // 16
        while size >= least:
            if succeeds(getattr(self, way), size):
                count += 1
            else:
                size //= 4
        return count

    def bytes_in_files(self) -> int:
        return sum(512 * os.fstat(file).st_blocks for file in self.files)

    def prepare(self, model: dict[str, Any], **more: Any) -> int:
        return int(self.call("PrepareModel", device="cpu", model=model, **more).model)

    def run_in(self, pool: dict[str, Any], size: int, model: int = 0) -> dict[str, Any]:
        """A run that reads the first half of a pool, and writes the second."""
        half, shape = size // 2, [size // 8]
        request = {
            "inputs": [{"location": {"length": half}, "dimensions": shape}],
            "outputs": [{"location": {"offset": half, "length": half}, "dimensions": shape}],
            "pools": [pool],
        }
        return {"model": model or self.sine, "request": request}

    def hand_over(self, file: int, **step: Any) -> int:
        reply = self.companion.ask(file, **step)
        assert reply.error_status in (0, 7, 8), reply
        require(reply.error_status == 0)
        return int(reply.handle)

    def new_file(self, size: int) -> int:
        file = os.memfd_create("greed", os.MFD_ALLOW_SEALING)
        self.callback(os.close, file)
        self.files.append(file)
        os.ftruncate(file, size)
        return file

    def pools(self, size: int) -> None:
        pool = self.call("CreatePool", size=size).pool
        self.call("Execute", **self.run_in({"handle": pool}, size))

    def holes(self, size: int) -> None:
        file = self.new_file(size)
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        whole = {"size": size, "protection": mmap.PROT_READ | mmap.PROT_WRITE}
        pool = self.hand_over(file, add_pool=whole)
        self.call("Execute", **self.run_in({"handle": pool}, size))
        self.call("Release", handle=pool)

    def buffers(self, size: int) -> None:
        model, roles = self.prepare(chain(1, size // 4)), [{"probability": 1}]
        ends = {"input_roles": roles, "output_roles": roles}
        buffer = self.call("AllocateBuffer", device="cpu", models=[model], is_state=True, **ends)
        self.call("CopyToBuffer", buffer=buffer.buffer, zeros=True, dimensions=[size // 4])

    def with_weights(self, size: int) -> dict[str, Any]:
        row = tensor("CONSTANT_POOL", 1, size // 4, location={"length": size})
        return addition(row, [{"data": os.urandom(64) * (size // 64)}])

    def weights(self, size: int) -> None:
        self.prepare(self.with_weights(size))

    def cache_files(self, size: int) -> None:
        files = [self.new_file(0), self.new_file(0)]
        handles = [self.hand_over(file, add_file={}) for file in files]
        cache = {"model": handles[:1], "data": handles[1:], "token": bytes(32)}
        for handle in (self.prepare(self.with_weights(size), cache=cache), *handles):
            self.call("Release", handle=handle)
        require(os.fstat(files[1]).st_size > 0)

    def spills(self, size: int) -> None:
        marks = bytearray(MARKS * 4)
        marks[size // 1024 : size // 1024 + 4] = floats(1)
        request = {
            "inputs": [{"location": {"length": len(marks)}}],
            "outputs": [{"location": {"pool_index": 1, "length": 4}}],
            "pools": [{"data": bytes(marks)}, {"handle": self.source}],
        }
        assert self.call(
            "Execute", model=self.prepare(tiling()), request=request, spill_outputs=True
        ).spill

    def operations(self, size: int) -> None:
        model = self.prepare(chain(size // 4096))
        for _ in range(2):
            self.call("Execute", **self.run_in({"zeros": 4096}, 8 * next(self.lengths), model))

    def half_sent_requests(self, size: int) -> None:
        require(self.raw.begin(SERVICE + "PrepareModel", size))
        self.raw.write(bytes(size - 1))

    def unread_replies(self, size: int) -> None:
        run = self.v1.ExecuteRequest(lease=self.session.lease, **self.run_in({"zeros": size}, size))
        require(self.raw.is_answered(SERVICE + "Execute", run.SerializeToString()))

    def streams(self, _: int) -> None:
        require(self.raw.is_answered("/grpc.health.v1.Health/Watch", b"\x0a\x00"))

    def connections(self, _: int) -> None:
        require(self.enter_context(closing(RawConnection(self.path))).greet())

    def bursts(self, _: int) -> None:
        ring = self.call("CreatePool", size=8192).pool
        self.call("CreateBurst", model=self.sine, ring=ring)

    def fenced_runs(self, _: int) -> None:
        fence = self.hand_over(self.never, add_fence={})
        run = {"lease": self.session.lease, **self.run_in({"handle": self.source}, 8)}
        self.session.stub.ExecuteFenced(self.v1.ExecuteFencedRequest(run=run, wait_for=[fence]))


WAYS = (
    *("pools", "holes", "buffers", "weights", "cache_files", "spills", "operations"),
    *("half_sent_requests", "unread_replies", "streams", "connections", "bursts", "fenced_runs"),
)
