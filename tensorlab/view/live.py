"""Controls above a picture that follows them."""

import contextlib
import inspect
import operator
import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from importlib import resources
from typing import Any

import ipywidgets
from IPython import get_ipython
from IPython.display import display
from traitlets import TraitError

from ..errors import Error
from ..layout.axes import Shape
from .controls import create_row
from .drawing import escape
from .picture import Picture
from .show import show
from .widget import Viewer

STYLE_SHEET = resources.files(__package__).joinpath("live.css").read_text("utf-8")


class Live(ipywidgets.VBox):  # type: ignore[misc]
    """Calls `draw` with the values of `controls` at every change.

    Each of `rows` is a widget or a list of widgets. If `draw` raises, `error` holds the message
    and the last picture stays, dimmed.
    """

    def __init__(
        self,
        draw: Callable[..., Any],
        controls: Mapping[str, ipywidgets.Widget],
        rows: Sequence[Any],
        initial: Mapping[str, Any],
    ) -> None:
        self.controls = dict(controls)
        self.viewer = Viewer()
        self.error = ""
        self._draw = draw
        self._lock = threading.RLock()  # Jupyter can deliver changes on another thread.
        self._is_paused = False
        self._has_picture = False
        self._notice = ipywidgets.HTML()
        self._alert = ipywidgets.HTML()
        style = ipywidgets.HTML(f"<style>{STYLE_SHEET}</style>", layout={"display": "none"})
        boxes = [create_row(row) if isinstance(row, Sequence) else row for row in rows]
        super().__init__([style, *boxes, self._notice, self._alert, self.viewer])
        self.add_class("tl-widget")
        for name, control in self.controls.items():
            control.observe(lambda _, name=name: self._handle_change(name), "value")
            control.add_class(f"tl-{name}")
        self.set(**initial)

    @property
    def picture(self) -> Picture:
        """The picture on display."""
        return self.viewer.picture

    @property
    def selection(self) -> Shape | None:
        """The index of the selected element. A click sets it, and so can Python."""
        return self.viewer.selection

    @selection.setter
    def selection(self, index: Sequence[int] | None) -> None:
        self.viewer.selection = index

    def get_values(self) -> dict[str, Any]:
        """Return the value of each control."""
        return {name: control.value for name, control in self.controls.items()}

    def set(self, /, **values: Any) -> None:
        """Change several controls, and draw once. If one rejects its value, none changes."""
        with self._pause_updates():
            previous_values = self.get_values()
            try:
                self.apply_values(values)
            except Error:
                self.assign_values(previous_values)
                raise
            self.refresh()

    def apply_values(self, values: Mapping[str, Any]) -> None:
        """Assign the values that the user chose, and adjust the other controls to them."""
        self.assign_values(values)
        self.adjust_controls(values.keys())

    def assign_values(self, values: Mapping[str, Any]) -> None:
        """Assign values to controls, without drawing."""
        with self._pause_updates():
            for name, value in values.items():
                _assign_value(name, self._get_control(name), value)

    def adjust_controls(self, changed: Collection[str]) -> None:
        """Update the controls that depend on those in `changed`. Subclasses override this."""

    def show_notice(self, text: str) -> None:
        """Show a line between the controls and the picture; "" removes it."""
        self._notice.value = text and f"<div class='tl-notice' role='status'>{escape(text)}</div>"

    def refresh(self) -> None:
        """Draw the picture for the current values."""
        with self._pause_updates():
            try:
                drawn = self._draw(**self.get_values())
                self.viewer.picture = drawn if isinstance(drawn, Picture) else show(drawn)
            except KeyboardInterrupt:
                self._show_error("Drawing was interrupted. Change a control to draw again.")
                raise
            except Exception as error:  # Raised here, it would go to a log that nobody reads.
                self._show_error(str(error) if isinstance(error, Error) else repr(error))
            else:
                self._has_picture = True
                self.error = self._alert.value = ""

    def _show_error(self, message: str) -> None:
        self.error = message
        if not self._has_picture:  # As the picture, the message is in the saved output too.
            self.viewer.picture = Picture(f"⚠ {message}".splitlines())
            return
        markup = re.sub("`([^`]+)`", r"<code>\1</code>", escape(message))
        self._alert.value = (
            f"<div class='tl-error' role='alert'>⚠ {markup}\n"
            "<i>The picture below shows the previous settings.</i></div>"
        )

    def _get_control(self, name: str) -> ipywidgets.Widget:
        if name not in self.controls:
            raise Error(f"Unknown control {name!r}. Choose from: {', '.join(self.controls)}.")
        return self.controls[name]

    def _handle_change(self, name: str) -> None:
        with self._lock:
            if not self._is_paused:
                self.set(**{name: self.controls[name].value})

    @contextlib.contextmanager
    def _pause_updates(self) -> Iterator[None]:
        """Hold the lock, and ignore the changes that this thread makes to controls."""
        with self._lock:
            was_paused, self._is_paused = self._is_paused, True
            try:
                yield
            finally:
                self._is_paused = was_paused

    def _ipython_display_(self) -> None:
        if hasattr(get_ipython(), "kernel"):
            self.viewer.display(self)
        else:
            display({"text/plain": repr(self)}, raw=True)

    def __repr__(self) -> str:
        return self.error or repr(self.picture)


def _assign_value(name: str, control: Any, value: Any) -> None:
    if control.value is value:
        return
    try:
        # The widgets would truncate or clamp, and the picture would not be the requested one.
        if isinstance(control, ipywidgets.IntSlider | ipywidgets.IntText):
            value = operator.index(value)
        is_slider = isinstance(control, ipywidgets.IntSlider | ipywidgets.FloatSlider)
        if is_slider and not control.min <= value <= control.max:
            raise Error(f"`{name}` must be from {control.min} to {control.max}; got {value!r}.")
        control.value = value
    except (TraitError, TypeError) as error:
        if isinstance(control, ipywidgets.Dropdown):
            choices = ", ".join(repr(_get_option_value(option)) for option in control.options)
            raise Error(f"`{name}` cannot be {value!r}. Choose from: {choices}.") from None
        expected_type = type(control.value).__name__
        raise Error(f"`{name}` must be of type {expected_type}; got {value!r}.") from error


def _get_option_value(option: Any) -> Any:
    return option[1] if isinstance(option, tuple) and len(option) == 2 else option


def play(draw: Callable[..., Any], /, **controls: Any) -> Live:
    """Show what `draw` returns, with a control for each keyword argument.

    A list makes a menu, (low, high) a slider and a bool a checkbox, as in `ipywidgets.interact`.
    The defaults of `draw` are the initial values.

    >>> toy = tl.play(lambda C=3: tl.TensorDescriptor((2, C), "int8", "nhwc"), C=(1, 9))
    >>> toy.set(C=5)
    >>> toy.picture.description[0]
    'tensor: int8, WC (2, 5)'
    """
    if not callable(draw):
        raise Error(f"`draw` must be a function; got a {type(draw).__name__}.")
    signature = inspect.signature(draw)
    try:
        signature.bind(**controls)
    except TypeError as error:
        raise Error(f"The controls do not match the parameters of `draw`: {error}.") from None
    widgets = {}
    for name, abbreviation in controls.items():
        parameter = signature.parameters.get(name)
        default = parameter.default if parameter else inspect.Parameter.empty
        widgets[name] = _create_play_control(name, abbreviation, default)
    return Live(draw, widgets, [list(widgets.values())], {})


def _create_play_control(name: str, abbreviation: Any, default: Any) -> ipywidgets.Widget:
    message = f"`{name}` must be a list, (low, high) or a bool; got {abbreviation!r}."
    try:
        control = ipywidgets.interactive.widget_from_abbrev(abbreviation, default)
    except (TraitError, ValueError) as error:
        raise Error(message) from error
    if not isinstance(control, ipywidgets.ValueWidget):
        raise Error(message)
    control.description = name
    control.style.description_width = "initial"
    control.layout.width = "230px"
    return control
