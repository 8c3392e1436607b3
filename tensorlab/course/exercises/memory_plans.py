"""Lesson 14: limits, lifetimes and memory reuse."""

import itertools

import numpy as np

from ...layout.limits import Limits
from ...models.targets import choose_storage
from ..cases import TENSORLAB, make_descriptor
from ..definition import Exercise
from ..network.graphs import MAX_LAYER_COUNT, NamedLayer, build_networks

LESSON = "14_a_model_on_a_phone"

# A tensor's bytes, and the first and last layer of its lifetime.
SizedTensor = tuple[int, int, int]
# The same, after its offset.
PlacedTensor = tuple[int, int, int, int]


def _choose_storage(H: int, W: int, C: int, side_limit: int, texel_limit: int) -> str:
    limits = Limits(image_2d=side_limit, image_buffer=texel_limit)
    tensor = make_descriptor("buffer", H, W, C)
    return choose_storage(tensor, "texture_2d", limits.problem).descriptor.storage


def _find_lifetimes(layers: list[NamedLayer]) -> dict[str, tuple[int, int]]:
    lifetimes = {}
    for first, (_, name) in enumerate(layers):
        readers = [index for index, (inputs, _) in enumerate(layers) if name in inputs]
        lifetimes[name] = (first, max(readers, default=first))
    return lifetimes


def _list_cells(offset: int, nbytes: int, first: int, last: int) -> set[tuple[int, int]]:
    """Return each (byte, layer) that a tensor occupies."""
    return set(itertools.product(range(offset, offset + nbytes), range(first, last + 1)))


def _compute_peak_bytes(tensors: list[SizedTensor]) -> int:
    totals = np.zeros(1 + max(last for _, _, last in tensors), int)
    for nbytes, first, last in tensors:
        totals[first : last + 1] += nbytes
    return int(totals.max())


def _assign_offsets(tensors: list[SizedTensor]) -> list[int]:
    occupied: set[tuple[int, int]] = set()
    offsets = []
    for tensor in tensors:
        offsets.append(next(n for n in itertools.count() if not occupied & _list_cells(n, *tensor)))
        occupied |= _list_cells(offsets[-1], *tensor)
    return offsets


def _build_tensor_lists() -> list[list[SizedTensor]]:
    lists = [[(8, 0, 1)], [(8, 0, 1), (4, 1, 2)], [(8, 0, 1), (4, 1, 2), (6, 2, 3)]]
    lists += [[(8, 0, 0), (3, 1, 1)], [(3, 0, 0), (8, 20, 20)]]
    lists.append([(4, 0, 0), (4, 0, 1), (4, 1, 1)])  # The last tensor fills a gap exactly.
    lists.append([(4, 0, 0), (4, 0, 2), (4, 1, 2), (4, 2, 2)])  # The offsets are not in order.
    generator = np.random.default_rng(14)
    for tensor_count in np.repeat(range(3, MAX_LAYER_COUNT + 1), 6):
        draws = generator.integers((1, 0, 0), (10, 6, 3), (tensor_count, 3)).tolist()
        lists.append([(nbytes, first, first + duration) for nbytes, first, duration in draws])
    return lists


def _build_placed_pairs() -> list[tuple[PlacedTensor, PlacedTensor]]:
    """Return pairs that are apart, adjacent, overlapping or nested, in memory and in time."""
    byte_ranges = ((8, 8), (0, 8), (16, 4), (0, 9), (15, 4), (10, 2), (4, 20), (30, 2))
    lifetimes = ((3, 5), (0, 2), (6, 7), (1, 3), (5, 8), (4, 4), (0, 9))
    tensors = [(*byte_range, *lifetime) for byte_range in byte_ranges for lifetime in lifetimes]
    return [pair for other in tensors for pair in ((tensors[0], other), (other, tensors[0]))]


EXERCISES = [
    Exercise(
        "choose_storage",
        "A 2D texture may have `side_limit` texels a side, and an image buffer `texel_limit` "
        'texels in all. Return the first of `"texture_2d"`, `"image_buffer"` and `"buffer"` that '
        "holds an `(H, W, C)` tensor. A buffer always does.",
        _choose_storage,
        cases=[
            (*shape, *limits)
            for shape in ((2, 3, 4), (2, 3, 5), (3, 6, 8), (2, 7, 4), (3, 2, 9), (7, 1, 4))
            for limits in itertools.product((6, 5, 3), (36, 35, 14, 13, 12, 11))
        ],
        forbidden=TENSORLAB,
        hints=[
            "With S slices, the texture is W texels wide and H × S high, as in lesson 3.",
            "An image buffer is one row of all H × W × S texels. A size equal to a limit fits.",
        ],
        worked="""
            def choose_storage(H, W, C, side_limit, texel_limit):
                S = (C + 3) // 4
                if W <= side_limit and H * S <= side_limit:
                    return "texture_2d"
                return "image_buffer" if H * W * S <= texel_limit else "buffer"
        """,
    ),
    Exercise(
        "find_lifetimes",
        "`layers` lists an `(inputs, output)` pair of tensor names for each layer, in order. "
        "Return a dict that gives each output its lifetime, as the layer indices "
        "`(first, last)`. If no layer reads it, `last` equals `first`.",
        _find_lifetimes,
        cases=build_networks,
        hints=[
            "Go through `enumerate(layers)`. An output starts with the lifetime `(index, index)`.",
            'Each read moves `last` to the current index. No layer writes `"image"`, so skip it.',
        ],
        worked="""
            def find_lifetimes(layers):
                lifetimes = {}
                for index, (inputs, output) in enumerate(layers):
                    lifetimes[output] = (index, index)
                    for name in inputs:
                        if name in lifetimes:
                            lifetimes[name] = (lifetimes[name][0], index)
                return lifetimes
        """,
    ),
    Exercise(
        "peak_bytes",
        "`tensors` is a list of `(nbytes, first, last)`. Return the largest number of bytes that "
        "are alive during one layer.",
        _compute_peak_bytes,
        cases=_build_tensor_lists,
        hints=[
            "A tensor is alive during a layer if `first <= layer <= last`.",
            "Add up the live tensors for each layer, and take the largest total.",
        ],
        worked="""
            def peak_bytes(tensors):
                # The total rises only at a layer where a lifetime starts.
                return max(
                    sum(nbytes for nbytes, first, last in tensors if first <= layer <= last)
                    for _, layer, _ in tensors
                )
        """,
    ),
    Exercise(
        "has_conflict",
        "`p` and `q` are tensors in one arena, each as `(offset, nbytes, first, last)`. Return "
        "whether they use the same byte during the same layer.",
        lambda p, q: bool(_list_cells(*p) & _list_cells(*q)),
        cases=_build_placed_pairs,
        hints=[
            "Two ranges overlap if each starts before the other ends.",
            "Layer `last` is part of the lifetime. Byte `offset + nbytes` is not part of the "
            "tensor.",
        ],
        worked="""
            def has_conflict(p, q):
                p_offset, p_nbytes, p_first, p_last = p
                q_offset, q_nbytes, q_first, q_last = q
                share_a_byte = p_offset < q_offset + q_nbytes and q_offset < p_offset + p_nbytes
                share_a_layer = p_first <= q_last and q_first <= p_last
                return share_a_byte and share_a_layer
        """,
    ),
    Exercise(
        "assign_offsets",
        "Plan an arena. `tensors` is a list of `(nbytes, first, last)`. In that order, give each "
        "the lowest offset at which it has no conflict with an earlier one. Return the offsets.",
        _assign_offsets,
        cases=_build_tensor_lists,
        hints=[
            "The sizes here are small, so you may try the offsets 0, 1, 2, ... with your "
            "`has_conflict`.",
            "Keep a list of the `(offset, nbytes, first, last)` of the tensors placed so far. A "
            "new one may fit in a gap between two of them.",
        ],
        worked="""
            def assign_offsets(tensors):
                placed = []
                for nbytes, first, last in tensors:
                    offset = 0
                    for other_offset, other_nbytes, other_first, other_last in sorted(placed):
                        share_a_layer = first <= other_last and other_first <= last
                        if share_a_layer and other_offset < offset + nbytes:
                            offset = max(offset, other_offset + other_nbytes)
                    placed.append((offset, nbytes, first, last))
                return [tensor[0] for tensor in placed]
        """,
    ),
]
