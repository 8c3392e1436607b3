"""`tensorlab export`: write notebooks as a static site."""

import argparse
import sys
from pathlib import Path
from typing import Any


def add_parser(subparsers: Any) -> None:
    description = "Write notebooks as a static site that works offline."
    parser = subparsers.add_parser("export", help=description, description=description)
    parser.add_argument(
        "output_directory", nargs="?", type=Path, default=Path("site"), help="default: %(default)s"
    )
    parser.add_argument(
        "--source",
        type=Path,
        metavar="DIRECTORY",
        help="default: the current directory, or else its only subdirectory with notebooks, "
        "or else the built-in course",
    )
    parser.add_argument(
        "--execute", action="store_true", help="run the notebooks instead of using saved outputs"
    )
    parser.set_defaults(run=run_export)


def run_export(options: argparse.Namespace) -> int:
    from ..course.curriculum import BUILTIN_NOTEBOOK_DIRECTORY
    from ..course.notebooks import find_course_directory
    from ..course.static_site.export import export_site

    source = options.source or find_course_directory(Path.cwd())
    if source is None:
        print(f"{Path.cwd()} has no notebooks, so the built-in course is exported.")
        source = BUILTIN_NOTEBOOK_DIRECTORY
    result = export_site(source, options.output_directory, options.execute)
    print(f"Read {len(result.notebooks)} notebooks from {source}:")
    for path in result.notebooks:
        print(f"  {path.relative_to(source.resolve())}")
    for warning in result.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"Open {options.output_directory / 'index.html'}")
    return 0
