"""Everything that decides which program runs, as hashable and picklable data."""

from typing import NamedTuple

from ..layout.descriptor import TensorDescriptor
from .definition import KernelDefinition
from .parameters import ParameterSpec


class KernelRequest(NamedTuple):
    definition: KernelDefinition
    descriptors: tuple[TensorDescriptor, ...]  # The inputs, then the outputs.
    parameters: tuple[ParameterSpec, ...]
    precision: str
    zeroes_unwritten: bool  # Whether the outputs are new, so that unwritten texels must become 0.
    constant_sizes: bool | None = None  # As passed to `bind`. None: only for large tensors.
    is_traced: bool = False
    records_violation: bool = False  # Whether a bounds check must record its coordinates.

    @property
    def input_count(self) -> int:
        return len(self.definition.inputs)

    @property
    def grid(self) -> TensorDescriptor:
        """The first output, whose texels are the work items."""
        return self.descriptors[self.input_count]
