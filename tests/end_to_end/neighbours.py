"""Imports and uses the named libraries in the given order, and then uses them all once more.

Each of them holds its own gRPC, Protobuf or Abseil.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from known_answers import SAMPLE, sample_picture
from python_package import PACKAGE_FOLDER

KEPT = []  # So that each library stays in use while the next is.


def use_nnhal():
    import nnhal

    KEPT.append(nnhal.load(SAMPLE))
    assert [KEPT[-1](sample_picture()).argmax() for _ in range(3)] == [7] * 3


def classify_with(interpreter_type, load_delegate):
    delegates = [load_delegate(f"{PACKAGE_FOLDER}/nnhal/lib/libnnhal_delegate.so")]
    interpreter = interpreter_type(str(SAMPLE), experimental_delegates=delegates)
    KEPT.append(interpreter)
    assert [node["op_name"] for node in interpreter._get_ops_details()].count("DELEGATE") == 1
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample_picture())
    for _ in range(3):
        interpreter.invoke()
    assert interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).argmax() == 7


def use_delegate():
    from ai_edge_litert.interpreter import Interpreter, load_delegate

    classify_with(Interpreter, load_delegate)


def use_grpc():
    import grpc
    from google.protobuf.wrappers_pb2 import StringValue

    echo = grpc.unary_unary_rpc_method_handler(lambda request, _: request)
    handler = grpc.method_handlers_generic_handler("test.Echo", {"Echo": echo})
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    with tempfile.TemporaryDirectory() as folder:
        address = f"unix:{folder}/echo.sock"
        server.add_insecure_port(address)
        server.start()
        with grpc.insecure_channel(address) as channel:
            call = channel.unary_unary(
                "/test.Echo/Echo", StringValue.SerializeToString, StringValue.FromString
            )
            assert call(StringValue(value="hello"), timeout=60).value == "hello"
        server.stop(None).wait()


def use_tensorflow():
    import tensorflow as tf

    square = tf.function(lambda matrix: matrix @ matrix)
    assert square(tf.ones((2, 2))).numpy().tolist() == [[2, 2], [2, 2]]


def use_tensorflow_delegate():
    import tensorflow as tf

    classify_with(tf.lite.Interpreter, tf.lite.experimental.load_delegate)


if __name__ == "__main__":
    for name in 2 * sys.argv[1:]:
        globals()[f"use_{name}"]()
    print(f"passed with NumPy {np.__version__}: {', '.join(sys.argv[1:])}")
