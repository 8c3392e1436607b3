"""What every array reader returns, and the errors and the size limit that they share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from ..errors import Error
from ..layout.dtypes import Array

MAX_ARRAY_BYTES = 4 << 30


@dataclass(frozen=True)
class Dump:
    """The values of one array in a file. Those of a raw dump are bytes until they are decoded."""

    values: Array
    kind: Literal["array", "image", "list", "table", "raw"] = "array"
    notes: tuple[str, ...] = ()  # What was inferred or skipped.
    damage: str = ""  # Why the values are incomplete. They are flat then.

    def with_values(self, values: Array, note: str = "") -> "Dump":
        return replace(self, values=values, notes=(*self.notes, note) if note else self.notes)


DumpReaders = dict[str, Callable[[], Dump]]  # By key. Each reads its array when it is called.


class OptionError(Error):
    """An error that one option resolves. The command and the form give the advice their own way."""

    def __init__(
        self, problem: str, action: Literal["set", "clear"], option: str, side: str = ""
    ) -> None:
        super().__init__(problem, action, option, side)
        self.problem, self.action, self.option, self.side = problem, action, option, side

    def __str__(self) -> str:
        return self.format_message(
            f"{'Pass' if self.action == 'set' else 'Leave out'} {self.option}=."
        )

    def format_message(self, advice: str) -> str:
        return f"{self.side}: {self.problem} {advice}" if self.side else f"{self.problem} {advice}"


def check_size(nbytes: int, limit: int = MAX_ARRAY_BYTES, subject: str = "an array") -> None:
    if nbytes > limit:
        raise Error(f"It has {nbytes:,} bytes, and the limit for {subject} is {limit >> 20:,} MiB.")
