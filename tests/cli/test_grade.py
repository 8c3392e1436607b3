import csv
import subprocess
import sys

import nbformat
from nbformat.v4 import new_code_cell, new_notebook, new_output

IMPORT = "import tensorlab as tl"
DEFINITION = "tl.define_exercise('negate', 'Return -x.', lambda x: -x, cases=[1, 2])"
RIGHT_ANSWER = "tl.exercise('negate').check(lambda x: 0 - x)"


def write_notebook(path, *sources, outputs=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    cells = [new_code_cell(source, outputs=list(outputs)) for source in (IMPORT, *sources)]
    nbformat.write(new_notebook(cells=cells), path)


def run_grade(directory, *arguments):
    program = "import sys; from tensorlab.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "grade", *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def read_grades(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row.pop("learner"): row for row in csv.DictReader(file)}


def test_grades_come_from_a_new_run_against_the_teachers_exercises(tmp_path):
    write_notebook(tmp_path / "week1.ipynb", DEFINITION)
    submissions = tmp_path / "submissions"
    write_notebook(
        submissions / "Zoë, B" / "week1.ipynb",
        DEFINITION,
        "open('notes.txt', 'w').write('changed'); 1 / 0",
        RIGHT_ANSWER,
        "tl.exercise('slice_count').check(lambda C: ...)",
    )
    (submissions / "Zoë, B" / "notes.txt").write_text("submitted")
    write_notebook(
        submissions / "=1+1.ipynb",
        DEFINITION.replace("x: -x", "x: x"),
        "tl.exercise('negate').check(lambda x: x)",
        "tl.define_exercise('bonus', 'Return 1.', lambda: 1, cases=[()])",
        "import os; os._exit(1)",
        outputs=[new_output("stream", text="PASSED: negate")],
    )
    (submissions / "damaged.ipynb").write_text("{")

    result = run_grade(tmp_path, "submissions")
    assert result.returncode == 0, result.stderr
    assert "not a sandbox" in result.stdout
    assert "not graded: bonus" in result.stderr
    grades = read_grades(tmp_path / "grades.csv")
    assert grades["Zoë, B"] == {
        "solved": "1",
        "total": "2",
        "slice_count": "unanswered",
        "negate": "passed",
        "problems": "code cell 3 raised ZeroDivisionError: division by zero",
    }
    assert grades["'=1+1"] == {
        "solved": "0",
        "total": "2",
        "slice_count": "not run",
        "negate": "failed",
        "problems": "the kernel died in code cell 5",
    }
    assert "not a valid notebook" in grades["damaged"]["problems"]
    assert (submissions / "Zoë, B" / "notes.txt").read_text() == "submitted"


def test_endless_loop_ends_at_the_timeout(tmp_path):
    (tmp_path / "ours.py").write_text(f"{IMPORT}\n{DEFINITION}")
    write_notebook(tmp_path / "in/a.ipynb", "import ours", "while True: print('x')", RIGHT_ANSWER)
    result = run_grade(tmp_path, "in", "--source", "ours.py", "--timeout", "3", "-o", "a.csv")
    assert result.returncode == 0, result.stderr
    row = read_grades(tmp_path / "a.csv")["a"]
    assert (row["negate"], row["problems"]) == ("not run", "timeout after 3 s in code cell 3")


def test_directory_without_notebooks_is_an_error(tmp_path):
    result = run_grade(tmp_path, ".")
    assert result.returncode == 2
    assert "has no notebook" in result.stderr
