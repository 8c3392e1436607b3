"""Render Jupyter's Markdown, with mathematics as MathML, which needs no script."""

import html
import re
from typing import Any
from xml.etree import ElementTree

from latex2mathml.converter import convert_to_element
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

# Markdown needs angle brackets around a link target that contains spaces.
TARGET_WITH_SPACES = re.compile(r'\]\(([^()<>"\n]* [^()<>"\n]*\.\w{2,5}(?:#[^()"\n]*)?)\)')
CODE_SPAN = re.compile(r"(?s)(```.*?```|`[^`\n]*`)")
# latex2mathml aligns the rows of align*, but not of these equivalents.
ALIGNED_ENVIRONMENT = re.compile(r"\\(begin|end)\{(?:aligned|gathered|gather\*?|eqnarray\*?)\}")


class _MathMLRenderer(IPythonRenderer):
    def inline_math(self, body: str) -> str:
        return render_math(body, "inline")

    def block_math(self, body: str) -> str:
        return render_math(body, "block")

    def latex_environment(self, name: str, body: str) -> str:
        return render_math(rf"\begin{{{name}}}{body}\end{{{name}}}", "block")


def render_markdown(source: str, attachments: dict[str, Any] | None = None) -> str:
    """Return the HTML of a Markdown cell, with its `attachments` embedded."""
    parts = CODE_SPAN.split(source)
    parts[::2] = [TARGET_WITH_SPACES.sub(r"](<\1>)", text) for text in parts[::2]]
    # The renderer looks an attachment up by its URL, in which spaces are encoded.
    attachments = attachments or {}
    encoded = {name.replace(" ", "%20"): content for name, content in attachments.items()}
    renderer = _MathMLRenderer(
        escape=False, exclude_anchor_links=True, attachments=attachments | encoded
    )
    return MarkdownWithMath(renderer).render("".join(parts))


def render_math(latex: str, display: str) -> str:
    """Return MathML, or the source in a marked element if it is not valid LaTeX."""
    try:
        element = convert_to_element(
            ALIGNED_ENVIRONMENT.sub(r"\\\1{align*}", latex), display=display
        )
    except Exception:  # latex2mathml's exceptions have no common base class.
        return f"<code class='invalid-math'>{html.escape(latex)}</code>"
    # latex2mathml's own serializer leaves the text of \text{...} unescaped.
    for node in element.iter():
        node.text = html.unescape(node.text or "")
    return ElementTree.tostring(element, encoding="unicode")
