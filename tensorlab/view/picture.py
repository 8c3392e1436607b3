"""A finished picture: text, drawings and a scene, as a viewer, HTML, SVG, PNG or plain text."""

import os
import textwrap
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import Error, parse_choice, parse_integers
from ..layout.axes import Shape
from . import saved_html
from .drawing import MONOSPACE, Drawing, build_svg_document, draw_caption, stack_drawings
from .figures import draw_figure, plot_overviews
from .scene import Scene
from .svg_scene import draw_scene

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .widget import Viewer

MAX_LINE_LENGTH = 135


class Picture:
    """What `tl.show` returns. It displays itself in a notebook, and can be saved.

    From top to bottom it has `lines` of text (one that starts with a space is code), `figure`,
    `drawing`, `scene` and `footer`. `description` is the graphics as text.

    >>> picture = tl.show(tl.TensorDescriptor((2, 3), "int8"), at=(1, 2))
    >>> picture.svg[:4], picture.selection
    ('<svg', (1, 2))
    """

    def __init__(
        self,
        lines: Sequence[str] = (),
        drawing: Drawing | None = None,
        description: Sequence[str] = (),
        figure: "Figure | None" = None,
        *,
        scene: Scene | None = None,
        footer: Drawing | None = None,
    ) -> None:
        self.lines = list(lines)
        self.drawing = drawing
        self.description = list(description)
        self.scene = scene
        self.footer = footer
        self.viewer: Viewer | None = None  # The widget that displayed it last.
        self._figure = figure

    def replace_lines(self, lines: Sequence[str]) -> "Picture":
        """Return the same graphics under other text."""
        return Picture(
            lines,
            self.drawing,
            self.description,
            self._figure,
            scene=self.scene,
            footer=self.footer,
        )

    @property
    def selection(self) -> Shape | None:
        """The index of the selected element. A click in the viewer sets it, and so can Python."""
        return self.scene.selection if self.scene else None

    @selection.setter
    def selection(self, index: Sequence[int] | None) -> None:
        if index is not None:
            if self.scene is None:
                raise Error(f"The picture shows no tensor, so `selection` cannot be {index!r}.")
            self.scene.target = self.scene.build_target(parse_integers("selection", index, 0))
        elif self.scene:
            self.scene.target = None
        if self.viewer is not None and self.viewer.picture is self:
            self.viewer.send_selection()

    @cached_property
    def figure(self) -> "Figure | None":
        """The matplotlib figure that the picture was given, or the overview of a large tensor."""
        return self._figure or (plot_overviews(self.scene) if self.scene else None)

    @cached_property
    def header(self) -> Drawing | None:
        """The graphics above the scene."""
        if self._figure is None:
            return self.drawing
        return stack_drawings([draw_figure(self._figure), *filter(None, [self.drawing])])

    @property
    def html(self) -> str:
        """HTML that needs no kernel. Where scripts run, a small tensor is interactive."""
        return self._format_html(saved_html.MAX_OUTPUT_SCENE_BYTES)

    def _format_html(self, max_scene_bytes: int) -> str:
        description = " ".join(self.description)
        return saved_html.wrap_picture(
            saved_html.format_lines(self.lines, self.scene)
            + saved_html.format_drawing(self.header, description)
            + saved_html.format_scene(self.scene, description, max_scene_bytes)
            + saved_html.format_drawing(self.footer, "")
        )

    @property
    def svg(self) -> str:
        """The whole picture as one SVG document with a white background."""
        captions = []
        for line in self.lines:
            attributes = "font-weight='bold'" if line[:6] in saved_html.VERDICT_COLORS else ""
            if line.startswith(" "):
                attributes = f"xml:space='preserve' {MONOSPACE}"
            for part in textwrap.wrap(line, MAX_LINE_LENGTH):
                caption = draw_caption(part, attributes)
                captions.append(
                    caption._replace(width=1.1 * caption.width) if attributes else caption
                )
        text = stack_drawings(captions, gap=1) if captions else None
        parts = [text, self.header, self.scene and draw_scene(self.scene), self.footer]
        drawing = stack_drawings([part for part in parts if part])
        return build_svg_document(drawing, " ".join(self.description), is_standalone=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a .svg, .html or .png file."""
        file = Path(path).expanduser()
        file_type = parse_choice("file type", file.suffix, (".svg", ".html", ".png"))
        if file_type == ".html":
            head = "<meta charset='utf-8'><meta name='color-scheme' content='light dark'>"
            body = self._format_html(saved_html.MAX_FILE_SCENE_BYTES)
            content = f"<!doctype html>{head}<title>tensorlab</title>{body}".encode()
        else:
            content = self.svg.encode()
        if file_type == ".png":
            import cairosvg

            content = cairosvg.svg2png(content, scale=2)
        try:
            file.write_bytes(content)
        except OSError as error:
            raise Error(f"Cannot save {file}: {error.strerror}.") from error

    def display(self, text: str | None = None) -> None:
        """Display the picture in IPython. `text` replaces it where only text can be shown."""
        from IPython import get_ipython
        from IPython.display import display

        if not hasattr(get_ipython(), "kernel"):
            display({"text/plain": text or repr(self)}, raw=True)
        elif self.scene is None:
            display({"text/html": self.html, "text/plain": text or repr(self)}, raw=True)
        else:
            from .widget import Viewer

            if self.viewer is None or not self.viewer.closes_with_output:
                self.viewer = Viewer(self, closes_with_output=True)
            self.viewer.display(text=text)

    def _ipython_display_(self) -> None:
        self.display()

    def _repr_html_(self) -> str:
        return self.html

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/html": self.html}

    def __repr__(self) -> str:
        return "\n".join([*self.lines, *self.description])
