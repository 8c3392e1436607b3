"""The explorer's fault menu: each fault's label, and what a tensor needs for it to show."""

from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ..diagnosis.injection import inject
from ..errors import Error
from ..layout.axes import AXES
from ..layout.dtypes import Array
from ..validation.validate import validate
from .explorer_state import PHOTO, ExplorerState, Values

# A tensor in which, together with its own `values`, every fault shows.
EXAMPLE_VALUES = {"B": 2, "H": 3, "W": 4, "C": 5, "dtype": "float32", "data": "index"}
PHOTO_VALUES = {"data": PHOTO, "B": 1, "H": 96, "W": 128, "C": 3, "dtype": "uint8"}
DISTINCT_VALUES = {"data": "distinct"}
LAYOUT_FAULT_READERS = ("texture_2d", "buffer", "nchw4", "nchw", "ohwi", "oihw")


class FaultOption(NamedTuple):
    label: str
    requirement: str  # Completes "It needs ...".
    values: Values  # Control values that meet the requirement.
    # Values without which the fault may show, but resembles another. The photo needs none.
    unambiguous_values: Values = MappingProxyType({})


FAULT_OPTIONS = {
    # Addresses.
    "layout": FaultOption(
        "read with another storage's layout",
        "a shape at which the two storages order the values differently",
        {"C": 5},
    ),
    "stride": FaultOption("wrong stride", "more than one slice or row", {"H": 3, "C": 5}),
    "axis_order": FaultOption(
        "swapped axes", "H > 1 and W > 1, with values that differ if they swap", {"H": 3, "W": 4}
    ),
    "offset": FaultOption(
        "data starts one value late",
        "a value other than 0",
        DISTINCT_VALUES,
        DISTINCT_VALUES,
    ),
    "size": FaultOption("cut short", "more than one value", {"W": 4}),
    "shape": FaultOption("batch axis added or dropped", "at most 4 axes, or B = 1", {"B": 1}),
    # Geometry.
    "shift": FaultOption("shifted by one", "a W axis, and a value other than 0", {"W": 4}),
    "flip": FaultOption("upside down", "H > 1, with rows that are not symmetric", {"H": 3}),
    "rotation": FaultOption(
        "rotated by 90°", "H and W axes, with values that are not symmetric", {"H": 3, "W": 4}
    ),
    "resampled": FaultOption(
        "resized with another filter",
        "H and W axes, with neighbours that differ",
        PHOTO_VALUES,
        {**PHOTO_VALUES, "dtype": "float32"},
    ),
    # Channels.
    "channel_order": FaultOption("channels reversed", "C > 1, with channels that differ", {"C": 3}),
    "channel_mix": FaultOption(
        "colours mixed to grey", "C = 3, with channels that differ", PHOTO_VALUES, PHOTO_VALUES
    ),
    "lane_broadcast": FaultOption(
        "only lane 0 right", "C > 2, with channels that differ", {"C": 4}, DISTINCT_VALUES
    ),
    "tile_by_slice": FaultOption(
        "Tile copies whole texels",
        "a Tile along C, of a C that is not a multiple of 4",
        {"C": 3, "tile_C": 2},
        DISTINCT_VALUES,
    ),
    # Lost values.
    "unwritten": FaultOption(
        "last slice dropped", "a value other than 0 in the last slice", {"C": 5}
    ),
    "batch": FaultOption("first batch repeated", "B > 1, with batches that differ", {"B": 2}),
    "region": FaultOption("one region overwritten", "a larger tensor", {"H": 3, "W": 4}),
    "non_finite": FaultOption(
        "NaN in one region", "values that are not NaN already", {"data": "index"}
    ),
    # Values.
    "affine": FaultOption("scaled by 255", "a finite value other than 0", {"data": "index"}),
    "activation": FaultOption(
        "an extra ReLU", "negative values", {"dtype": "float32", "data": "random"}
    ),
    "reinterpret": FaultOption(
        "bytes swapped", "values of several bytes that differ", {"dtype": "float32"}
    ),
    "sign": FaultOption(
        "signedness mixed up",
        "integers whose highest bit is set",
        {"dtype": "uint8", "data": "random"},
    ),
    # Precision.
    "half_rounding": FaultOption(
        "float32 data through float16",
        "values that float16 cannot hold exactly",
        {"dtype": "float32", "data": "random"},
    ),
    "half_overflow": FaultOption(
        "too large for float16",
        "floats beyond ±65,504",
        {"dtype": "float32", "data": "extremes"},
    ),
    "flushed_subnormals": FaultOption(
        "subnormals flushed", "subnormal floats", {"dtype": "float32", "data": "extremes"}
    ),
    "int_through_float": FaultOption(
        "integers through float32",
        "integers above 16,777,216 that float32 rounds",
        {"dtype": "int32", "data": "random"},
    ),
}


def get_fault_parameters(state: ExplorerState) -> dict[str, Any]:
    """Return the parameters of `tl.inject` that tie the fault to the chosen storage and Tile."""
    output = state.output
    if state.fault == "stride" and output.lanes > 1 and output.slices > 1:
        storages = {"written": output.storage, "read": output.storage}
        return storages | {"axis": output.lane_axis, "by": "reader"}
    if state.fault == "layout":
        return {"written": output.storage, "read": _choose_reader(state)}
    if state.fault == "tile_by_slice":
        return {"channels": state.source.sizes["C"]}
    return {}


def _choose_reader(state: ExplorerState) -> str | None:
    """Return a storage that has other offsets than the chosen one, or None for plain C order."""
    written = state.output.replace(padding=0)
    # An offset is a sum over the axes, so those along each axis determine all of them.
    lines = [{axis: np.arange(min(written.sizes[axis], 128))} for axis in AXES]
    names = state.menus.get("storage", LAYOUT_FAULT_READERS)
    readers = written.list_compatible(names)
    readers.sort(
        key=lambda reader: reader.storage_spec.is_weights != written.storage_spec.is_weights
    )
    for reader in readers:
        for line in lines:
            if not np.array_equal(reader.compute_offsets(line), written.compute_offsets(line)):
                return reader.storage
    return None


def inject_fault(state: ExplorerState, correct: Array) -> Array | None:
    """Return `correct` with the chosen fault, or None if the fault cannot change it."""
    try:
        wrong = inject(
            correct, state.fault, layout=state.output.layout, **get_fault_parameters(state)
        )
    except Error:  # Such as a rotation without an H axis.
        return None
    return None if validate(wrong, correct).passed else wrong


def explain_no_effect(state: ExplorerState) -> str:
    """Say why the chosen fault changes no value."""
    option, source = FAULT_OPTIONS[state.fault], state.source
    facts = {"dtype": f"dtype is {source.dtype}", "data": f"data is {state.data}"}
    for axis in AXES:
        facts[axis] = f"there is no {axis} axis"
    for axis, name, size in zip(source.axes, source.layout, source.shape, strict=True):
        facts[axis] = f"{name} = {size}"
    multiples = dict(zip(source.axes, state.reps, strict=True))
    facts["tile_C"] = f"Tile repeats C × {multiples.get('C', 1)}"
    return (
        f"The fault “{option.label}” changes nothing here. It needs {option.requirement}; "
        f"now {', '.join(facts[name] for name in option.values)}."
    )
