"""The rounds of the search. Each proposes index maps, at a higher cost than the one before."""

from collections.abc import Iterable, Iterator

from .chain import Chain
from .faults.extent import Size
from .faults.geometry import Rotation, Shift
from .index_search import Match, Screen, add_size_fault, generate_chains, list_transforms
from .memory_search import MemoryMap, generate_memory_maps
from .problem import Problem
from .scanning import scan_plain_memory, scan_storages


def try_in_place(problem: Problem) -> Iterator[Chain]:
    info = problem.info
    yield add_size_fault(problem, problem.create_chain())
    if info.channel_count == 3 and 3 * problem.decoded.size == info.size:  # It may be grey.
        yield problem.create_chain(Size(info.resize({"C": 1}).shape))


def try_known_maps(problem: Problem) -> Iterator[Chain]:
    info = problem.info
    screen = Screen(problem, info)
    matches = screen.find_matches(generate_memory_maps(problem, info), list_transforms(problem))
    if matches and screen.is_perfect(matches[0]):
        yield from _refine(screen, [], matches)
        return
    yield from _refine(screen, [*matches[:1], Match(0, (), [()])], matches)
    if (
        info.image_axes
        and problem.allows(Rotation())
        and min(map(info.get_size, info.image_axes)) > 1
    ):
        screen = Screen(problem, Rotation().get_output(info))
        memory_maps = generate_memory_maps(problem, screen.middle)
        unpaired = (
            each for each in memory_maps if not any(getattr(fault, "read", None) for fault in each)
        )
        rotated = screen.find_matches(unpaired, [(Rotation(90),), (Rotation(270),)])
        if rotated and _get_best_bits(rotated) >= 0.6 * _get_best_bits(matches):
            yield from _refine(screen, rotated[:1], rotated)


def _get_best_bits(matches: list[Match]) -> float:
    return max((match.bits for match in matches), default=0)


def _refine(screen: Screen, starts: list[Match], matches: list[Match]) -> Iterator[Chain]:
    """Yield the chains of `matches`, and of `starts` with up to two shifts of any length."""
    if screen.problem.allows(Shift()):
        for start in {(each.transform, each.memory_maps[0]): each for each in starts}.values():
            if once := screen.add_best_shift(start):
                matches = [*matches, once, screen.add_best_shift(once) or once]
    for match in matches:
        yield from generate_chains(screen.problem, match)


def _try_scanned_maps(problem: Problem, memory_maps: Iterable[MemoryMap]) -> Iterator[Chain]:
    for match in Screen(problem, problem.info).find_matches(memory_maps, list_transforms(problem)):
        yield from generate_chains(problem, match)


def try_plain_scans(problem: Problem) -> Iterator[Chain]:
    return _try_scanned_maps(problem, scan_plain_memory(problem))


def try_storage_scans(problem: Problem) -> Iterator[Chain]:
    return _try_scanned_maps(problem, scan_storages(problem))


ROUNDS = (try_in_place, try_known_maps, try_plain_scans, try_storage_scans)
