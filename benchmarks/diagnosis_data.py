"""Real photos and real activations, each as a reference and as a correct but noisy run."""

import functools
import importlib.util
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference_networks import load_network, run_float

# Photographs that ship with scikit-image.
PHOTO_NAMES = (
    *("astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png"),
    *("rocket.jpg", "ihc.png", "hubble_deep_field.jpg", "retina.jpg"),
)
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
NETWORK_INPUT_COUNT = 6
NETWORK_LAYER_COUNTS = {"mobilenet": 21, "resnet": 9}


@dataclass(frozen=True)
class Run:
    """Arrays in BHWC order."""

    expected: np.ndarray
    noisy: np.ndarray
    before_relu: np.ndarray | None = None  # The noisy run without its last activation.
    source_photo: Image.Image | None = None  # What `expected` was resized from.


@functools.cache
def open_photo(name):
    directory = Path(importlib.util.find_spec("skimage").origin).parent / "data"
    return Image.open(directory / name).convert("RGB")


def crop_photo(generator, name):
    photo = open_photo(name)
    width, height = (int(side * generator.uniform(0.5, 1)) for side in photo.size)
    left, top = (
        generator.integers(photo.width - width + 1),
        generator.integers(photo.height - height + 1),
    )
    return photo.crop((left, top, left + width, top + height))


def quantize(arrays):
    """Round to 8 bits with one scale and zero point, and dequantize."""
    low, high = min(min(map(np.min, arrays)), 0), max(map(np.max, arrays))
    scale = (high - low) / 255
    return [(np.rint(array / scale) * scale).astype(np.float32) for array in arrays]


def create_photo_runs(generator, noise):
    """Return two runs of one preprocessing, on crops of two photos."""
    height, width = generator.integers(24, 129, 2).tolist()
    if generator.random() < 0.3:
        width = height
    form = generator.choice(["uint8", "unit", "normalized"])
    batch_size = generator.choice([1, 1, 1, 2])
    runs = []
    for name in generator.choice(PHOTO_NAMES, 2, replace=False):
        crops = [crop_photo(generator, name) for _ in range(batch_size)]
        pixels = np.stack([crop.resize((width, height), Image.Resampling.BOX) for crop in crops])
        if form == "uint8":  # Decoders differ by one level.
            steps = generator.choice([-1, 0, 0, 0, 1], pixels.shape)
            noisy = (pixels + steps).clip(0, 255).astype(np.uint8)
            runs.append(Run(pixels, noisy, source_photo=crops[0] if batch_size == 1 else None))
            continue
        mean, std = (MEAN, STD) if form == "normalized" else (np.float32(0), np.float32(1))
        half = (pixels.astype(np.float16) * np.float16(1 / 255) - mean.astype("f2")) / std.astype(
            "f2"
        )
        runs.append(Run((pixels / np.float32(255) - mean) / std, half.astype(np.float32)))
    return add_quantization(runs) if noise == "8-bit" and form != "uint8" else runs


def add_quantization(runs):
    return [
        replace(run, noisy=noisy)
        for run, noisy in zip(runs, quantize([run.noisy for run in runs]), strict=True)
    ]


@functools.cache
def create_network_input(seed, index):
    generator = np.random.default_rng([seed, index])
    name = np.random.default_rng(seed).permutation(PHOTO_NAMES)[index]
    pixels = np.float32(crop_photo(generator, name).resize((112, 96))) / 255
    return ((pixels - MEAN) / STD).transpose(2, 0, 1)[None]


@functools.cache
def run_network(network, seed, index):
    """Return a `Run` for each layer. The noisy one rounds every partial sum to half."""
    layers = load_network(network)[: NETWORK_LAYER_COUNTS[network]]
    # Each clamped layer gets a twin without its activation.
    twins = [
        replace(layer, name=f"{layer.name}.linear", maximum=None)
        for layer in layers
        if layer.maximum
    ]
    image = create_network_input(seed, index)
    expected = run_float(layers, image)
    half = run_float((*layers, *twins), image, np.float16, np.float16)
    expected, half = (
        {name: array.transpose(0, 2, 3, 1) for name, array in each.items()}
        for each in (expected, half)
    )
    return [Run(expected[name], half[name], half.get(f"{name}.linear")) for name in expected]


def create_activation_runs(generator, noise, seed):
    """Return one layer's activations for two different inputs."""
    network = generator.choice(list(NETWORK_LAYER_COUNTS))
    layer = generator.integers(NETWORK_LAYER_COUNTS[network])
    batch_size = generator.choice([1, 1, 1, 2])
    # Leaving out up to 3 channels gives counts that are not multiples of 4.
    channels = slice(generator.choice([0, 0, 1, 2, 3]), None)
    runs = []
    for indices in generator.permutation(NETWORK_INPUT_COUNT)[: 2 * batch_size].reshape(2, -1):
        batch = [run_network(network, seed, index)[layer] for index in indices]

        def join(arrays):
            return None if arrays[0] is None else np.concatenate(arrays)[..., channels]

        runs.append(
            Run(
                join([run.expected for run in batch]),
                join([run.noisy for run in batch]),
                join([run.before_relu for run in batch]),
            )
        )
    return add_quantization(runs) if noise == "8-bit" else runs


def create_runs(generator, seed):
    """Return a label and two runs: photos or activations, with half or 8-bit noise."""
    noise = generator.choice(["half", "8-bit"])
    if generator.random() < 0.5:
        return f"photo, {noise}", create_photo_runs(generator, noise)
    return f"activations, {noise}", create_activation_runs(generator, noise, seed)
