"""Measure how often `diagnose` is right on real data, and how often it invents a cause.

python benchmarks/diagnosis_accuracy.py --cases 600 --controls 1200 --seed 1
"""

import argparse
import collections
from dataclasses import dataclass, replace

import numpy as np
from diagnosis_data import create_runs
from diagnosis_faults import STAGES, Fault, create_plain_dump
from PIL import Image

import tensorlab as tl

ORDERS = {"BHWC": (0, 1, 2, 3), "BCHW": (0, 3, 1, 2)}
STAGE_WEIGHTS = np.array([5, 2, 3, 3, 5, 2, 2]) / 22
MAX_WRONG_FRACTION = 0.005  # Of the second input's recoverable values, after the repair.


@dataclass(frozen=True)
class Outcome:
    label: str
    kinds: tuple
    findings: list
    is_right: bool


def choose_faults(generator, array, order, count):
    """Return `count` faults that suit `array`, and a plain dump unless one is a memory map."""
    while True:
        stages = generator.choice(list(STAGES), count, replace=False, p=STAGE_WEIGHTS)
        faults, result = [], array
        for stage, creators in STAGES.items():
            arguments = (generator, result, order) if stage == "memory" else (generator, result)
            if stage in stages:
                fault = creators[generator.integers(len(creators))](*arguments)
            elif stage == "memory":
                fault = create_plain_dump(*arguments)
            else:
                continue
            if fault is None:
                break
            faults.append(fault)
            result = fault.apply(result)
        else:
            return faults


def add_outliers(generator, array):
    array = array.copy()
    high = 255 if array.dtype == np.uint8 else 20 * np.abs(array).max()
    array.flat[generator.integers(array.size, size=generator.integers(1, 5))] = high
    return array


def create_source_fault(generator, runs):
    """Sometimes replace the noisy runs by ones with a fault in how they were computed."""
    if runs[0].before_relu is not None and generator.random() < 0.2:
        return Fault("activation", np.asarray), [run.before_relu for run in runs]
    if runs[0].source_photo and generator.random() < 0.2:
        size = runs[0].expected.shape[2:0:-1]
        resized = [
            np.asarray(run.source_photo.resize(size, Image.Resampling.NEAREST))[None]
            for run in runs
        ]
        return Fault("resampled", np.asarray, np.zeros_like, must_be_named=True), resized
    return None, [run.noisy for run in runs]


def apply_faults(faults, array):
    for fault in faults:
        array = fault.apply(array)
    return array


def run_case(seed, number):
    generator = np.random.default_rng([seed, 0, number])
    label, runs = create_runs(generator, seed)
    layout = generator.choice(list(ORDERS))
    order = ORDERS[layout]
    count = generator.choice([2, 3]) if number % 3 == 2 else 1
    source_fault, sources = create_source_fault(generator, runs)
    faults = [source_fault] if source_fault else []
    faults += choose_faults(generator, sources[0], order, count - len(faults))

    first = add_outliers(generator, sources[0]) if generator.random() < 0.5 else sources[0]
    actual = apply_faults(faults, first)
    if generator.random() < 0.5:
        actual = actual.ravel()
    named_layout = layout if generator.random() < 0.5 else None
    findings = tl.diagnose(actual, runs[0].expected.transpose(order), layout=named_layout)

    named_kinds = {kind for finding in findings for kind in finding.kinds}
    is_right = bool(findings) and all(
        fault.kind in named_kinds for fault in faults if fault.must_be_named
    )
    if is_right:
        repaired = findings[0].repair(apply_faults(faults, sources[1]))
        is_right = is_repaired(repaired.transpose(np.argsort(order)), runs, faults)
    kinds = tuple(fault.kind for fault in faults if fault.kind)
    return Outcome(f"{label}, {layout} {runs[0].expected.shape}", kinds, findings, is_right)


def is_repaired(repaired, runs, faults):
    """Whether the second run's values that survive the faults are back, up to their noise."""
    expected = runs[1].expected.astype(np.float64)
    numbers = np.arange(1, expected.size + 1).reshape(expected.shape)
    for fault in faults:
        numbers = fault.move(numbers)
    is_recoverable = np.isin(np.arange(1, expected.size + 1), numbers).reshape(expected.shape)
    if any(fault.kind == "affine" and fault.error for fault in faults):  # It saturates.
        is_recoverable &= (expected > runs[0].noisy.min()) & (expected < runs[0].noisy.max())
    rounding = sum(fault.error for fault in faults) * (np.abs(expected) + expected.std())
    limit = 2 * np.abs(runs[1].noisy - expected).max() + 0.03 * expected.std() + rounding
    is_wrong = is_recoverable & ~(np.abs(repaired - expected) <= limit)
    return is_wrong.sum() <= MAX_WRONG_FRACTION * is_recoverable.sum()


def create_small_array(generator, shape, form):
    if form == "normal":
        return generator.normal(size=shape).astype(np.float32)
    if form == "ReLU":
        return np.maximum(generator.normal(0.3, 1, shape), 0).astype(np.float32)
    if form == "uniform":
        return generator.random(shape)
    return generator.integers(0, {"bytes": 256, "digits": 10}[form], shape, np.uint8)


def run_control(seed, number):
    """Diagnose a pair that has no cause to find: any finding is a false one."""
    generator = np.random.default_rng([seed, 1, number])
    control = ("noise only", "another input", "unrelated small arrays")[number % 3]
    if control == "unrelated small arrays":
        shape = generator.integers(1, 6, generator.integers(1, 5))
        shape[-1] += 3
        label = generator.choice(["normal", "ReLU", "uniform", "bytes", "digits"])
        actual, expected = (create_small_array(generator, shape, label) for _ in range(2))
    else:
        label, runs = create_runs(generator, seed)
        order = ORDERS[generator.choice(list(ORDERS))]
        actual = runs[0 if control == "noise only" else 1].noisy.transpose(order)
        expected = runs[0].expected.transpose(order)
    findings = tl.diagnose(actual, expected)
    return Outcome(f"{label} {expected.shape}", (control,), findings, not findings)


def print_rates(title, groups):
    print(title)
    for name, outcomes in groups.items():
        right_count = sum(outcome.is_right for outcome in outcomes)
        print(
            f"  {name:24}{right_count:5} of {len(outcomes):5}  {right_count / len(outcomes):7.1%}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=60)
    parser.add_argument("--controls", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="print each failure")
    options = parser.parse_args()
    for title, run, count in (
        ("The first finding is right", run_case, options.cases),
        ("Controls with no finding", run_control, options.controls),
    ):
        groups = collections.defaultdict(list)
        for number in range(count):
            outcome = run(options.seed, number)
            if options.verbose and not outcome.is_right:
                print(number, outcome.label, outcome.kinds, outcome.findings[:1], flush=True)
            names = ["all", *outcome.kinds]
            if run is run_case:
                names += [f"chain of {len(outcome.kinds)}", outcome.label.split(",")[0]]
                if not outcome.is_right:
                    names.append(
                        "failed, with a finding" if outcome.findings else "failed, with none"
                    )
            for name in dict.fromkeys(names):
                groups[name].append(replace(outcome, findings=[]))
        print_rates(title, dict(sorted(groups.items())))


if __name__ == "__main__":
    main()
