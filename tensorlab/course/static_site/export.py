"""Write one page for each notebook, and an index."""

import os
import tempfile
from dataclasses import dataclass
from importlib import resources
from pathlib import Path, PurePosixPath

import jinja2
from bs4 import BeautifulSoup
from nbconvert.filters.markdown_mistune import InvalidNotebook
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from ...errors import Error
from ...view.bundle import build_viewer_script, remove_viewer_script
from ..atomic_write import write_atomically
from ..execution import execute_notebook
from ..notebooks import get_notebook_title, list_code, list_notebooks, read_notebook
from ..progress_file import PATH_VARIABLE
from .cells import render_cell
from .links import LinkResolver, add_heading_anchors, format_relative_url
from .solutions import Solution, collect_solutions, find_definitions

INDEX_PATH = PurePosixPath("index.html")


@dataclass(frozen=True)
class Page:
    path: PurePosixPath
    title: str
    content: str


@dataclass(frozen=True)
class ExportResult:
    notebooks: list[Path]
    warnings: list[str]


def export_site(source: Path, output_directory: Path, execute: bool = False) -> ExportResult:
    """Export the notebooks in `source` and those they link to. If `execute`, run them first."""
    source = source.resolve()
    if not source.is_dir():
        raise Error(f"The source {source} is not a directory.")
    links = LinkResolver(source, list_notebooks(source))
    if not links.notebooks:
        raise Error(f"The source {source} has no notebook (*.ipynb) to export.")
    code = [cell for path in links.notebooks for cell in list_code(read_notebook(path))]
    code += [path.read_text(encoding="utf-8", errors="replace") for path in source.glob("*.py")]
    solutions = collect_solutions(code)

    # All pages are rendered before any is written, so that an error leaves the old site intact.
    pages = []
    for path in links.notebooks:  # The list grows as links to further notebooks are found.
        notebook = read_notebook(path)
        if execute:
            with tempfile.TemporaryDirectory() as scratch:
                progress_path = str(Path(scratch, "progress.json"))
                execute_notebook(notebook, path, os.environ | {PATH_VARIABLE: progress_path})
        elif _was_never_run(notebook):
            links.warnings.append(f"{path.name} has no saved outputs; --execute runs it first.")
        pages.append(_render_notebook(notebook, path, solutions, links))

    for site_path, path in links.files.items():
        _write_file(output_directory / site_path, path.read_bytes())
    for site_path, text in _render_documents(pages).items():
        _write_file(output_directory / site_path, text.encode())
    return ExportResult(links.notebooks, list(dict.fromkeys(links.warnings)))


def _was_never_run(notebook: NotebookNode) -> bool:
    cells = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    return bool(cells) and not any(cell.execution_count or cell.outputs for cell in cells)


def _render_notebook(
    notebook: NotebookNode, path: Path, solutions: dict[str, Solution], links: LinkResolver
) -> Page:
    solutions = solutions.copy()
    for source in list_code(notebook):
        solutions |= find_definitions(source)
    try:
        content = "\n".join(render_cell(cell, solutions) for cell in notebook.cells)
    except InvalidNotebook as error:
        raise Error(f"{path}: {error}") from error
    page = BeautifulSoup(remove_viewer_script(content), "html.parser")
    add_heading_anchors(page)
    links.rewrite_urls(page, path)
    for element in page.select(".invalid-math"):
        links.warnings.append(f"{path.name}: {element.get_text()!r} is not valid LaTeX.")
    return Page(links.get_page_path(path), get_notebook_title(notebook, path.stem), str(page))


def _render_documents(pages: list[Page]) -> dict[PurePosixPath, str]:
    """Return the HTML document of each page, and an index unless there is an index.ipynb."""
    source = resources.files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(
        source,
        globals={
            "format_url": format_relative_url,
            "index_path": INDEX_PATH,
            "code_style": HtmlFormatter(style="friendly").get_style_defs(".highlight"),
            "viewer_script": build_viewer_script(),
        },
    )
    index = Page(INDEX_PATH, "Contents", "")
    documents = {INDEX_PATH: template.render(page=index, listed=pages, previous=None, next=None)}
    for previous, page, following in zip([None, *pages], pages, [*pages[1:], None], strict=False):
        listed = [each for each in pages if each is not page] if page.path == INDEX_PATH else []
        documents[page.path] = template.render(
            page=page, listed=listed, previous=previous, next=following
        )
    return documents


def _write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
