"""Timing, and the table of results."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Call = Callable[[], Any]

MIN_CALL_COUNT, MAX_CALL_COUNT = 5, 200
ROUND_COUNT = 3
MAX_REPEATED_SECONDS = 0.05  # A slower call is timed in the first round only.


class Result(NamedTuple):
    seconds: float
    speedups: dict[str, float]  # By peer.
    copy_count: float | None


results: dict[tuple[str, str], list[Result]] = defaultdict(list)


def measure_median(call: Call, budget_seconds: float = 0.15) -> float:
    """Return the median seconds of at least five calls, after one that warms up."""
    call()
    durations: list[float] = []
    while len(durations) < MIN_CALL_COUNT or (
        sum(durations) < budget_seconds and len(durations) < MAX_CALL_COUNT
    ):
        start = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def measure_in_rounds(subjects: Sequence[Call | float]) -> list[float]:
    """Alternate between the calls, so that a change in the machine's load affects all of them."""
    samples: list[list[float]] = [[] for _ in subjects]
    for _ in range(ROUND_COUNT):
        for subject, medians in zip(subjects, samples, strict=True):
            if not callable(subject):
                medians.append(subject)
            elif not medians or medians[0] < MAX_REPEATED_SECONDS:
                medians.append(measure_median(subject, budget_seconds=0.05))
    return [statistics.median(medians) for medians in samples]


def record(
    name: str,
    size: str,
    case: str,
    ours: Call | float,
    peers: Mapping[str, Call | float] | None = None,
    copy_seconds: float | None = None,
) -> float:
    """Print and keep our time, its ratio to each peer's, and its ratio to a plain copy's."""
    peers = peers or {}
    seconds, *peer_seconds = measure_in_rounds([ours, *peers.values()])
    speedups = {peer: each / seconds for peer, each in zip(peers, peer_seconds, strict=True)}
    copy_count = seconds / copy_seconds if copy_seconds else None
    ratios = [
        f"{speedup:.{2 if speedup < 1 else 1}f}x {peer}" for peer, speedup in speedups.items()
    ]
    if copy_count:
        ratios.append(f"{copy_count:.2f} copies")
    print(
        f"{name:<22}{size:>6}  {case:<50}{seconds * 1e3:9.3f} ms  {', '.join(ratios)}", flush=True
    )
    results[name, size].append(Result(seconds, speedups, copy_count))
    return seconds


def format_summary() -> str:
    """Return a Markdown table with the median case of each call and size, and the worst."""

    def format_spread(values: list[float], find_worst: Callable[..., float], style: str) -> str:
        if len(values) < 2:
            return format(values[0], style) if values else ""
        return f"{statistics.median(values):{style}} ({find_worst(values):{style}})"

    lines = ["| call | size | ms | × each peer | copies |", "|---|---|---|---|---|"]
    for (name, size), cases in results.items():
        peers = dict.fromkeys(peer for case in cases for peer in case.speedups)
        speedups = []
        for peer in peers:
            ratios = [case.speedups[peer] for case in cases if peer in case.speedups]
            speedups.append(f"{format_spread(ratios, min, '.1f')} {peer}")
        milliseconds = format_spread([case.seconds * 1e3 for case in cases], max, ".3g")
        copies = format_spread([case.copy_count for case in cases if case.copy_count], max, ".2f")
        lines.append(f"| {name} | {size} | {milliseconds} | {', '.join(speedups)} | {copies} |")
    return "\n".join(lines)
