"""The five axes of a tensor, and the layouts that name an array's axes with them."""

from collections.abc import Sequence

from ..errors import Error, parse_integers

Shape = tuple[int, ...]

AXES = "BHWDC"  # Batch, height, width, depth, channels.
DEFAULT_LAYOUTS = {1: "C", 2: "WC", 3: "HWC", 4: "BHWC", 5: "BHWDC"}
DEFAULT_WEIGHT_LAYOUTS = {2: "OI", 4: "OHWI", 5: "OHWDI"}

# A convolution's weights are a tensor too: output channels as the batch, inputs as the channels.
_ALIASES = str.maketrans("NOI", "BBC")


def to_canonical_axes(layout: str) -> str:
    """Replace N and O with B, and I with C.

    >>> to_canonical_axes("OIHW")
    'BCHW'
    """
    return layout.translate(_ALIASES)


def is_axis_list(axes: str) -> bool:
    """Return whether `axes` consists of distinct canonical axes."""
    return set(axes) <= set(AXES) and len(set(axes)) == len(axes)


def parse_layout(shape: Shape, layout: str | None = None) -> str:
    """Return one upper-case letter for each axis of `shape`.

    >>> parse_layout((8, 3, 5)), parse_layout((1, 3, 8, 8), "nchw")
    ('HWC', 'BCHW')
    """
    if len(shape) not in DEFAULT_LAYOUTS:
        raise Error(f"A tensor has 1 to 5 axes, but the shape {shape} has {len(shape)}.")
    if layout is None:
        return DEFAULT_LAYOUTS[len(shape)]
    if not isinstance(layout, str) or not is_axis_list(to_canonical_axes(layout.upper())):
        raise Error(
            "`layout` must consist of B (or N, or O), H, W, D and C (or I), each at most once; "
            f"got {layout!r}."
        )
    if len(layout) != len(shape):
        raise Error(f"The layout {layout!r} names {len(layout)} axes, but the shape is {shape}.")
    return layout.upper().replace("N", "B")


def parse_sides(name: str, value: int | Sequence[int]) -> Shape:
    """Return (top, right, bottom, left), from those four integers or from one for all sides."""
    sides = parse_integers(name, value, minimum=0)
    if len(sides) == 1:
        return sides * 4
    if len(sides) != 4:
        raise Error(f"`{name}` must be one integer or (top, right, bottom, left); got {value!r}.")
    return sides
