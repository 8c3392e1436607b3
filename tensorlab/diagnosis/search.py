"""Find the chain of faults that turns the expected tensor into the actual one.

The search runs in rounds, from the cheapest index maps to the most expensive. In each, a small
sample screens the index maps, a larger one fits their value maps, and the best fit is verified on
all the data. The search ends as soon as a chain leaves nothing but noise.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ..comparison.tolerance import Tolerance
from ..errors import Error, parse_choice
from ..layout.axes import parse_layout
from ..layout.catalog import STORAGES
from .chain import Chain, Link
from .decoding_search import list_decodings
from .faults import FAULTS
from .faults.base import Fault
from .faults.extent import Size
from .faults.geometry import Resampled, Shift
from .faults.loss import NonFinite
from .faults.values import Affine, ChannelMix
from .finding import Finding
from .fitting import Fitter
from .loss_search import Mismatches
from .problem import MAX_VALUE_COUNT as MAX_VALUE_COUNT
from .problem import Problem, create_snapshot
from .remainder import Remainder
from .residual import compute_residual
from .rounds import ROUNDS, try_in_place, try_known_maps
from .scoring import Fit, select_best
from .simple_cases import explain_shape, find_constant_fault, is_within_tolerance
from .tensor_info import TensorInfo, list_likely_layouts
from .verification import Explanation, verify

MAX_FINDING_COUNT = 4
# More noise than this may be a small shift of a smooth picture, so the search goes on.
MAX_FINAL_NOISE_IN_PLACE = 3e-3
MAX_FINAL_NOISE = 0.04

Result = tuple[list[Chain], Remainder]


def diagnose(
    actual: object,
    expected: object,
    *,
    atol: float = 0,
    rtol: float = 0,
    layout: str | None = None,
    kinds: Iterable[str] | None = None,
    storages: Iterable[str] | None = None,
) -> list[Finding]:
    """Return the explanations of how `actual` differs from `expected`, simplest first.

    `actual` may be flat, or have another size or dtype. `layout` names the axes of `expected`.
    `kinds` and `storages` limit what is considered. The list is empty if the values match
    within the tolerances, if they differ only by noise, or if no known chain of faults fits.

    >>> expected = tl.sample((1, 2, 2, 3))
    >>> tl.diagnose(expected[..., ::-1], expected)[0].kind
    'channel_order'
    """
    tolerance = Tolerance(atol, rtol)
    allowed_kinds = frozenset(_parse_names("kinds", "fault", kinds, FAULTS))
    allowed_storages = _parse_names("storages", "storage", storages, STORAGES)
    actual, expected = create_snapshot("actual", actual), create_snapshot("expected", expected)
    if not actual.size or not expected.size or expected.ndim > 5:
        return []
    with np.errstate(all="ignore"):
        layouts = (
            [parse_layout(expected.shape, layout)] if layout else list_likely_layouts(expected)
        )
        infos = [TensorInfo(expected.shape, each, expected.dtype) for each in layouts]
        problems = [
            Problem(actual, expected, info, tolerance, allowed_kinds, allowed_storages)
            for info in infos
        ]
        chains, remainder = _explain(problems)
    return [
        Finding(chain, remainder, actual, expected, tolerance, tuple(allowed_storages))
        for chain in chains[:MAX_FINDING_COUNT]
        if chain.links
    ]


def _parse_names(
    parameter: str, noun: str, names: Iterable[str] | None, choices: Iterable[str]
) -> list[str]:
    if names is None:
        return list(choices)
    if not isinstance(names, Iterable):
        raise Error(f"`{parameter}` must be a list of names; got {names!r}.")
    return [
        parse_choice(noun, name, choices) for name in ([names] if isinstance(names, str) else names)
    ]


def _explain(problems: list[Problem]) -> Result:
    """Return equally good chains for the best of `problems`, which differ in their layout."""
    problem = problems[0]
    if is_within_tolerance(problem):
        return explain_shape(problem), Remainder(problem.info.size)
    if fault := find_constant_fault(problem):
        size = problem.info.size
        return [Chain(problem.info, final_links=(Link(fault, problem.info),))], Remainder(
            size, size
        )

    searches = [Search(each) for each in problems]
    # The costly rounds run with the likeliest layout only, and after the cheap ones.
    schedule = [(searches[0], each) for each in ROUNDS[:3]]
    schedule += [(search, each) for search in searches[1:] for each in ROUNDS[:2]]
    for search, search_round in [*schedule, (searches[0], ROUNDS[3])]:
        if search.run(search_round):
            return search.get_result()
    # A less likely layout is preferred only for a fault that it names.
    explained = [
        search
        for search in searches
        if search.explanation and (search is searches[0] or search.explanation.link_count)
    ]
    if explained:
        return min(explained, key=Search.get_rank).get_result()
    return searches[0].explain_non_finite_values()


class Search:
    """The fits found so far for one layout, under each plausible decoding."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.fitters: dict[Fault | None, Fitter] = {}
        self.explanation: Explanation | None = None
        self._verified: dict[Fit, Explanation | None] = {}

    def run(self, search_round: Callable[[Problem], Iterable[Chain]]) -> bool:
        """Add the chains of one round, and return whether the best explanation is final."""
        if not self.fitters:
            self.fitters = {each.decoding: Fitter(each) for each in list_decodings(self.problem)}
        for fitter in self.fitters.values():
            fitter.add(search_round(fitter.problem))
        fits = [fit for fitter in self.fitters.values() for fit in fitter.fits]
        if not fits:
            return False
        # Overwritten or clamped values can imitate another fault, so look for those first.
        if search_round is try_in_place and (plain := self._verify(fits[0])) and any(plain.endings):
            self.explanation = plain
            if _is_final(plain, search_round):
                return True
        explanation = self._verify(select_best(fits, self.problem.tolerance.atol))
        if explanation and _is_better(explanation, self.explanation):
            self.explanation = explanation
        return self.explanation is not None and _is_final(self.explanation, search_round)

    def _verify(self, fit: Fit) -> Explanation | None:
        if fit not in self._verified:
            self._verified[fit] = verify(self.fitters[fit.chain.decoding].problem, fit)
        return self._verified[fit]

    def get_rank(self) -> tuple[bool, int]:
        """Order incomplete explanations: by whether much stays wrong, then by their length."""
        assert self.explanation
        remainder = self.explanation.remainder
        return remainder.mismatch_count > remainder.value_count / 100, self.explanation.link_count

    def get_result(self) -> Result:
        assert self.explanation
        fit = self.explanation.fit
        fitter = self.fitters[fit.chain.decoding]
        chains = [
            replace(chain, final_links=_drop_implied_rounding(chain, ending))
            for chain, ending in itertools.product(
                fitter.list_equivalents(fit), self.explanation.endings
            )
        ]
        if (
            not fit.chain.links
            and self.problem.actual.ndim > 1
            and not self.explanation.remainder.missing_count
        ):
            shape_links = [chain.final_links for chain in explain_shape(self.problem)]
            chains = [
                replace(chain, final_links=(*links, *chain.final_links))
                for links in shape_links
                for chain in chains
            ] or chains
        return chains, self.explanation.remainder

    def explain_non_finite_values(self) -> Result:
        """Report NaN and infinity, which are a fault whatever the other values are."""
        problem, info = self.problem, self.problem.info
        if problem.actual.size != info.size or not problem.allows(NonFinite()):
            return [], Remainder(info.size)
        is_new = ~np.isfinite(problem.actual).reshape(info.shape) & np.isfinite(problem.expected)
        if not is_new.any():
            return [], Remainder(info.size)
        residual = compute_residual(problem, self.fitters[None].fits[0])
        mismatches = Mismatches(residual, is_new)
        wrong_count = int(np.count_nonzero(residual.severity.astype(bool) & ~is_new))
        link = Link(mismatches.describe_non_finite(), info)
        return [Chain(info, final_links=(link,))], Remainder(
            info.size, mismatches.count, wrong_count, residual.snr_db
        )


def _drop_implied_rounding(chain: Chain, ending: tuple[Link, ...]) -> tuple[Link, ...]:
    """Bytes that match as float16 are rounded by definition."""
    if chain.decoding and chain.decoding.get_decoded_dtype() == np.float16:
        return tuple(link for link in ending if link.fault.kind != "half_rounding")
    return ending


def _is_better(new: Explanation, old: Explanation | None) -> bool:
    """Whether a later round's explanation is more than a restatement of lost values."""
    if not old or not old.is_complete or not any(old.endings):
        return True
    loses_less = new.remainder.missing_count < 0.9 * old.remainder.missing_count
    is_shorter = new.link_count < old.link_count
    return loses_less or is_shorter or new.relative_noise < 0.7 * old.relative_noise


def _is_final(explanation: Explanation, search_round: Callable[[Problem], Iterable[Chain]]) -> bool:
    faults = [link.fault for link in explanation.fit.chain.links]
    if not explanation.is_complete:
        # A wrong pitch or offset would disturb more than a small box.
        remainder = explanation.remainder
        is_small_box = 0 < remainder.missing_count < remainder.value_count / 5
        is_rest_right = (
            not faults
            and not remainder.mismatch_count
            and explanation.relative_noise <= MAX_FINAL_NOISE_IN_PLACE
        )
        return is_small_box and is_rest_right and search_round is not try_in_place
    if search_round is try_in_place:
        # On a ramp, a scale or an offset can imitate an index map.
        is_fitted = any(isinstance(fault, Affine | ChannelMix) for fault in faults)
        # In a longer dump, padding looks like values that were not written.
        has_padding = any(explanation.endings) and any(isinstance(fault, Size) for fault in faults)
        return (
            not is_fitted
            and not has_padding
            and explanation.relative_noise <= MAX_FINAL_NOISE_IN_PLACE
        )
    if search_round is try_known_maps and any(
        isinstance(fault, Shift | Resampled) for fault in faults
    ):
        return False  # An offset looks the same, except at the ends of the rows.
    return explanation.relative_noise <= MAX_FINAL_NOISE
