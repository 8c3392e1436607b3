"""The Python that reproduces the explorer's picture. It is only shown, never run."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..layout.axes import DEFAULT_LAYOUTS, Shape
from ..layout.catalog import get_storage
from ..layout.descriptor import TensorDescriptor
from .explorer_faults import get_fault_parameters
from .explorer_run import ExplorerResult, get_causes
from .explorer_state import NONE, PHOTO, USER_ARRAY, ExplorerState


def format_script(result: ExplorerResult, at: Shape | None) -> str:
    """Return a program whose last line gives `result.draw(at)`."""
    state = result.state
    lines = ["import numpy as np", "import tensorlab as tl", ""]
    if result.has_fault and state.restricts_causes:
        lines.insert(0, "import dataclasses")
    if state.device_index is not None:
        lines.append(f"env = tl.shared_environment(tl.devices()[{state.device_index}])")
    lines += _format_data(state)

    arguments = ["report"]
    if state.is_round_trip:
        options = _format_layout(state) + _format_env(state)
        storage = state.source.storage
        lines.append(
            f"report = tl.round_trip(data.shape, data.dtype, {storage!r}, data=data{options})"
        )
        if state.beside != NONE:
            arguments.append(f"tl.upload(data, {state.beside!r}{options})")
    else:
        lines += _format_operations(result)
        if result.note:
            lines.append(f"note = tl.Picture([{result.note!r}])")
            arguments.append("note")
        arguments.append("tensor")
        if state.beside != NONE:
            arguments.append(f"tensor.to({state.beside!r})")
        if state.is_tiled:
            arguments.append("source=source")
    if at is not None:
        arguments.append(f"at={at}")
    return "\n".join([*lines, f"tl.show({', '.join(arguments)})"])


def _format_data(state: ExplorerState) -> list[str]:
    source = state.source
    if state.data == PHOTO:
        return _format_photo(source)
    if state.data != USER_ARRAY:
        return [f"data = tl.sample({source.shape}, '{source.dtype}', {state.data!r})"]
    assert state.array is not None
    expression = "np.atleast_1d(array)" if state.array.size == 1 else "np.asarray(array)"
    if state.array.dtype.name != source.dtype.name:
        expression = f"tl.upload({expression}, dtype='{source.dtype}').download()"
    return [f"data = {expression}  # Put your array here."]


def _format_photo(descriptor: TensorDescriptor) -> list[str]:
    axes, sizes = descriptor.axes, descriptor.sizes
    image = f"tl.photo({sizes['H']}, {sizes['W']})"
    lines = []
    if axes.endswith("HWC") and sizes["C"] == 3:
        lines.append(f"pixels = np.broadcast_to({image}, {descriptor.shape})")
    else:
        names = ", ".join(axes.lower())
        index = {"H": "h", "W": "w", "C": "c % 3"}
        subscript = ", ".join(text if axis in axes else "0" for axis, text in index.items())
        lines.append(f"[{names}] = np.indices({descriptor.shape}, sparse=True)")
        lines.append(f"pixels = np.broadcast_to({image}[{subscript}], {descriptor.shape})")
    if descriptor.dtype == np.bool_:
        return [*lines, "data = pixels > 127"]
    pixels = "(pixels.astype('int16') - 128)" if descriptor.dtype == np.int8 else "pixels"
    return [*lines, f"data = {pixels}.astype('{descriptor.dtype}')"]


def _format_operations(result: ExplorerResult) -> list[str]:
    state = result.state
    lines = _format_upload(state, "data", state.source)
    if state.is_tiled:
        lines.append(f"source, tensor = tensor, tl.tile(tensor, {state.reps})")
        lines.append(f"data = np.tile(data, {state.reps})")
    if result.has_fault:
        options = _format_keywords(get_fault_parameters(state)) + _format_layout(state)
        lines.append(f"wrong = tl.inject(tensor, {state.fault!r}{options})")
    if result.has_fault and not result.is_fault_on_host:
        lines += _format_upload(state, "wrong", state.output)

    tolerances = _format_keywords(state.get_tolerances())
    host_arguments = f"wrong, data{tolerances}, layout={state.output.layout!r}"
    arguments = host_arguments if result.is_fault_on_host else f"tensor, data{tolerances}"
    lines.append(f"report = tl.validate({arguments})")
    if result.has_fault and state.restricts_causes:
        lines.append(
            f"findings = tl.diagnose({host_arguments}{_format_keywords(get_causes(state))})"
        )
        lines.append("report = dataclasses.replace(report, diagnoser=lambda: findings)")
    return lines


def _format_upload(state: ExplorerState, name: str, descriptor: TensorDescriptor) -> list[str]:
    options = _format_layout(state) + _format_env(state)
    if not any(descriptor.padding):
        return [f"tensor = tl.upload({name}, {descriptor.storage!r}{options})"]
    options += f", padding={descriptor.padding[0]}"
    return [
        f"tensor = tl.upload({name}, {descriptor.storage!r}{options})",
        f"tl.fill_border(tensor, {state.border!r})",
    ]


def _format_layout(state: ExplorerState) -> str:
    """Return the `layout` argument, unless it is the default in every storage that is used."""
    source = state.source
    storages = [source.storage] if state.beside == NONE else [source.storage, state.beside]
    has_weights = any(get_storage(name).is_weights for name in storages)
    if source.layout == DEFAULT_LAYOUTS[len(source.shape)] and not has_weights:
        return ""
    return f", layout={source.layout!r}"


def _format_env(state: ExplorerState) -> str:
    return "" if state.device_index is None else ", env=env"


def _format_keywords(keywords: Mapping[str, Any]) -> str:
    return "".join(
        f", {name}={'np.inf' if value == math.inf else repr(value)}"
        for name, value in keywords.items()
    )
