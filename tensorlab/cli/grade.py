"""`tensorlab grade`: run learners' notebooks, and write their grades as CSV."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

from ..errors import Error
from .copy import DEFAULT_DIRECTORY

SANDBOX_NOTICE = "This is not a sandbox: the notebooks run with your permissions."


def add_parser(subparsers: Any) -> None:
    description = "Run learners' notebooks against your exercises, and write a CSV of grades."
    parser = subparsers.add_parser(
        "grade", help=description, description=f"{description} {SANDBOX_NOTICE}"
    )
    parser.add_argument(
        "directory", type=Path, help="holds NAME.ipynb, or a subdirectory NAME, for each learner"
    )
    parser.add_argument(
        "--source",
        type=Path,
        metavar="PATH",
        help="the notebook, module or directory that defines your own exercises; "
        "default: the current directory and tensorlab-course",
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("grades.csv"), help="default: %(default)s"
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=300,
        metavar="SECONDS",
        help="for each notebook; default: %(default)s",
    )
    parser.set_defaults(run=run_grade)


def run_grade(options: argparse.Namespace) -> int:
    from ..course.atomic_write import write_atomically
    from ..course.batch.grade_table import format_csv, list_graded_names
    from ..course.batch.grading import find_submissions, grade_learner, load_teacher_exercises

    if not 0 < options.timeout < math.inf:
        raise Error(f"--timeout must be a number of seconds above 0; got {options.timeout}.")
    if options.output.is_dir() or not options.output.parent.is_dir():
        raise Error(f"--output must be a file in an existing directory; got {options.output}.")
    submissions = find_submissions(options.directory)
    print(SANDBOX_NOTICE)
    sources = [options.source] if options.source else [Path(), *Path().glob(str(DEFAULT_DIRECTORY))]
    teacher = load_teacher_exercises(sources, options.directory)
    if teacher.files:
        files = ", ".join(map(str, teacher.files))
        print(f"Read {len(teacher.pickles)} exercises from {files}.")

    results = []
    for name, paths in submissions.items():
        result = grade_learner(name, paths, teacher, options.timeout)
        results.append(result)
        print("; ".join([f"{name}: {result.solved_count} solved", *result.problems]), flush=True)

    names = list_graded_names(results, teacher)
    unknown_names = {name for result in results for name in result.mentioned_names} - set(names)
    if unknown_names:
        print(
            f"warning: not graded: {', '.join(sorted(unknown_names))}. A learner's copy of an "
            "exercise is never used; give your own with --source.",
            file=sys.stderr,
        )
    write_atomically(options.output, format_csv(results, names))
    print(f"Wrote {len(results)} learners and {len(names)} exercises to {options.output}.")
    return 0
