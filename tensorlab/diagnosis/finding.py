"""The result of a diagnosis."""

import copy
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from ..comparison.tolerance import Tolerance
from ..display import Displayable
from ..errors import Error
from ..layout.axes import parse_layout
from ..layout.dtypes import Array, as_array
from .chain import Chain, Link
from .faults.extent import Reshape, Size
from .faults.memory import Layout
from .faults.precision import FlushedSubnormals, HalfRounding
from .faults.values import ChannelMix
from .remainder import Remainder
from .tolerance_advice import suggest_tolerance


@dataclass(frozen=True, repr=False)
class Finding(Displayable):
    """A chain of faults that turns `expected` into `actual`, with the code that undoes it.

    >>> expected = tl.photo()
    >>> finding = tl.diagnose(expected[..., ::-1] / 255, expected)[0]
    >>> finding.kinds, finding.parameters["order"]
    (('channel_order', 'affine'), (2, 1, 0))
    >>> bool((finding.repair(finding.actual) == expected).all())
    True
    """

    chain: Chain = field(hash=False)
    remainder: Remainder
    actual: Array = field(compare=False)
    expected: Array = field(compare=False)
    tolerance: Tolerance
    storages: tuple[str, ...]  # Those that the diagnosis considered.

    @property
    def links(self) -> list[Link]:
        """The faults that are worth naming, from the bytes to the noise."""
        links = self.chain.links
        if any(
            isinstance(fault, ChannelMix) and len(fault.matrix or ()) == 1 for fault, _ in links
        ):
            return [link for link in links if not isinstance(link.fault, Size)]  # Grey implies it.
        return links

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kind of each fault in the chain."""
        return tuple(dict.fromkeys(link.fault.kind for link in self.links))

    @property
    def _main_link(self) -> Link:
        return next(
            (link for link in self.links if not isinstance(link.fault, Size)), self.links[0]
        )

    @property
    def kind(self) -> str:
        """The kind of the main fault."""
        return self._main_link.fault.kind

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments with which `tl.inject` reproduces the main fault."""
        fault = self._main_link.fault
        parameters = {each.name: getattr(fault, each.name) for each in fields(fault)}
        if self.layout != parse_layout(self.expected.shape):
            parameters["layout"] = self.layout
        return copy.deepcopy(parameters)

    @property
    def layout(self) -> str:
        """The names of expected's axes, as given or as inferred."""
        return self.chain.info.layout

    @property
    def mismatch_count(self) -> int:
        """How many values the chain leaves unexplained."""
        return self.remainder.mismatch_count

    @property
    def missing_count(self) -> int:
        """How many values the faults dropped or overwrote, which `repair` cannot restore."""
        return self.remainder.missing_count

    @property
    def explained_fraction(self) -> float:
        """The share of expected's values that the chain accounts for, up to noise."""
        return 1 - self.mismatch_count / self.remainder.value_count

    @cached_property
    def message(self) -> str:
        """What happened, and what to change."""
        sentences = []
        for fault, info in self.links:
            aliases = (
                fault.describe_aliases(info, list(self.storages))
                if isinstance(fault, Layout)
                else ""
            )
            sentences.append(fault.describe(info) + aliases)
        return " ".join([*sentences, *self._list_tolerance_advice()])

    def _list_tolerance_advice(self) -> list[str]:
        """Name a tolerance that accepts the rounding, unless the user's own does."""
        remainder = self.remainder
        is_rounded = isinstance(self.links[-1].fault, HalfRounding | FlushedSubnormals)
        if (
            not is_rounded
            or remainder.is_tolerated
            or remainder.missing_count
            or remainder.mismatch_count
        ):
            return []
        repaired = self.repair(self.actual)
        needed = suggest_tolerance(repaired, self.expected, np.isfinite(repaired))
        arguments = ", ".join(f"{name}={value:g}" for name, value in needed.items() if value)
        return [f"To accept that error, pass {arguments}."]

    @property
    def summary(self) -> str:
        """How much the chain explains, and what remains."""
        return self.remainder.describe()

    @property
    def code(self) -> str:
        """The source of a NumPy function `repair(actual)` that does what `repair` does."""
        return self.chain.build_repair(self.actual.shape, self.actual.dtype).format_code()

    def repair(self, array: object) -> Array:
        """Undo the faults on any array that has them, shaped or flat.

        The result is a new array of expected's shape and dtype. Values that were dropped are 0,
        and those that were overwritten stay as they are.
        """
        values = as_array(array)
        if values.size != self.actual.size:
            raise Error(
                f"`array` has {values.size:,} values, but this finding repairs arrays of "
                f"{self.actual.size:,}, such as one of shape {self.actual.shape}."
            )
        repaired = self.chain.build_repair(self.actual.shape, values.dtype).run(values)
        return np.array(repaired, order="C", copy=np.may_share_memory(repaired, values) or None)

    def __repr__(self) -> str:
        is_obvious = self.remainder.is_exact or isinstance(self.links[-1].fault, Reshape)
        summary = "" if is_obvious else f" {self.summary}"
        return f"{' + '.join(self.kinds)}: {self.message}{summary}"
