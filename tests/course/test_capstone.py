"""Lesson 16, run as a learner who has solved it would run it."""

import os
import re

import nbformat

import tensorlab as tl
from tensorlab.course.curriculum import BUILTIN_NOTEBOOK_DIRECTORY
from tensorlab.course.execution import execute_notebook
from tensorlab.course.network.capstone import collect_kernels
from tensorlab.course.notebooks import read_notebook

PATH = BUILTIN_NOTEBOOK_DIRECTORY / "16_capstone.ipynb"
ANSWER = re.compile(r'(?s)^(\w+) = """.*?"""')

# The last line shows that other kernels than the built-in ones ran.
FINAL_CELL = """
print("layers pass:", layers.passed)
print("first divergence:", layers.first_divergence)
print("same bits:", (run.outputs["logits"] == reference.outputs["logits"]).all())
"""


def get_printed_text(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return "".join(output.get("text", "") for output in outputs)


def test_worked_solutions_classify_the_photograph():
    notebook = read_notebook(PATH)
    for cell in notebook.cells:
        cell.source = ANSWER.sub(lambda m: f"{m[1]} = {tl.exercise(m[1]).worked!r}", cell.source)
    notebook.cells.append(nbformat.v4.new_code_cell(FINAL_CELL))
    execute_notebook(notebook, PATH, dict(os.environ))

    text = get_printed_text(notebook)
    assert "BUILT-IN" not in text
    assert "Your kernels run 64 of the 101 layers." in text
    assert re.search(r"\d%  (.*)", text)[1] == "military uniform"
    assert text.endswith("layers pass: True\nfirst divergence: None\nsame bits: False\n")


def test_blank_notebook_says_that_the_built_in_kernels_ran():
    text = get_printed_text(read_notebook(PATH))
    assert "BUILT-IN, until your answer to conv2d passes" in text
    assert "Your kernels run 0 of the 101 layers." in text


def test_wrong_answer_is_not_used():
    assert collect_kernels(add=tl.exercise("add").worked.replace("+", "-")) == {}


def test_answer_keeps_its_block():
    body = """
        for (int j = x; j < min(x + 2, dst_width()); j++)
            dst_write(b, y, j, d, s, p_read(b, y, j, d, s) + q_read(b, y, j, d, s));
    """
    kernels = collect_kernels(add=tl.Operation(body, block={"x": 2}))
    assert kernels["add"].block == {"x": 2}
