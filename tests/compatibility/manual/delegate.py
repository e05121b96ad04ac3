"""The example of the page on the delegate. It prints its last node, and the class of digit.png."""

import nnhal
import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate
from PIL import Image

delegate = load_delegate(nnhal.delegate_path(), {"priority": "high"})
interpreter = Interpreter("model.tflite", experimental_delegates=[delegate])
print(interpreter._get_ops_details()[-1]["op_name"])

interpreter.allocate_tensors()
[source], [scores] = interpreter.get_input_details(), interpreter.get_output_details()
grey = Image.open("digit.png").convert("L").resize(source["shape"][2:0:-1].tolist())
picture = (np.asarray(grey, np.int16) - 128).astype(np.int8).reshape(source["shape"])
interpreter.set_tensor(source["index"], picture)
interpreter.invoke()
print(interpreter.get_tensor(scores["index"]).argmax())
