"""The text in the cells of a table."""

import re
from collections import Counter
from collections.abc import Iterable

from ..layout.dtypes import Array

MIN_DIGIT_COUNT = 3
MAX_DIGIT_COUNT = 17
MAX_PLAIN_NUMBER = 1e10


def format_labels(values: Array, other_values: Iterable[float] = ()) -> list[str]:
    """Round each value to the fewest digits that tell it from the rest and from `other_values`.

    >>> format_labels(np.array([0.123456, 0.123499, 2.71828, 131072.0]))
    ['0.12346', '0.1235', '2.72', '131072']
    """
    if values.dtype.kind in "biu":
        return [str(int(value)) for value in values.tolist()]
    numbers = values.astype(float).tolist()
    pending = {number for number in [*numbers, *other_values] if number == number}
    labels = {}
    for digit_count in range(MIN_DIGIT_COUNT, MAX_DIGIT_COUNT + 1):
        labels.update({number: _format_number(number, digit_count) for number in pending})
        counts = Counter(labels.values())
        pending = {number for number, label in labels.items() if counts[label] > 1}
        if not pending:
            break
    return ["-0" if str(number) == "-0.0" else labels.get(number, "nan") for number in numbers]


def _format_number(number: float, digit_count: int) -> str:
    if abs(number) < MAX_PLAIN_NUMBER:
        if number == int(number):
            return str(int(number))
        digit_count = max(digit_count, len(str(round(abs(number)))))
    return re.sub(r"e\+?(-?)0?", r"e\1", f"{number:.{digit_count}g}")
