"""An ONNX node with its operands and attributes decoded."""

from dataclasses import dataclass
from typing import Any

from .definitions import Operands


@dataclass(frozen=True)
class Node(Operands):
    operator: str
    attributes: dict[str, Any]
    outputs: list[str]
    opset: int

    def get_text(self, name: str, default: str) -> str:
        return self.attributes[name].decode() if name in self.attributes else default

    def get_integers(self, name: str, index: int) -> list[int]:
        """Return a list that older opsets give as attribute `name`, and newer as input `index`."""
        if tensor := self.get_optional(index):
            return tensor.get_integers()
        return list(self.attributes.get(name, []))

    def get_float(self, name: str, index: int, default: float) -> float:
        """Return a scalar from attribute `name` (older opsets) or input `index` (newer)."""
        if tensor := self.get_optional(index):
            return float(tensor.get_real_values().item())
        return float(self.attributes.get(name, default))
