"""Render the cells of a notebook and their saved outputs as HTML."""

import base64
import html
from collections.abc import Mapping

import pygments
from bs4 import BeautifulSoup
from nbconvert.filters.ansi import strip_ansi
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from ..feedback import render_hints
from .markdown import render_markdown
from .solutions import Solution, find_definitions, list_exercise_names

# Jupyter Book uses the same tag.
REMOVE_TAG = "remove-cell"
SOLUTION_TAG = "solution"
RASTER_MIME_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
# Elements of an output that make sense only while a kernel runs.
KERNEL_ONLY_SELECTOR = ".tl-needs-kernel, .tl-progress"


def render_cell(cell: NotebookNode, solutions: Mapping[str, Solution]) -> str:
    """Return the HTML of one cell. A cell that holds a solution is folded."""
    tags = cell.metadata.get("tags", ())
    if REMOVE_TAG in tags or cell.cell_type == "raw" or not cell.source.strip():
        return ""
    if cell.cell_type == "markdown":
        content = render_markdown(cell.source, cell.get("attachments"))
    else:
        content = _render_code_cell(cell, solutions)
    if SOLUTION_TAG in tags:
        content = _fold("Solution", content)
    return f"<section class='cell'>{content}</section>"


def _render_code_cell(cell: NotebookNode, solutions: Mapping[str, Solution]) -> str:
    code = _highlight(cell.source, "c" if cell.source.startswith("%%kernel") else "python")
    outputs = BeautifulSoup("".join(map(_render_output, cell.outputs)), "html.parser")
    for element in outputs.select(KERNEL_ONLY_SELECTOR):
        element.decompose()

    replies = outputs.select(".tl-feedback")
    names = [str(reply["data-exercise"]) for reply in replies]
    if ".check(" in cell.source:
        names += list_exercise_names(cell.source)
    is_solved = any(reply["data-verdict"] == "PASSED" for reply in replies)
    for element in outputs.select(".tl-feedback[data-verdict=UNANSWERED], .tl-feedback > details"):
        element.decompose()

    content = f"{code}{outputs}"
    if find_definitions(cell.source):
        content = _fold("Definition of the exercise, with its solution", content)
    elif is_solved or ".solution()" in cell.source:
        content = _fold("Solution", content)
    for name in dict.fromkeys(names):
        if solution := solutions.get(name):
            content += render_hints(solution.hints)
            if solution.worked:
                content += _fold("Worked solution", _highlight(solution.worked, solution.language))
    return content


def _render_output(output: NotebookNode) -> str:
    if output.output_type == "stream":
        content = _render_text(output.text)
    elif output.output_type == "error":
        content = _render_text(f"{output.ename}: {output.evalue}")
    else:
        content = _render_data(output.data)
    return f"<div class='output'>{content}</div>" if content else ""


def _render_data(data: Mapping[str, str]) -> str:
    """Render the richest representation that needs no kernel."""
    if "text/html" in data:
        return data["text/html"]
    description = html.escape(data.get("text/plain", ""))
    if "image/svg+xml" in data:
        encoded = base64.b64encode(data["image/svg+xml"].encode()).decode()
        return f"<img src='data:image/svg+xml;base64,{encoded}' alt='{description}'>"
    for mime_type in RASTER_MIME_TYPES:
        if mime_type in data:
            return f"<img src='data:{mime_type};base64,{data[mime_type]}' alt='{description}'>"
    for mime_type in "text/markdown", "text/latex":
        if mime_type in data:
            return render_markdown(data[mime_type])
    if any("widget" in mime_type for mime_type in data):
        return ""
    return _render_text(data.get("text/plain", ""))


def _render_text(text: str) -> str:
    return f"<pre>{html.escape(strip_ansi(text))}</pre>" if text.strip() else ""


def _highlight(source: str, language: str) -> str:
    return pygments.highlight(source, get_lexer_by_name(language), HtmlFormatter())


def _fold(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>{content}</details>"
