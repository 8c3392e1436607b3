import base64
import io
import sys
import urllib.parse
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from PIL import Image

from tensorlab.cli import main


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, expected_code=0):
        monkeypatch.setattr(sys, "argv", ["tensorlab", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            sys.exit(main())
        output = "".join(capsys.readouterr())
        assert exit_info.value.code == expected_code, output
        return output

    return run


def write_notebook(name, *cells):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    cells = [new_markdown_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    nbformat.write(new_notebook(cells=cells), name)


def read_page(name):
    return BeautifulSoup(Path("site", name).read_text(encoding="utf-8"), "html.parser")


def list_broken_urls():
    broken = []
    pages = {
        path.resolve(): read_page(path.relative_to("site")) for path in Path("site").rglob("*.html")
    }
    for path, page in pages.items():
        for element in page.select("[href], [src]"):
            url = urllib.parse.urlsplit(element.get("href") or element["src"])
            if url.scheme == "data" or (url.scheme and element.name == "a"):
                continue
            target = (path.parent / urllib.parse.unquote(url.path or path.name)).resolve()
            anchor = urllib.parse.unquote(url.fragment)
            if not target.is_file() or (anchor and not pages[target].find(id=anchor)):
                broken.append(f"{path.name}: {url.geturl()}")
    return broken


def test_export_after_copy_writes_the_edited_course(run_command):
    run_command("copy")
    write_notebook("tensorlab-course/06_tile.ipynb", "# Our <Tile> lesson")
    write_notebook("tensorlab-course/week-2.ipynb", "# Week 2")
    output = run_command("export")
    assert "tensorlab-course:\n  00_tour.ipynb\n" in output
    assert "  week-2.ipynb\n" in output
    assert "warning" not in output
    links = {link["href"]: link.text for link in read_page("index.html").select("main a")}
    assert links["06_tile.html"] == "Our <Tile> lesson"
    assert links["week-2.html"] == "Week 2"


def test_builtin_site_is_self_contained_and_needs_no_kernel(run_command):
    assert "the built-in course is exported" in run_command("export")
    assert list_broken_urls() == []
    for path in Path("site").glob("*.html"):
        text = read_page(path.name).main.text.lower()
        for phrase in "run this cell", "run the cell again", "shift+enter":
            assert phrase not in text, path
    page = read_page("02_slices_of_four.html")
    folded = [each.text for each in page.select("details:not([open])")]
    assert any("Worked solution" in text and "Adding 3 makes" in text for text in folded)


def test_links_images_and_mathematics(run_command):
    png = io.BytesIO()
    Image.new("RGB", (2, 2)).save(png, "png")
    attachment = {"my plot.png": {"image/png": base64.b64encode(png.getvalue()).decode()}}
    write_notebook("unit/extra/notes.ipynb", "[back](../week-1.ipynb) ![](../images/a%20b.png)")
    write_notebook("unit/my lesson.ipynb", "# Mine\n\n## Two `lanes`, really?")
    write_notebook(
        "unit/week-1.ipynb",
        "[a](./my%20lesson.ipynb#Two-lanes,-really?) [b](my lesson.ipynb#two-lanes-really) "
        "[c](<my lesson.ipynb>) <a href='extra/notes.ipynb'>d</a> `[e](not a link.ipynb)`",
        "![](images/a b.png) <img src='../logo.png'>",
        r"$\frac{C}{4}$ $$\begin{aligned} x &= \text{<b>} \\ y &< 1 \end{aligned}$$",
        new_markdown_cell("![](attachment:my%20plot.png)", attachments=attachment),
    )
    Path("unit/images").mkdir()
    for name in "unit/images/a b.png", "logo.png":
        Path(name).write_bytes(png.getvalue())

    assert "warning" not in run_command("export", "--source", "unit")
    assert list_broken_urls() == []
    page = read_page("week-1.html").main
    assert [link["href"].partition("#")[0] for link in page.select("a")] == [
        *["my%20lesson.html"] * 3,
        "extra/notes.html",
    ]
    assert page.code.text == "[e](not a link.ipynb)"
    assert len(page.select("img")) == 3
    assert page.select_one("math mfrac").text == "C4"
    assert len(page.select("math[display=block] mtr")) == 2
    assert page.select_one("mtext").text == "<b>"


def test_problems_are_reported_and_outside_files_are_not_published(run_command):
    Path("grades.csv").touch()
    write_notebook(
        "unit/a.ipynb", r"[x](gone.ipynb) [y](../grades.csv) $\frac{$", new_code_cell("1")
    )
    output = run_command("export", "--source", "unit")
    for warning in "gone.ipynb does not exist", "is outside", "not valid LaTeX", "no saved outputs":
        assert warning in output
    assert sorted(path.name for path in Path("site").iterdir()) == ["a.html", "index.html"]


def test_execute_adds_outputs_and_folds_the_teachers_solution(run_command):
    write_notebook(
        "a.ipynb",
        new_code_cell("import tensorlab as tl\nprint('<', 6 * 7)"),
        new_code_cell(
            "tl.define_exercise('neg', 'Negate.', lambda a: -a, worked='lambda a: 0 - a')"
        ),
        new_code_cell("tl.exercise('neg').check(...)"),
    )
    run_command("export", "--execute")
    page = read_page("a.html").main
    assert "Worked solutionlambda a: 0 - a" in page.text
    for folded in page.select("details"):
        folded.decompose()
    assert "< 42" in page.text
    assert "lambda" not in page.text
    assert "TO DO" not in page.text


def test_unusable_source_is_an_error(run_command):
    write_notebook("one/a.ipynb", "# A")
    write_notebook("two/a.ipynb", "# B")
    Path("two/b.ipynb").write_text("{")
    assert "one, two. Choose one with --source" in run_command("export", expected_code=2)
    assert "not a directory" in run_command("export", "--source", "three", expected_code=2)
    assert "b.ipynb is not a valid" in run_command("export", "--source", "two", expected_code=2)
    assert not Path("site").exists()
