"""Holds our schema.fbs to LiteRT's, so that no field of a file can be forgotten."""

import inspect
import re
from typing import Any

import pytest
from ai_edge_litert import schema_py_generated as theirs
from programs import ROOT

FOLDER = ROOT / "client/import/tflite"
OURS = (FOLDER / "schema.fbs").read_text()
THEIRS = inspect.getsource(theirs)

# By their names for them. The options come from the unions.
TABLES = {
    "Model": "Model",
    "SubGraph": "Subgraph",
    "SignatureDef": "Signature",
    "TensorMap": "NamedTensor",
    "Tensor": "Tensor",
    "QuantizationParameters": "Quantization",
    "BlockwiseQuantization": "Blockwise",
    "SparsityParameters": "Sparsity",
    "DimensionMetadata": "Level",
    "Buffer": "Buffer",
    "Operator": "Operator",
    "OperatorCode": "OperatorCode",
}
KINDS = {
    "bool": "Bool",
    "byte": "Int8",
    "ubyte": "Int8",
    "int": "Int32",
    "uint": "Uint32",
    "long": "Int64",
    "ulong": "Uint64",
    "float": "Float32",
}
OFFSET = ("UOffsetTRelative", 0.0)
FIELD = re.compile(r"(\w+): (\S+?)(?: = (\S+?))?( \(deprecated\))?;( +//)?")


def our_fields(table: str) -> list[Any]:
    return FIELD.findall(re.search(rf"^table {table} \{{(.*?)\}}", OURS, re.M | re.S)[1])


def our_slots(table: str) -> list[tuple[str, float]]:
    """The type and the default at each position."""
    slots = []
    for _, kind, default, _, _ in our_fields(table):
        if f"union {kind} " in OURS:
            slots.append(("Uint8", 0.0))
        value = float(default.replace("true", "1") or 0)
        slots.append((KINDS[kind], value) if kind in KINDS else OFFSET)
    return slots


def their_slots(table: str) -> dict[int, tuple[str, float]]:
    """A position is missing if the format has retired it."""
    adder = rf"def {table}Add\w+\(.*\):\s+builder\.Prepend(\w+)Slot\((\d+), .*, (\S+)\)"
    return {int(at): (kind, float(default)) for kind, at, default in re.findall(adder, THEIRS)}


def our_union(name: str) -> dict[int, str]:
    body = re.search(rf"^union {name} \{{(.*?)\}}", OURS, re.M | re.S)[1]
    return {int(code): table for table, code in re.findall(r"(\w+) = (\d+)", body)}


def options() -> dict[str, str | None]:
    """Our table for each of theirs that has fields."""
    return {
        table: our_union(ours).get(code)
        for union, ours in (
            (theirs.BuiltinOptions, "Options"),
            (theirs.BuiltinOptions2, "MoreOptions"),
        )
        for table, code in vars(union).items()
        if table.endswith("Options") and their_slots(table)
    }


@pytest.mark.parametrize(
    ("table", "ours"), [*TABLES.items(), *(p for p in options().items() if p[1])]
)
def test_a_table_has_every_field(table: str, ours: str) -> None:
    slots, wanted = our_slots(ours), their_slots(table)
    assert len(slots) == max(wanted) + 1
    assert {at: slots[at] for at in wanted} == wanted


def test_only_operators_that_are_not_imported_lack_their_options() -> None:
    """test_import.py holds the manual's list to the importer."""
    listed = (ROOT / "docs/importer.md").read_text().split("## Operators")[1].split("\n## ")[0]
    builtins = {name.replace("_", ""): name for name in vars(theirs.BuiltinOperator)}
    lacking = [table for table, ours in options().items() if ours is None]
    assert lacking
    for table in lacking:
        assert builtins[table.removesuffix("Options").upper()] not in re.findall(r"\w+", listed)


def test_a_field_is_read_or_says_why_not() -> None:
    reader = (FOLDER / "reader.cc").read_text()
    unread = set()
    for table in re.findall(r"^table (\w+)", OURS, re.M):
        for name, _, _, is_deprecated, has_comment in our_fields(table):
            is_read = re.search(rf"[.>]{name}(\(\)|_type\(\)|_as_)", reader)
            if not (has_comment if is_deprecated else is_read):
                unread.add(f"{table}.{name}")
    assert not unread


def test_each_table_of_options_is_read() -> None:
    reader = (FOLDER / "reader.cc").read_text()
    members = re.findall(
        r"(\w+)(?:: (\w+))? = \d+,?\s", OURS[OURS.index("union Options") :].split("table")[0]
    )
    assert members
    for member, table in members:
        has_live_field = any(not field[3] for field in our_fields(table or member))
        assert not has_live_field or f"options_as_{member}()" in reader
