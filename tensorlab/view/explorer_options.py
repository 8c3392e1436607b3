"""The options of the explorer's menus, and the arguments of `explore` and `set`."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import Error, parse_choice, parse_integers
from ..layout.axes import (
    DEFAULT_LAYOUTS,
    DEFAULT_WEIGHT_LAYOUTS,
    parse_layout,
    to_canonical_axes,
)
from ..layout.catalog import STORAGES, get_storage
from ..layout.dtypes import BUFFER_ONLY_DTYPES, DTYPES, parse_dtype
from ..validation.sample_data import PATTERNS
from .explorer_faults import FAULT_OPTIONS
from .explorer_state import NONE, PHOTO, USER_ARRAY, Menus, Values

CUSTOM = "custom"
COMMON_LAYOUTS = (
    *("C", "WC", "HWC", "BHWC", "HWDC", "BHWDC"),
    *("HW", "BC", "BWC", "CHW", "BCHW", "BCDHW"),
    *("OI", "OHWI", "OIHW", "HWIO"),
)


def _create_preset(layout: str, shape: tuple[int, ...], **values: str) -> Values:
    sizes = dict(zip(to_canonical_axes(layout), shape, strict=True))
    no_tile = {f"tile_{axis}": 1 for axis in sizes}
    return {"layout": layout, **sizes, **no_tile, "beside": NONE, "border": NONE, **values}


PRESETS = {
    "small tensor": _create_preset(
        "BHWC", (2, 2, 3, 5), dtype="float32", storage="texture_2d", data="index"
    ),
    "RGB frame": _create_preset(
        "BHWC", (1, 480, 640, 3), dtype="uint8", storage="texture_2d", data=PHOTO
    ),
    "feature map": _create_preset(
        "BHWC", (1, 56, 56, 24), dtype="float16", storage="texture_2d", data="random"
    ),
    "PyTorch feature map": _create_preset(
        "BCHW", (1, 6, 2, 3), dtype="float32", storage="nchw", data="index", beside="texture_2d"
    ),
    "convolution weights": _create_preset(
        "OHWI", (6, 1, 2, 5), dtype="float16", storage="litert_i4o4", data="index"
    ),
    "transformer tokens": _create_preset(
        "BWC", (1, 197, 768), dtype="float16", storage="texture_2d", data="random"
    ),
}


def list_options(menus: Menus, has_array: bool) -> dict[str, list[str]]:
    """Return the options of each menu but `device`, restricted by `menus`."""
    options = {
        "dtype": [*DTYPES, *BUFFER_ONLY_DTYPES],
        "storage": [*STORAGES],
        "layout": [*COMMON_LAYOUTS],
        "data": [*PATTERNS, PHOTO],
        "fault": [*FAULT_OPTIONS],
        "border": ["constant", "replicate"],
        "preset": [*PRESETS],
    }
    options |= {name: list(restricted) for name, restricted in menus.items()}
    options.setdefault("beside", options["storage"])
    for name in "beside", "fault", "border":
        options[name] = [NONE, *options[name]]
    presets = [
        preset
        for preset in options["preset"]
        if all(PRESETS[preset].get(name, options[name][0]) in options[name] for name in options)
    ]
    options["preset"] = [CUSTOM, *presets]
    if has_array:
        options["data"].insert(0, USER_ARRAY)
    return options


def parse_menus(menus: Mapping[str, Iterable[Any]] | None) -> Menus:
    """Return the restricted menus, without the options that are always offered."""
    if not isinstance(menus, Mapping | None):
        raise Error(f"`menus` must map the name of a menu to its options; got {menus!r}.")
    all_options = list_options({}, has_array=True)
    parsed = {}
    for key, given in (menus or {}).items():
        name = parse_choice("menu", key, all_options)
        given = [given] if isinstance(given, str) else given
        options = dict.fromkeys(_parse_option(name, value, all_options[name]) for value in given)
        parsed[name] = tuple(each for each in options if each not in (NONE, CUSTOM, USER_ARRAY))
        if not parsed[name] and name in ("dtype", "storage", "layout", "data"):
            raise Error(f"`menus[{name!r}]` must have at least one option.")
    return parsed


def _parse_option(name: str, value: Any, options: list[str]) -> str:
    if name == "layout":  # Any order of axes is valid, whether the menu lists it or not.
        return parse_layout((1,) * len(str(value)), value)
    if name == "dtype":
        value = parse_dtype(value).name
    elif name in ("storage", "beside"):
        value = getattr(value, "name", value)
    return parse_choice(name, value, options)


def to_canonical_name(name: str) -> str:
    """Replace the axis in a control's name with its canonical letter.

    >>> to_canonical_name("at_O"), to_canonical_name("I")
    ('at_B', 'C')
    """
    prefix, separator, axis = str(name).rpartition("_")
    return prefix + separator + to_canonical_axes(axis) if len(axis) == 1 else name


def parse_values(
    arguments: Values, current: Values, options: Mapping[str, list[str]]
) -> dict[str, Any]:
    """Return one value for each control that `arguments` set.

    `preset`, `shape`, `tile` and `at` stand for several controls, and N, O and I for B, B and C.
    """
    values: dict[str, Any] = {}
    for key, value in arguments.items():
        name = to_canonical_name(key)
        values[name] = _parse_option(name, value, options[name]) if name in options else value
    values = {**PRESETS.get(values.get("preset", CUSTOM), {}), **values}

    if "shape" in values:
        shape = parse_integers("shape", values.pop("shape"), minimum=1)
        storage = {**current, **values}["storage"]
        layout = _choose_layout(shape, {**current, **values}["layout"], storage)
        if "layout" in arguments:
            layout = parse_layout(shape, values["layout"])
        values |= {"layout": layout, **dict(zip(to_canonical_axes(layout), shape, strict=True))}
    axes = to_canonical_axes({**current, **values}["layout"])
    if "tile" in values:
        reps = parse_integers("tile", values.pop("tile"), minimum=1)
        if len(reps) > len(axes):
            raise Error(f"`tile` must have at most {len(axes)} multiples, for {axes}; got {reps}.")
        pairs = zip(reversed(axes), reversed(reps), strict=False)  # As np.tile aligns them.
        values |= {f"tile_{axis}": multiple for axis, multiple in pairs}
    if "at" in values:
        values |= _parse_index(values.pop("at"), axes)
    return values


def _choose_layout(shape: tuple[int, ...], layout: str, storage: str) -> str:
    """Keep a layout that the user chose, if it has the rank of `shape`."""
    if len(layout) == len(shape) and layout != DEFAULT_LAYOUTS[len(shape)]:
        return layout
    is_weights = get_storage(storage).is_weights
    return parse_layout(shape, DEFAULT_WEIGHT_LAYOUTS.get(len(shape)) if is_weights else None)


def _parse_index(at: Any, axes: str) -> dict[str, Any]:
    if at is None:
        return {"pinned": False}
    index = parse_integers("at", at, minimum=0)
    if len(index) != len(axes):
        raise Error(f"`at` must have one index for each axis of {axes}; got {at!r}.")
    return {f"at_{axis}": value for axis, value in zip(axes, index, strict=True)}
