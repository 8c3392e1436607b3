"""The one hook through which lower packages reach `view`, which is imported on first display."""

from typing import Any


class Displayable:
    """A base class for objects that a notebook draws with `tl.show`."""

    def _ipython_display_(self) -> None:
        _create_picture(self).display(text=repr(self))

    def _repr_html_(self) -> str:
        return _create_picture(self)._repr_html_()


def _create_picture(subject: Displayable) -> Any:
    from .view.show import show

    return show(subject)
