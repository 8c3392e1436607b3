"""Show which exercises are solved, by lesson."""

import html
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

from .curriculum import BUILTIN_NOTEBOOK_DIRECTORY
from .exercise import get_exercises
from .notebooks import get_notebook_title, read_notebook
from .progress_file import get_progress_path, read_solved_names

CELL_STYLE = "text-align:left;vertical-align:top;padding:3px 10px"


@dataclass(frozen=True)
class LessonProgress:
    title: str
    notebook: str  # A relative path, or "" for exercises that name no lesson.
    solved: tuple[str, ...]
    unsolved: tuple[str, ...]

    def format_count(self) -> str:
        return f"{len(self.solved)} of {len(self.solved) + len(self.unsolved)}"


@dataclass(frozen=True, repr=False)
class Progress:
    """What `tl.show_progress` returns. It displays itself as a table with links."""

    lessons: tuple[LessonProgress, ...]

    @property
    def solved(self) -> list[str]:
        return [name for lesson in self.lessons for name in lesson.solved]

    @property
    def unsolved(self) -> list[str]:
        return [name for lesson in self.lessons for name in lesson.unsolved]

    @property
    def headline(self) -> str:
        return f"{len(self.solved)} of {len(self.solved) + len(self.unsolved)} exercises solved."

    def __repr__(self) -> str:
        lines = [self.headline]
        for lesson in self.lessons:
            lines.append(f"{lesson.title}: {lesson.format_count()}")
            for label, names in (("solved", lesson.solved), ("open", lesson.unsolved)):
                if names:
                    lines.append(f"  {label}: {', '.join(names)}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        header = _render_row("th", ["Lesson", "Count", "Solved", "Open"])
        rows = "".join(map(_render_lesson, self.lessons))
        return (
            f"<div class='tl-progress tex2jax_ignore mathjax_ignore'><p><b>{self.headline}</b></p>"
            f"<table style='margin-left:0;table-layout:auto'>{header}{rows}</table></div>"
        )


def show_progress() -> Progress:
    """List the solved and open exercises of each lesson, with links to the notebooks.

    >>> _ = tl.exercise("slice_count").check(lambda C: (C + 3) // 4)
    >>> "slice_count" in tl.show_progress().solved
    True
    """
    solved_names = read_solved_names(get_progress_path())
    exercises = get_exercises()
    names_by_lesson: dict[str, list[str]] = {}
    for name, exercise in exercises.items():
        names_by_lesson.setdefault(exercise.lesson, []).append(name)
    # A teacher's exercise is unknown to a kernel that has not run its definition.
    for name in sorted(solved_names - exercises.keys()):
        names_by_lesson.setdefault("", []).append(name)
    return Progress(
        tuple(
            LessonProgress(
                title=_read_lesson_title(lesson),
                notebook=f"{lesson}.ipynb" if lesson else "",
                solved=tuple(name for name in names if name in solved_names),
                unsolved=tuple(name for name in names if name not in solved_names),
            )
            for lesson, names in names_by_lesson.items()
        )
    )


def _read_lesson_title(lesson: str) -> str:
    path = BUILTIN_NOTEBOOK_DIRECTORY / f"{Path(lesson).name}.ipynb"
    if path.is_file():
        return get_notebook_title(read_notebook(path), lesson)
    return lesson or "Other exercises"


def _render_lesson(lesson: LessonProgress) -> str:
    title = html.escape(lesson.title)
    if lesson.notebook:
        title = f"<a href='{urllib.parse.quote(lesson.notebook)}'>{title}</a>"
    total = len(lesson.solved) + len(lesson.unsolved)
    bar = f"<progress value='{len(lesson.solved)}' max='{total}' style='width:4em'></progress>"
    count = f"<span style='white-space:nowrap'>{bar} {lesson.format_count()}</span>"
    solved = " ".join(f"✓&nbsp;{html.escape(name)}" for name in lesson.solved)
    return _render_row("td", [title, count, solved, html.escape(", ".join(lesson.unsolved))])


def _render_row(tag: str, cells: list[str]) -> str:
    content = "".join(f"<{tag} style='{CELL_STYLE}'>{cell}</{tag}>" for cell in cells)
    return f"<tr>{content}</tr>"
