"""How often compare_layers names the right layer, in trained networks with a planted fault."""

import functools
import logging
import sys
from pathlib import Path

import numpy as np

import tensorlab as tl

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reference_networks import load_network, load_photo, plant_fault, run_float, run_int8

FAULTS = ("padding", "no_activation", "no_bias", "transposed_kernel", "last_slice")
RUNNERS = {
    "F32_F16": functools.partial(run_float, storage=np.float16),
    "F16": functools.partial(run_float, storage=np.float16, accumulator=np.float16),
    "int8 per channel": run_int8,
    "int8 per tensor": functools.partial(run_int8, per_channel=False),
}
IMAGE_SIDE = 112
TRIAL_COUNT = 2  # For each fault and arithmetic.


def choose_layer_index(layers, fault, generator):
    """Return a random layer that `fault` changes."""
    needs_window = fault in ("padding", "transposed_kernel")
    return generator.choice(
        [
            index
            for index, layer in enumerate(layers)
            if (layer.weights.shape[-1] > 1 or not needs_window)
            and (layer.maximum or fault != "no_activation")
        ]
    )


def main():
    logging.disable(logging.WARNING)  # ONNX Runtime's advice on preprocessing.
    layers, generator = load_network("mobilenet"), np.random.default_rng(1)
    images = [load_photo(IMAGE_SIDE, variant) for variant in range(TRIAL_COUNT)]
    references = [run_float(layers, image) for image in images]
    print("| arithmetic | lowest SNR when correct | false alarms | faults located |")
    print("|---|---|---|---|")
    for arithmetic, run in RUNNERS.items():
        false_alarm_count, lowest_snr_db, missed_faults = 0, np.inf, []
        for image, expected in zip(images, references, strict=True):
            correct = tl.compare_layers(run(layers, image), expected)
            false_alarm_count += correct.first_divergence is not None
            lowest_snr_db = min(lowest_snr_db, *(report.snr_db for report in correct.values()))
            for fault in FAULTS:
                index = choose_layer_index(layers, fault, generator)
                actual = run(plant_fault(layers[: index + 3], index, fault), image)
                if tl.compare_layers(actual, expected).first_divergence != layers[index].name:
                    missed_faults.append(fault)
        fault_count = len(FAULTS) * TRIAL_COUNT
        missed = f" (missed: {', '.join(missed_faults)})" if missed_faults else ""
        print(
            f"| {arithmetic} | {lowest_snr_db:.0f} dB | {false_alarm_count} of {TRIAL_COUNT} "
            f"| {fault_count - len(missed_faults)} of {fault_count}{missed} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
