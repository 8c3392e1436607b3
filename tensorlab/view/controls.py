"""Labelled controls, rows of them, and groups that open on demand."""

from collections.abc import Sequence
from typing import Any

import ipywidgets

from .drawing import escape


def create_control(widget_class: Any, label: str, width: int, **options: Any) -> Any:
    """Return a `widget_class` that is `width` pixels wide, its label included."""
    return widget_class(
        description=label,
        layout={"width": f"{width}px"},
        style={"description_width": "initial"},
        **options,
    )


def create_row(widgets: Sequence[ipywidgets.Widget] = ()) -> ipywidgets.HBox:
    """Return a row that wraps in a narrow window."""
    return ipywidgets.HBox(widgets).add_class("tl-row")


class Group:
    """A labelled row of controls, and the button that opens it.

    >>> group = Group("Tile", [])
    >>> group.set_summary("C × 2")
    >>> group.button.description, group.row.layout.display
    ('Tile: C × 2', 'none')
    """

    def __init__(
        self, title: str, widgets: Sequence[ipywidgets.Widget], is_open: bool = False
    ) -> None:
        self.title = title
        self.button = ipywidgets.ToggleButton(is_open, description=title)
        self.button.add_class("tl-group-button").add_class(f"tl-open-{title.lower()}")
        self.label = ipywidgets.HTML(f"<b>{escape(title)}</b>").add_class("tl-group-title")
        self.row = create_row([self.label, *widgets]).add_class("tl-group-row")
        self.button.observe(lambda _: self._update_visibility(), "value")
        self._update_visibility()

    def set_summary(self, summary: str) -> None:
        """Show the group's non-default values on its button, so that closing it hides no state."""
        if summary:
            self.button.description = f"{self.title}: {summary}"
            self.button.add_class("tl-modified")
        else:
            self.button.description = self.title
            self.button.remove_class("tl-modified")

    def _update_visibility(self) -> None:
        self.row.layout.display = None if self.button.value else "none"


def create_group_bar(groups: Sequence[Group]) -> ipywidgets.VBox:
    """Return the buttons of `groups` in one row, above those groups that are open."""
    buttons = create_row([group.button for group in groups])
    return ipywidgets.VBox([buttons, *(group.row for group in groups)])
