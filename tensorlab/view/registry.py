"""The types that draw themselves in `tl.show`, beside tensors, reports and findings."""

import functools
import importlib
import pkgutil
from pathlib import Path

from .picture import Picture


@functools.singledispatch
def build_picture(value: object) -> Picture | None:
    """Return the picture of `value`, or None if its type has no `@build_picture.register`."""
    return None


@build_picture.register
def keep_picture(value: Picture) -> Picture:
    return value


@functools.cache
def import_picture_modules() -> None:
    """Import each `*_pictures` module of this package, which registers its own types."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name.endswith("_pictures"):
            importlib.import_module(f".{module.name}", __package__)
