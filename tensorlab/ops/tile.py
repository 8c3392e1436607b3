"""Tile: repeat a tensor along its axes, at once or in steps. Its kernel is device/tile.cl."""

from collections.abc import Sequence

from ..device.copy import enqueue_copy
from ..device.environment import Environment, shared_environment
from ..device.tensor import Tensor, upload
from ..errors import Error, parse_integers
from ..layout.axes import DEFAULT_LAYOUTS, parse_sides
from ..layout.catalog import PLAIN, get_storage
from ..layout.descriptor import TensorDescriptor, get_cached_descriptor
from ..layout.storage import Storage


def tile(
    tensor: object, reps: int | Sequence[int], *, storage: str | Storage | None = None
) -> Tensor:
    """Repeat a device tensor as `np.tile` would, bit for bit. An array is uploaded first.

    The result is in `storage`, by default that of the input, and has no border.

    >>> t = tl.upload([[1, 2, 3]], "texture_2d", dtype="int8")
    >>> tl.tile(t, (1, 2)).raw()
    array([1, 2, 3, 1, 2, 3, 0, 0], dtype=int8)
    """
    source = tensor if isinstance(tensor, Tensor) else upload(tensor)
    descriptor = infer_tile_descriptor(source.descriptor, reps, storage)
    with source.env.lock_and_synchronize():
        output = Tensor.allocate(descriptor, source.env)
        _enqueue_tile(source, output)
    return output


def infer_tile_descriptor(
    source: TensorDescriptor, reps: int | Sequence[int], storage: str | Storage | None = None
) -> TensorDescriptor:
    """Return the descriptor of Tile's output. As in NumPy, missing axes are added at the front."""
    reps = parse_integers("reps", reps, minimum=1)
    if not 1 <= len(reps) <= 5:
        raise Error(f"Tile takes 1 to 5 multiples, one for each axis; got {reps}.")
    rank = max(len(reps), len(source.shape))
    pairs = zip(_prepend_ones(source.shape, rank), _prepend_ones(reps, rank), strict=True)
    shape = tuple(size * multiple for size, multiple in pairs)
    layout = source.layout
    if rank > len(layout):
        is_custom = layout != DEFAULT_LAYOUTS[len(layout)]
        gains_batch = is_custom and rank == len(layout) + 1 and "B" not in source.axes
        layout = f"B{layout}" if gains_batch else DEFAULT_LAYOUTS[rank]
    storage = get_storage(storage or source.storage_spec)
    return get_cached_descriptor(shape, source.dtype, storage, layout, 0)


def _prepend_ones(values: tuple[int, ...], length: int) -> tuple[int, ...]:
    return (1,) * (length - len(values)) + values


def _enqueue_tile(source: Tensor, output: Tensor) -> None:
    layout = output.descriptor.layout
    if layout.endswith(source.descriptor.layout):
        enqueue_copy(source.memory, output.memory)
        return
    # The new axes renamed the old ones, such as BHWC to HWDC, so go through NumPy's own order.
    plain = tile(source, 1, storage=PLAIN)
    renamed = plain.descriptor.replace(
        shape=_prepend_ones(source.shape, len(layout)), layout=layout
    )
    enqueue_copy(plain.memory.view(renamed), output.memory)


class Tile:
    """Tile as an inference engine runs it: configure, allocate, fill, run.

    >>> op = tl.Tile()
    >>> op.configure(tl.TensorDescriptor((2, 3), "int8"), (1, 2)).shape
    (2, 6)
    >>> op.allocate()
    >>> op.fill([[1, 2, 3], [4, 5, 6]])
    >>> op.run().download().tolist()
    [[1, 2, 3, 1, 2, 3], [4, 5, 6, 4, 5, 6]]
    """

    STATES = ("new", "configured", "allocated", "filled")
    NEXT_STEPS = ("configure", "allocate", "fill")
    input: TensorDescriptor
    output: TensorDescriptor

    def __init__(self, env: Environment | None = None) -> None:
        self.env = env
        self.state = "new"
        self._unused_output: Tensor | None = None

    def configure(
        self,
        input: TensorDescriptor,
        multiples: int | Sequence[int],
        output: TensorDescriptor | None = None,
    ) -> TensorDescriptor:
        """Infer the output's descriptor, or check the given one. Nothing is allocated yet."""
        self._require_state("configure", "new", "configured")
        for descriptor in input, output or input:
            if not isinstance(descriptor, TensorDescriptor):
                raise Error(
                    f"`input` and `output` must be tl.TensorDescriptor; got {descriptor!r}."
                )
        inferred = infer_tile_descriptor(input, multiples, PLAIN if output else None)
        if output and output.plain != inferred:
            raise Error(
                f"`output` must be {inferred.dtype} {inferred.layout} {inferred.shape}; "
                f"got {output}. Omit it to have it inferred."
            )
        self.input = input
        self.output = output or inferred
        self.state = "configured"
        return self.output

    def request_padding(
        self, input: int | Sequence[int] = 0, output: int | Sequence[int] = 0
    ) -> None:
        """Request at least this border. Each side keeps the largest request."""

        def grow(descriptor: TensorDescriptor, request: int | Sequence[int]) -> TensorDescriptor:
            sides = parse_sides("padding", request)
            return descriptor.replace(padding=tuple(map(max, descriptor.padding, sides)))

        self._require_state("request_padding", "configured")
        self.input, self.output = grow(self.input, input), grow(self.output, output)

    def allocate(self) -> None:
        """Allocate device memory for both tensors, which freezes their layouts."""
        self._require_state("allocate", "configured")
        env = shared_environment(self.env)
        self._unused_output = Tensor.allocate(self.output, env)
        self._source = Tensor.allocate(self.input, env)
        self.state = "allocated"

    def fill(self, array: object) -> None:
        """Write the input's values."""
        self._require_state("fill", "allocated", "filled")
        self._source.write(array)
        self.state = "filled"

    def run(self) -> Tensor:
        """Run the kernel and return the output. A later run does not overwrite that tensor."""
        self._require_state("run", "filled")
        env = self._source.env
        with env.lock_and_synchronize():
            output = self._unused_output or Tensor.allocate(self.output, env)
            self._unused_output = None
            _enqueue_tile(self._source, output)
        return output

    def _require_state(self, step: str, *valid_states: str) -> None:
        if self.state in valid_states:
            return
        state_index = self.STATES.index(self.state)
        if state_index < self.STATES.index(valid_states[0]):
            advice = f"Call {self.NEXT_STEPS[state_index]}() first."
        else:
            advice = "allocate() froze the layout; create a new tl.Tile() to change it."
        raise Error(f"Cannot {step}: this Tile is {self.state}. {advice}")

    def __repr__(self) -> str:
        if self.state == "new":
            return "Tile (new)"
        return f"Tile ({self.state}): {self.input} -> {self.output}"
