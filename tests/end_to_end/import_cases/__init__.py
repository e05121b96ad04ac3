"""One-operator models over the types and options of each builtin that is imported."""

from import_cases.bits import bits, generators
from import_cases.detection import detection
from import_cases.edges import edges
from import_cases.elementwise import binary, unary
from import_cases.groups import groups
from import_cases.indexing import indexing
from import_cases.layers import layers
from import_cases.recurrent import recurrent
from import_cases.reductions import reductions
from import_cases.shapes import shapes
from import_cases.signals import complex_moves, signals
from import_cases.stablehlo import stablehlo

ORDINARY = [
    case
    for family in (
        layers,
        unary,
        binary,
        reductions,
        shapes,
        indexing,
        stablehlo,
        recurrent,
        detection,
        groups,
        bits,
        generators,
        signals,
    )
    for case in family()
]
CASES = ORDINARY + edges(ORDINARY) + complex_moves(ORDINARY)
