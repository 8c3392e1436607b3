import re

import pytest

import tensorlab as tl
from tensorlab.course.curriculum import (
    BUILTIN_NOTEBOOK_DIRECTORY,
    list_taught_fault_kinds,
    list_taught_storages,
)
from tensorlab.course.exercise import load_builtin_exercises
from tensorlab.course.notebooks import list_code, list_notebooks, read_notebook
from tensorlab.diagnosis.faults import FAULTS

PATHS = list_notebooks(BUILTIN_NOTEBOOK_DIRECTORY)
NOTEBOOKS = {path.stem: read_notebook(path) for path in PATHS}
LESSONS = [name for name in NOTEBOOKS if re.match(r"(?!00)\d\d_", name)]
GLOSSARY_ROW = re.compile(r"\| \*\*(.+?)\*\* \|.*\((\w+)\.ipynb\) \|")
# These terms are also everyday words, or occur inside another term, before their definition.
AMBIGUOUS_TERMS = {"buffer", "half", "precision", "window"}


def get_prose(lesson):
    """Return the Markdown of a lesson without its code, links, headings and opening question."""
    text = "\n".join(
        each.source for each in NOTEBOOKS[lesson].cells if each.cell_type == "markdown"
    )
    return re.sub(r"(?m)`[^`]*`|\[[^]]*\]\([^)]*\)|^#.*|^\*\*.*\?\*\*$", "", text)


def get_output_text(lesson):
    outputs = [output for cell in NOTEBOOKS[lesson].cells for output in cell.get("outputs", ())]
    return "\n".join(each.get("text") or each.data.get("text/plain", "") for each in outputs)


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_notebook_is_saved_executed_and_small(path):
    notebook = NOTEBOOKS[path.stem]
    assert path.stat().st_size < 1_000_000
    assert "widgets" not in notebook.metadata
    assert all(cell.get("execution_count", True) for cell in notebook.cells)


def test_each_exercise_is_set_in_its_lesson_in_its_own_words():
    for name, exercise in load_builtin_exercises().items():
        notebook = NOTEBOOKS[exercise.lesson]
        assert any(f'tl.exercise("{name}").check(' in code for code in list_code(notebook)), name
        assert any(exercise.task in cell.source for cell in notebook.cells), name


def test_each_term_is_bold_at_its_first_use():
    rows = GLOSSARY_ROW.findall(NOTEBOOKS["glossary"].cells[0].source)
    assert len(rows) > 50
    prose = {lesson: get_prose(lesson) for lesson in LESSONS}
    problems = []
    for term, defining_lesson in rows:
        bold_prefix = r"\*\*" if term in AMBIGUOUS_TERMS else ""
        pattern = re.compile(rf"(?i){bold_prefix}\b{re.escape(term)}s?\b")
        lesson, use = next((name, m) for name in LESSONS if (m := pattern.search(prose[name])))
        is_bold = prose[lesson].count("**", 0, use.end()) % 2
        if lesson != defining_lesson or not is_bold:
            problems.append(
                f"{term} in {lesson}: {prose[lesson][use.start() - 30 : use.end() + 9]}"
            )
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("lesson", [each for each in LESSONS if list_taught_storages(each)])
def test_outputs_name_only_taught_storages_and_causes(lesson):
    text = get_output_text(lesson)
    storages = {name for name in re.findall(r"\w+", text) if name in tl.STORAGES} - {"buffer"}
    own_storages = re.findall(r'tl\.Storage\("(\w+)"', "".join(list_code(NOTEBOOKS[lesson])))
    assert storages <= {*list_taught_storages(lesson), *own_storages}
    causes = " ".join(re.findall(r"Cause[^:]*: ([\w +]+):", text))
    assert set(causes.split()) & FAULTS.keys() <= set(list_taught_fault_kinds(lesson))
