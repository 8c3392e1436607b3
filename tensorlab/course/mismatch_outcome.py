"""Explain a failed report to a learner, naming only the causes that have been taught."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..diagnosis.finding import Finding
from ..layout.catalog import STORAGES
from ..validation.report import Report
from .cases import show_without_formulas
from .curriculum import list_taught_fault_kinds, list_taught_storages
from .outcome import Outcome, Verdict, indent_lines


def select_taught_findings(findings: Sequence[Finding], lesson: str) -> list[Finding]:
    """Return the findings that name no fault kind or storage from after `lesson`."""
    kinds, storages = list_taught_fault_kinds(lesson), list_taught_storages(lesson)
    if kinds is None or storages is None:
        return list(findings)
    untaught_storages = set(STORAGES) - set(storages)
    return [
        finding
        for finding in findings
        if set(finding.kinds) <= set(kinds)
        and untaught_storages.isdisjoint(re.findall(r"\w+", str(finding)))
    ]


def explain_mismatch(report: Report, prefix: str, lesson: str) -> Outcome:
    """Return the outcome for a failed `report`; `prefix` names the failing case."""
    findings = select_taught_findings(report.findings, lesson)[:1]
    sentences = report.message.splitlines()
    if report.mismatches:
        sentences.insert(0, f"{report.mismatches:,} of {report.compared:,} values differ.")
    details = [
        *sentences[1:],
        *(_format_cause(report, finding) for finding in findings),
        *indent_lines("\n".join(report.format_mismatches())),
    ]
    picture = None
    if report.subject or report.comparison or report.unmatched_pair:  # Not a compile error.
        picture = show_without_formulas(replace(report, diagnoser=None))
    return Outcome(Verdict.FAILED, prefix + sentences[0], details, picture)


def _format_cause(report: Report, finding: Finding) -> str:
    label, text = report.cause_label, str(finding)
    if report.comparison and finding.expected.size > report.compared:
        label = f"Cause, seen on the larger shape {finding.expected.shape}"
    if len(finding.kinds) == 1 and ". " in text:
        # The next sentence gives the fix, which is the answer.
        text = text.partition(". ")[0] + "."
    return f"{label}: {text}"
