"""The grid of a panel: which texel is at each row and column.

A row number is a mixed-radix number with one digit for each `Level`, and so are a column number
and a lane number. Every quantity of a cell (an axis index, the offset, a texel coordinate) is the
sum of `digit * step` over the levels. The canvas viewer receives the steps and only evaluates sums.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..layout.dtypes import Array
from ..layout.index_map import round_up

LANE_HEIGHT = 17  # Pixels at zoom 1, as are all lengths here.
RULER_HEIGHT = 15
RULER_CHARACTER_WIDTH = 7


@dataclass(frozen=True)
class Level:
    """One digit. `steps` maps each quantity to its increase when the digit increases by 1."""

    name: str  # The quantity that labels the level, such as "w" or "s".
    size: int
    steps: Mapping[str, int]
    color: str = ""
    first: int = 0  # The label of digit 0; negative in a border.
    start: int = 0  # The first digit, if the level is cropped to `size` digits.
    is_remainder: bool = False  # The low part of a level that wraps into several rows.
    gap: float = 0  # The space between two of its steps.


class Ruler(NamedTuple):
    """A line of labels: `prefix`, then `first` plus `quantity` over the levels `start:stop`."""

    prefix: str
    quantity: str
    start: int
    stop: int
    first: int = 0
    color: str = ""
    width: int = 0  # Of its longest label.


@dataclass(frozen=True)
class Side:
    """The rows, the columns or the lanes of a grid. `levels` are outermost first."""

    levels: Sequence[Level]
    unit: float = 1  # The length of one texel.
    rulers: Sequence[Ruler] = ()

    @cached_property
    def count(self) -> int:
        return math.prod(level.size for level in self.levels)

    @cached_property
    def spans(self) -> list[int]:
        """For each level, the number of texels in one of its steps."""
        sizes = [level.size for level in self.levels]
        return [math.prod(sizes[depth + 1 :]) for depth in range(len(sizes))]

    @cached_property
    def pitches(self) -> list[float]:
        """For each level, the distance between two of its steps."""
        pitches: list[float] = []
        length = self.unit
        for level in reversed(self.levels):
            pitches.insert(0, length + level.gap)
            length += (level.size - 1) * pitches[0]
        return pitches

    @cached_property
    def length(self) -> float:
        return float(self.compute_distances(self.count - 1) + self.unit)

    def compute_digits(self, numbers: Any) -> list[Any]:
        """Return the digit of each level, counted from the level's `start`."""
        return [
            numbers // span % level.size
            for level, span in zip(self.levels, self.spans, strict=True)
        ]

    def compute_distances(self, numbers: Any) -> Any:
        """Return the distance of each texel in `numbers` from the start of the side."""
        digits = self.compute_digits(numbers)
        terms = (digit * pitch for digit, pitch in zip(digits, self.pitches, strict=True))
        return sum(terms, numbers * 0)

    def evaluate_quantity(
        self, quantity: str, numbers: Any, start: int = 0, stop: int | None = None
    ) -> Any:
        """Sum `quantity` over the levels `start:stop`; the result is 0 if none has a step."""
        pairs = list(zip(self.levels, self.compute_digits(numbers), strict=True))[start:stop]
        return sum(
            (level.start + digit) * level.steps[quantity]
            for level, digit in pairs
            if quantity in level.steps
        )

    def find_numbers(self, distances: Array) -> Array:
        """Invert `compute_distances`. The result is -1 in the space between two texels."""
        numbers = np.zeros(distances.shape, int)
        for level, span, pitch in zip(self.levels, self.spans, self.pitches, strict=True):
            digits = np.minimum(distances // pitch, level.size - 1).astype(int)
            numbers += digits * span
            distances = distances - digits * pitch
        return np.where(distances <= self.unit, numbers, -1)

    def sample_numbers(self, start: int, stop: int, min_step: int) -> range:
        """Return equally spaced texel numbers that cover `start:stop`."""
        step = min_step
        # A multiple of an interleaved level's span stays in one slice, which avoids moiré.
        for span in self.spans:
            if step > 1 and 1 < span <= 2 * step:
                step = round_up(step, span)
                break
        return range(start - start % step, min(stop, self.count), step)


class Position(NamedTuple):
    """A cell of a grid. Each field is an integer, or an array for several cells."""

    row: Any
    column: Any
    lane: Any


@dataclass(frozen=True)
class Grid:
    """Texels in rows and columns. Each texel is a stack of cells, one for each lane."""

    rows: Side
    columns: Side
    lanes: Side
    # A cell exists if each of these quantities is below its bound: the last row may be short.
    bounds: Mapping[str, int] = field(default_factory=dict)
    # A cell is an alignment gap unless each of these quantities is below its bound.
    gap_bounds: Mapping[str, int] = field(default_factory=dict)
    is_table: bool = False  # Whether all cells are legible at once.

    @property
    def sides(self) -> tuple[Side, Side, Side]:
        return self.rows, self.columns, self.lanes

    @property
    def cell_count(self) -> int:
        return math.prod(side.count for side in self.sides)

    @property
    def left_margin(self) -> int:
        if not self.is_table:
            return len(self.rows.rulers) * RULER_HEIGHT + 2  # The labels are rotated.
        return sum(ruler.width + 6 for ruler in [*self.rows.rulers, *self.lanes.rulers])

    @property
    def top_margin(self) -> int:
        return len(self.columns.rulers) * RULER_HEIGHT + 2

    @cached_property
    def width(self) -> float:
        return self.left_margin + self.columns.length

    @cached_property
    def height(self) -> float:
        return self.top_margin + self.rows.length

    def evaluate_quantity(self, quantity: str, position: Position) -> Any:
        """Return `quantity` at `position`, whose fields broadcast against each other."""
        row, column, lane = (
            side.evaluate_quantity(quantity, numbers)
            for side, numbers in zip(self.sides, position, strict=True)
        )
        return row + (column + lane)

    def is_within(self, bounds: Mapping[str, int], position: Position) -> Any:
        result: Any = np.True_
        for quantity, bound in bounds.items():
            result = result & (self.evaluate_quantity(quantity, position) < bound)
        return result

    def find_position(self, quantities: Mapping[str, int]) -> Position | None:
        """Return the cell with these five padded axis indices, or this offset, if there is one."""
        numbers = [0, 0, 0]
        for quantity, value in quantities.items():
            remainder = value - self.evaluate_quantity(quantity, Position(0, 0, 0))
            terms = [
                (level.steps[quantity], level.size, side_index, span)
                for side_index, side in enumerate(self.sides)
                for level, span in zip(side.levels, side.spans, strict=True)
                if quantity in level.steps and level.size > 1
            ]
            for step, size, side_index, span in sorted(terms, reverse=True):
                digit = min(max(remainder // step, 0), size - 1)
                numbers[side_index] += digit * span
                remainder -= digit * step
            if remainder:
                return None
        position = Position(*numbers)
        return position if self.is_within(self.bounds, position) else None

    def compute_maximum(self, quantity: str) -> int:
        """Return `quantity` at the last cell, whether or not that cell exists."""
        return self.evaluate_quantity(quantity, Position(*(side.count - 1 for side in self.sides)))
