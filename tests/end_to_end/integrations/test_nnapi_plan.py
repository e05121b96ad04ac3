"""The C API splits a model over daemons, and falls back unless the devices were named."""

import ctypes as c
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from os import kill
from signal import SIGKILL

from programs import BUILD, serving

ADD, MUL, INT32, TENSOR_FLOAT32 = 0, 18, 1, 3
BAD_DATA, DEAD_OBJECT = 4, 14


class OperandType(c.Structure):
    _fields_ = (
        ("type", c.c_int32),
        ("rank", c.c_uint32),
        ("dimensions", c.POINTER(c.c_uint32)),
        ("scale", c.c_float),
        ("zero_point", c.c_int32),
    )


def indexes(*values):
    return len(values), (c.c_uint32 * len(values))(*values)


def results_around_a_kill(accelerator_pid):
    """Computes (x + x) * x. It runs in a process of its own, since the library connects once."""
    library = c.CDLL(str(BUILD / "lib/libneuralnetworks.so"))
    size = c.c_size_t(4)

    def call(name, *arguments):
        return getattr(library, f"ANeuralNetworks{name}")(*arguments)

    def create(name, *arguments):
        made = c.c_void_p()
        assert call(name, *arguments, c.byref(made)) == 0
        return made

    model = create("Model_create")
    for code in (TENSOR_FLOAT32, TENSOR_FLOAT32, TENSOR_FLOAT32, INT32):
        shape = indexes(1) if code == TENSOR_FLOAT32 else (0, None)
        assert call("Model_addOperand", model, c.byref(OperandType(code, *shape))) == 0
    assert call("Model_setOperandValue", model, 3, c.byref(c.c_int32(0)), size) == 0
    assert call("Model_addOperation", model, ADD, *indexes(0, 0, 3), *indexes(1)) == 0
    assert call("Model_addOperation", model, MUL, *indexes(1, 0, 3), *indexes(2)) == 0
    assert call("Model_identifyInputsAndOutputs", model, *indexes(0), *indexes(2)) == 0
    assert call("Model_finish", model) == 0

    def compile_for(*numbers):
        devices = (c.c_void_p * len(numbers))(*(create("_getDevice", each) for each in numbers))
        made = (
            create("Compilation_createForDevices", model, devices, len(numbers))
            if numbers
            else create("Compilation_create", model)
        )
        return made, call("Compilation_finish", made)

    def compute(compilation):
        execution, x, y = create("Execution_create", compilation), c.c_float(3), c.c_float()
        assert call("Execution_setInput", execution, 0, None, c.byref(x), size) == 0
        assert call("Execution_setOutput", execution, 0, None, c.byref(y), size) == 0
        return call("Execution_compute", execution) or y.value

    npu, cpu = 0, 1
    (default, _), (named, _), (_, npu_alone) = (
        compile_for(),
        compile_for(npu, cpu),
        compile_for(npu),
    )
    before = [compute(default), compute(named)]
    kill(accelerator_pid, SIGKILL)
    return npu_alone, before, [compute(default), compute(named)]


def test_a_split_compilation_outlives_its_accelerator(target, socket_path, monkeypatch, capfd):
    path = socket_path.with_name("npu.sock")
    monkeypatch.setenv("NNHAL_TARGET", f"unix:{path},{target}")
    with (
        serving(
            path, BUILD / "tests/limited_daemon", f"unix:{path}", "npu", "unstated", "ADD"
        ) as npu,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        results = pool.submit(results_around_a_kill, npu.pid).result()
    assert results == (BAD_DATA, [18, 18], [18, DEAD_OBJECT])
    assert "nnhal: warning: step 0 on npu failed, so it runs on cpu" in capfd.readouterr().err
