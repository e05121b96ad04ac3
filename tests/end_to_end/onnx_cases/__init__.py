"""A module for each family of operators.

Each has CASES, which must give their oracle's results, and REFUSED, which pairs a case with the
words of its error.
"""

from onnx_cases import attention, control, images, math, quantized, shapes

_FAMILIES = (attention, control, images, math, quantized, shapes)
CASES = {family.__name__.split(".")[1]: family.CASES for family in _FAMILIES}
REFUSED = {family.__name__.split(".")[1]: family.REFUSED for family in _FAMILIES}
