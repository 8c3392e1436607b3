"""Turn candidate index maps into fits: add an order of the channels, and a value map."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..layout.dtypes import Array
from .chain import Chain
from .channel_matching import estimate_channel_orders
from .correlation import convert_to_bits, standardize
from .faults.base import IndexFault
from .faults.extent import Size
from .faults.geometry import MAX_COLOUR_COUNT, ChannelOrder, Flip, Shift
from .faults.memory import Layout, Stride
from .memory_search import has_fourth_channel
from .problem import Problem, read_values
from .scoring import EXACT_ERROR, MIN_LOST_WEIGHT, MIN_PIXEL_COUNT, Fit
from .value_search import ValueMap, generate_channel_mixes, generate_value_maps

MAX_VALUE_SEARCH_COUNT = 3
MIN_SCORE_RATIO = 0.5  # Of the best score so far. Fits below it are dropped.
MAX_ALTERNATIVE_COUNT = 4


class Fitter:
    """Fits chains to one problem's sample. Chains that read the same offsets share their fits."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.fits: list[Fit] = []
        self._equivalents: dict[int, list[Chain]] = {}
        self._best_score = 0.0
        self._keys: dict[Chain, int] = {}

    def add(self, chains: Iterable[Chain]) -> None:
        """Fit `chains`, with other orders of the channels, and the best with value maps."""
        problem, fits = self.problem, list(self._align(chains))
        if any(_is_exact(fit) for fit in fits):
            self.fits += fits
            return
        scores = {fit: _score(problem, fit) for fit in fits}
        reordered = [chain for fit in fits for chain in self._reorder_channels(fit)]
        scores |= {fit: _score(problem, fit) for fit in self._align(reordered)}
        is_first_round = not self.fits
        self._best_score = max([self._best_score, *scores.values()])
        limit = -1 if is_first_round else MIN_SCORE_RATIO * self._best_score
        self.fits += [fit for fit in scores if scores[fit] >= limit]
        if any(_is_exact(fit) for fit in scores):
            return
        ranked = sorted(
            (fit for fit in scores if scores[fit] >= limit), key=scores.__getitem__, reverse=True
        )
        for fit in ranked[:MAX_VALUE_SEARCH_COUNT]:
            if scores[fit] >= 0.85 * self._best_score or (is_first_round and fit is self.fits[0]):
                self._add_value_maps(fit, generate_value_maps(fit, problem.decoded.dtype))
        if 1 < problem.info.channel_count <= MAX_COLOUR_COUNT:  # A mix includes any order.
            for fit in [fit for fit in ranked if not _moves_channels(fit.chain)][
                :MAX_VALUE_SEARCH_COUNT
            ]:
                self._add_value_maps(fit, generate_channel_mixes(fit))

    def _add_value_maps(self, fit: Fit, value_maps: Iterable[ValueMap]) -> None:
        for value_faults in value_maps:
            if self.problem.allows(*value_faults):
                self.fits.append(replace(fit, chain=replace(fit.chain, value_faults=value_faults)))

    def list_equivalents(self, fit: Fit) -> list[Chain]:
        """Return the chain of `fit` and the equally short ones that read the same offsets."""
        chains = self._equivalents[self._keys[replace(fit.chain, value_faults=())]]
        chains = sorted(chains, key=_get_cost)
        if any(type(fault) is Layout for fault in chains[0].index_faults):
            chains = [chain for chain in chains if not _restates_spare_lanes(chain)]
        cheapest = [
            replace(chain, value_faults=fit.chain.value_faults)
            for chain in chains
            if len(chain.links) <= len(chains[0].links)
            and _get_cost(chain) <= _get_cost(chains[0]) + 6
        ]
        return cheapest[:MAX_ALTERNATIVE_COUNT]

    def _align(self, chains: Iterable[Chain]) -> Iterator[Fit]:
        """Yield a fit for each chain that is new, or cheaper than its known equivalents."""
        problem = self.problem
        for chain in sorted(dict.fromkeys(chains), key=_get_cost):
            if chain in self._keys or not problem.allows(*chain.index_faults):
                continue
            offsets = chain.locate(problem.sample_offsets)
            offsets = np.where(offsets < problem.decoded.size, offsets, -1)
            is_storage = any(isinstance(fault, Layout) for fault in chain.index_faults)
            if offsets.max() < 0 or (is_storage and has_fourth_channel(problem, offsets)):
                continue
            self._keys[chain] = hash(offsets.tobytes())
            equivalents = self._equivalents.setdefault(self._keys[chain], [])
            equivalents.append(chain)
            if min(equivalents, key=_get_cost) is chain:
                yield _create_fit(problem, chain, offsets)

    def _reorder_channels(self, fit: Fit) -> Iterator[Chain]:
        info = self.problem.info
        if "C" not in info.axes or _moves_channels(fit.chain):
            return
        count = info.channel_count
        orders = estimate_channel_orders(fit.actual, fit.expected)
        if (
            self.problem.fillers
        ):  # They may be overwritten values, or a ReLU's zeros with an offset.
            orders += estimate_channel_orders(self.problem.hide_fillers(fit.actual), fit.expected)
        for order in dict.fromkeys(orders):
            faults: list[IndexFault] = [ChannelOrder(order)]
            steps = set(np.diff(order) % count)
            if count > MAX_COLOUR_COUNT and steps == {count - 1} and order[-1] == 0:
                faults.append(Flip(info.get_name("C")))
            if count > MAX_COLOUR_COUNT and steps == {1}:
                by = (order.index(0) + count // 2) % count - count // 2
                faults.append(Shift(info.get_name("C"), by, "wrap"))
            for fault in faults:
                yield replace(fit.chain, index_faults=(fault, *fit.chain.index_faults))


def _create_fit(problem: Problem, chain: Chain, offsets: Array) -> Fit:
    """Read the sample of actual at `offsets`, which `chain` located."""
    info, actual, is_present = problem.info, read_values(problem.decoded, offsets), offsets >= 0
    is_copy = np.zeros_like(is_present)
    if "B" in info.axes and info.get_size("B") > 1:
        batch = info.compute_index("B", problem.sample_offsets)
        first_offsets = problem.sample_offsets[:64] - batch[:64] * info.get_step("B")
        firsts, is_later = read_values(problem.decoded, chain.locate(first_offsets)), batch[:64] > 0
        is_same = np.isclose(actual[:64], firsts, rtol=0.01, atol=0)[is_later & (firsts != 0)]
        if is_same.size and is_same.mean() > 0.9:
            is_copy = batch > 0
    return Fit(
        chain,
        actual,
        problem.expected_sample,
        is_present,
        is_copy,
        _weigh_loss(problem, chain, actual),
    )


def _weigh_loss(problem: Problem, chain: Chain, actual: Array) -> float:
    """Return the cost of a lost value. If it were free, dropping data would explain anything."""
    shifts = [fault for fault in chain.index_faults if isinstance(fault, Shift)]
    if shifts and all(shift.fill in ("zero", "edge") for shift in shifts):
        return 0.5
    # The loss is plausible as far as the values that the chain does not read are zeros.
    is_lost = np.isnan(actual)
    scale = problem.info.size / actual.size
    unread_count = problem.nonzero_count - np.count_nonzero(actual[~is_lost]) * scale
    lost_count = np.count_nonzero(problem.expected_sample[is_lost]) * scale
    return float(np.clip(unread_count / max(lost_count, 1), MIN_LOST_WEIGHT, 1))


def _is_exact(fit: Fit) -> bool:
    return bool(fit.is_present.all() and np.mean(fit.errors > EXACT_ERROR) < 1e-3)


def _moves_channels(chain: Chain) -> bool:
    return any(
        isinstance(fault, ChannelOrder)
        or (isinstance(fault, Flip | Shift) and fault.axis in ("C", "I"))
        for fault in chain.index_faults
    )


def _restates_spare_lanes(chain: Chain) -> bool:
    """Whether `chain` only pads the channels, which a storage describes better."""
    return any(
        (isinstance(fault, Stride) and fault.pads_channels(info))
        or (isinstance(fault, Size) and len(fault.shape or ()) > 1)
        for fault, info in chain.links
    )


def _get_cost(chain: Chain) -> float:
    # The fitted bits only break ties: a pitch is no less likely than a storage for being exact.
    return (
        chain.complexity
        + min(chain.count_fitted_bits(0), 1000) / 100
        + max(chain.count_fitted_bits(0) - 24, 0)
    )


def _score(problem: Problem, fit: Fit) -> float:
    """Return the bits that a linear fit would save, for the tensor or for each channel."""

    def score_rows(actual: Array, expected: Array) -> float:
        is_valid = np.isfinite(actual) & np.isfinite(expected)
        x, y = (standardize(np.where(is_valid, each, np.nan)) for each in (actual, expected))
        return float(convert_to_bits(np.sum(x * y, -1) ** 2, is_valid.sum(-1)).sum())

    row_count = max(128, 4096 // fit.actual.shape[1])
    actual, expected = problem.hide_fillers(fit.actual[:row_count]), fit.expected[:row_count]
    bits = score_rows(actual.reshape(1, -1), expected.reshape(1, -1))
    return max(bits, score_rows(actual.T, expected.T)) if len(actual) >= MIN_PIXEL_COUNT else bits
