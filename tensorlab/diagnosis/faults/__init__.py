"""The kinds of fault. Each class can inject its fault, undo it and describe it."""

from .base import Fault
from .decoding import Reinterpret, Sign
from .extent import Offset, Reshape, Size
from .geometry import ChannelOrder, Flip, Resampled, Rotation, Shift
from .loss import Batch, LaneBroadcast, NonFinite, Region, TileBySlice, Unwritten
from .memory import AxisOrder, Layout, Stride
from .precision import FlushedSubnormals, HalfOverflow, HalfRounding, IntThroughFloat
from .values import Activation, Affine, ChannelMix

_FAULT_CLASSES: tuple[type[Fault], ...] = (
    *(Layout, Stride, AxisOrder, Offset, Size, Reshape),
    *(Shift, Flip, Rotation, ChannelOrder, Resampled),
    *(Reinterpret, Sign),
    *(Affine, ChannelMix, Activation),
    *(Unwritten, Batch, LaneBroadcast, TileBySlice, Region, NonFinite),
    *(HalfOverflow, HalfRounding, FlushedSubnormals, IntThroughFloat),
)
FAULTS = {fault_class.kind: fault_class for fault_class in _FAULT_CLASSES}
