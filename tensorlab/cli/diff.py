"""`tensorlab diff`: compare two dumps from a script or in CI."""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import Error

if TYPE_CHECKING:
    from ..models.layer_comparison import LayerComparison
    from ..validation.report import Report

SIDES = ("actual", "expected")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "diff",
        help="Compare two array files, or two runs of a network, and say why they differ.",
        description="Compare two array files, or two archives or directories layer by layer. "
        "A value matches if abs(actual - expected) <= atol + rtol * abs(expected).",
        epilog="Exit code: 0 if they match, 1 if they differ, 2 if they cannot be compared.",
    )
    parser.set_defaults(run=run_diff)
    parser.add_argument("actual", type=Path, metavar="ACTUAL", help="the output under test")
    parser.add_argument("expected", type=Path, metavar="EXPECTED", help="the reference")
    parser.add_argument("--atol", type=float, default=0.0, help="absolute tolerance (default 0)")
    parser.add_argument("--rtol", type=float, default=0.0, help="relative tolerance (default 0)")
    parser.add_argument(
        "--max-mismatch-fraction",
        type=float,
        default=0.0,
        metavar="FRACTION",
        help="the fraction of the values that may differ (default 0)",
    )
    parser.add_argument(
        "--ignore-unmatched", action="store_true", help="allow layers that only one run has"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also save a page with pictures")

    group = parser.add_argument_group(
        "reading the files", "Each option also has a form for one file, such as --actual-dtype."
    )
    for name, help_text, settings in (
        ("dtype", "of a raw dump, such as float16, bfloat16 or '>f4' (default: inferred)", {}),
        ("shape", "of a raw dump, such as 1,224,224,3 (default: inferred)", {}),
        ("key", "the one array to compare in an archive or a directory", {}),
        ("channels-first", "the data is CHW, BCHW or BCHWD", {"action": "store_true"}),
    ):
        group.add_argument(f"--{name}", help=help_text, **settings)
        for side in SIDES:
            group.add_argument(f"--{side}-{name}", help=argparse.SUPPRESS, **settings)


def run_diff(options: argparse.Namespace) -> int:
    try:
        passed, result, description = _compare(options)
        if options.html:
            _save_html(result, options.html)
    except (Error, OSError) as error:
        message = _format_error(error)
        if options.json:
            print(json.dumps({"passed": False, "error": message}))
        print(f"tensorlab diff: {message}", file=sys.stderr)
        return 2
    print(json.dumps(description, indent=2, default=_to_json) if options.json else description)
    return 0 if passed else 1


def _compare(options: argparse.Namespace) -> "tuple[bool, Report | LayerComparison, Any]":
    """Return the verdict, the result, and its description as text or for JSON."""
    from ..io.file_comparison import ArraySource, parse_shape
    from ..models.layer_comparison import LayerComparison, compare_sources

    def get_option(side: str, name: str) -> Any:
        return getattr(options, f"{side}_{name}") or getattr(options, name)

    actual, expected = (
        ArraySource(
            getattr(options, side),
            dtype=get_option(side, "dtype"),
            shape=parse_shape(get_option(side, "shape") or ""),
            key=get_option(side, "key"),
            channels_first=get_option(side, "channels_first"),
        )
        for side in SIDES
    )
    result = compare_sources(
        actual,
        expected,
        atol=options.atol,
        rtol=options.rtol,
        max_mismatch_fraction=options.max_mismatch_fraction,
    )
    if not isinstance(result, LayerComparison):
        return result.passed, result, _describe_report(result) if options.json else repr(result)
    passed = result.passed
    if options.ignore_unmatched:
        passed = all(result.values()) and not result.unreadable
    if options.json:
        return passed, result, {"passed": passed} | _describe_layers(result)
    details = [result[result.first_divergence]] if result.first_divergence else []
    return passed, result, "\n\n".join(map(repr, [result, *details]))


def _describe_layers(layers: "LayerComparison") -> dict[str, Any]:
    return {
        "summary": layers.format_summary(),
        "first_divergence": layers.first_divergence,
        "only_in_actual": layers.only_in_actual,
        "only_in_expected": layers.only_in_expected,
        "unreadable": dict(layers.unreadable),
        "layers": {
            name: _describe_report(report, diagnose=name == layers.first_divergence)
            for name, report in layers.items()
        },
    }


def _describe_report(report: "Report", diagnose: bool = True) -> dict[str, Any]:
    description: dict[str, Any] = {
        "passed": report.passed,
        "mismatches": report.mismatches,
        "compared": report.compared,
        "error_class": report.error_class,
        "notes": report.message.splitlines(),
    }
    for name in "max_abs_error", "max_rel_error", "rms_error", "snr_db", "cosine_similarity":
        value = getattr(report, name)
        # JSON has no NaN or infinity.
        description[name] = value if report.comparison and math.isfinite(value) else None
    is_finite = description["max_abs_error"] is not None
    description["suggested_tolerance"] = report.suggest_tolerance() if is_finite else None
    if diagnose:
        description["findings"] = [
            {"kind": each.kind, "kinds": each.kinds, "message": str(each), "code": each.code}
            for each in report.findings
        ]
    return description


def _to_json(value: Any) -> Any:
    return value.item()  # A NumPy scalar.


def _save_html(result: "Report | LayerComparison", path: Path) -> None:
    from ..view.show import show

    if path.suffix.lower() != ".html":
        raise Error(f"--html needs a file name that ends in .html; got {path}.")
    show(result).save(path)


def _format_error(error: Exception) -> str:
    from ..io.dump import OptionError

    if not isinstance(error, OptionError):
        return str(error)
    verb = "Pass" if error.action == "set" else "Leave out"
    return error.format_message(f"{verb} --{error.side}-{error.option}.")
