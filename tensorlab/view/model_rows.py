"""The table of a model's layers: one row for each tensor that is an input or a layer's output."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ..io.model_files.graph import Graph, Layer
from ..layout.descriptor import TensorDescriptor
from ..models.plan import MemoryPlan, format_bytes

if TYPE_CHECKING:
    from ..models.run import Run

MAX_NAME_LENGTH = 40
COMMON_COLUMNS = ("#", "tensor", "type", "shape", "storage", "extent", "size", "padding")


class Cell(NamedTuple):
    """`sort_key` is None for a cell that sorts by its text."""

    text: str
    sort_key: float | None = None


class Row(NamedTuple):
    tensor_name: str
    cells: list[Cell]


@dataclass(frozen=True)
class LayerTable:
    columns: Sequence[str]
    rows: Sequence[Row]

    def format_lines(self) -> list[str]:
        """Return the table as aligned text."""
        texts = [list(self.columns), *([cell.text for cell in row.cells] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
        return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in texts]


def shorten_name(name: str) -> str:
    """Keep the end of a long name, where exporters put what tells tensors apart."""
    name = "".join(character if character.isprintable() else "?" for character in name)
    return name if len(name) <= MAX_NAME_LENGTH else f"...{name[3 - MAX_NAME_LENGTH :]}"


def iterate_tensors(graph: Graph) -> Iterator[tuple[str, Layer | None, list[Cell]]]:
    """Yield each activation's name, the layer that produces it, and the first cells of its row."""
    producers = {name: layer for layer in graph.layers for name in layer.outputs}
    for name, tensor in graph.tensors.items():
        layer = producers.get(name)
        index = tensor.lifetime.first if layer and tensor.lifetime else -1
        shape = Cell("unknown", 0)
        if tensor.shape is not None:
            shape = Cell("×".join(map(str, tensor.shape)) or "scalar", tensor.size)
        cells = [
            Cell(str(index) if layer else "", index),
            Cell(shorten_name(name)),
            Cell(shorten_name(layer.type) if layer else "input"),
            shape,
        ]
        yield name, layer, cells


def build_storage_cells(descriptor: TensorDescriptor) -> list[Cell]:
    return [
        Cell(descriptor.storage),
        Cell("×".join(map(str, descriptor.extent)), max(descriptor.extent)),
        Cell(format_bytes(descriptor.nbytes), descriptor.nbytes),
        Cell(f"{descriptor.waste:.0%}", descriptor.waste),
    ]


def build_plan_table(plan: MemoryPlan) -> LayerTable:
    rows = []
    for name, layer, cells in iterate_tensors(plan.graph):
        notes = [plan.unplanned.get(name)]
        if tensor := plan.tensors.get(name):
            first, last = tensor.lifetime
            cells += build_storage_cells(tensor.descriptor)
            cells.append(Cell(f"{first}-{last}", last - first))
            notes += [tensor.problem and f"DOES NOT FIT: {tensor.problem}", tensor.fallback_reason]
        else:
            cells += [Cell(""), *[Cell("", 0)] * 4]
        if layer and layer.unsupported_reason:
            notes.append(f"cannot run: {layer.unsupported_reason}")
        rows.append(Row(name, [*cells, Cell("; ".join(filter(None, notes)))]))
    return LayerTable((*COMMON_COLUMNS, "lifetime", "note"), rows)


def build_run_table(run: "Run") -> LayerTable:
    indices = {layer.name: index for index, layer in enumerate(run.model.layers)}
    rows = []
    for name, layer, cells in iterate_tensors(run.model):
        time = Cell("", 0)
        if layer and layer.name in run.fused_into:
            time = Cell(f"in #{indices[run.fused_into[layer.name]]}", 0)
        elif layer:
            seconds = run.layer_seconds[layer.name]
            time = Cell(f"{seconds * 1e3:.3f} ms", seconds)
        rows.append(Row(name, [*cells, *build_storage_cells(run.get_descriptor(name)), time]))
    return LayerTable((*COMMON_COLUMNS, "time"), rows)
