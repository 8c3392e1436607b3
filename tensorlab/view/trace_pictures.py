"""The picture of `op.trace_reads`: one work item's accesses in order, and a reuse heat map."""

from collections import defaultdict

from ..kernels.trace import Trace
from ..layout.stored_tensor import as_stored_tensor
from .palette import CHANNEL_COLORS
from .picture import Picture
from .registry import build_picture
from .scene import Highlight, Panel, Scene

READ_COLOR, WRITE_COLOR = CHANNEL_COLORS[2], CHANNEL_COLORS[0]


@build_picture.register
def draw_trace(trace: Trace) -> Picture:
    """Label each accessed cell with the number of its access, counted from 1."""
    access_panels: list[Panel] = []
    heat_panels: list[Panel] = []
    for name, tensor in trace.tensors.items():
        is_input = name in trace.read_counts
        if highlights := _number_accesses(trace, name, READ_COLOR if is_input else WRITE_COLOR):
            panel = Panel(
                f"{'reads of' if is_input else 'writes to'} {name}, in order",
                tensor.descriptor,
                tensor.read_offsets,
                is_storage=True,
                value_name=name,
                highlights=highlights,
                has_formula=False,
            )
            access_panels.append(panel)
        if is_input:
            counts = as_stored_tensor(trace.read_counts[name], tensor.descriptor.layout)
            panel = Panel(
                f"reuse of {name}",
                counts.descriptor,
                counts.read_offsets,
                value_name=f"reads of {name}",
                role="heat",
                starts_row=not heat_panels,
            )
            heat_panels.append(panel)
    panels = [*access_panels, *heat_panels]
    scene = Scene(panels, unlit_label="not accessed by this work item") if panels else None
    return Picture(repr(trace).splitlines(), scene=scene)


def _number_accesses(trace: Trace, name: str, color: str) -> dict[int, Highlight]:
    numbers_by_offset = defaultdict(list)
    for number, access in enumerate(trace.accesses, 1):
        if access.tensor == name:
            for offset in access.offsets:
                numbers_by_offset[offset].append(number)
    highlights = {}
    for offset, (first, *later) in numbers_by_offset.items():
        label = f"{first},…" if len(later) > 1 else ",".join(map(str, [first, *later]))
        highlights[offset] = Highlight(label, color, step=first)
    return highlights
