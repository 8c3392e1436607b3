"""How large a device's memory objects may be, and whether a tensor fits."""

from dataclasses import dataclass

from ..errors import Error, parse_integers
from .descriptor import TensorDescriptor

SIDE_NAMES = ("width", "height", "depth")


@dataclass(frozen=True)
class Limits:
    """A device's limits; `None` is no limit.

    Image limits count texels. `image_2d` and `image_3d` are one number, or one for each side.

    >>> tall = tl.TensorDescriptor((1, 2000, 8, 12), "float16", "texture_2d")
    >>> tl.Limits(image_2d=4096).problem(tall)
    'texture_2d needs a height of 6,000, and the limit is 4,096'
    """

    max_bytes: int | None = None
    image_buffer: int | None = None
    image_2d: int | tuple[int, ...] | None = None
    image_3d: int | tuple[int, ...] | None = None
    layers: int | None = None

    def __post_init__(self) -> None:
        side_counts = {"max_bytes": 1, "image_buffer": 1, "image_2d": 2, "image_3d": 3, "layers": 1}
        for name, side_count in side_counts.items():
            value = getattr(self, name)
            if value is None:
                continue
            sides = parse_integers(name, value, minimum=0)
            if len(sides) not in (1, side_count):
                raise Error(f"`{name}` takes at most {side_count} integer(s); got {value!r}.")
            # Equal sides become one number, so that equal limits compare equal.
            object.__setattr__(self, name, sides[0] if len(set(sides)) == 1 else sides)

    def get_extent_limits(self, memory: str) -> dict[str, int | None]:
        """Return the limit on each coordinate of a kind of memory object, x first."""
        if memory == "image_2d":
            return _name_sides(self.image_2d, 2)
        if memory == "image_3d":
            return _name_sides(self.image_3d, 3)
        if memory == "image_array":
            return _name_sides(self.image_2d, 2) | {"layer count": self.layers}
        return _name_sides(self.image_buffer if memory == "image_buffer" else None, 1)

    def problem(self, descriptor: TensorDescriptor) -> str | None:
        """Return a description of the first limit that `descriptor` exceeds, or None."""
        limits = self.get_extent_limits(descriptor.storage_spec.memory)
        limits["byte count"] = self.max_bytes
        sizes = (*descriptor.extent, descriptor.nbytes)
        for (name, limit), size in zip(limits.items(), sizes, strict=True):
            if limit is not None and size > limit:
                return (
                    f"{descriptor.storage} needs a {name} of {size:,}, and the limit is {limit:,}"
                )
        return None


def _name_sides(limit: int | tuple[int, ...] | None, side_count: int) -> dict[str, int | None]:
    sides = limit if isinstance(limit, tuple) else (limit,) * side_count
    return dict(zip(SIDE_NAMES, sides, strict=False))
