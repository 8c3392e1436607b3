"""MobileNetV2 with its trained weights, and what it takes to classify a photograph with it.

The weights come from Hugging Face on first use and stay in its cache.
"""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import Error, parse_integers
from ..layout.dtypes import Array, as_array
from .model import Model, load_model

if TYPE_CHECKING:
    from onnx import ModelProto

    from .run import Run

WEIGHTS_REPOSITORY = "timm/mobilenetv2_100.ra_in1k"
LABELS_REPOSITORY = "microsoft/resnet-50"  # Its configuration names the 1,000 ImageNet classes.
CHANNEL_MEANS = np.array([0.485, 0.456, 0.406], np.float32)
CHANNEL_DEVIATIONS = np.array([0.229, 0.224, 0.225], np.float32)
CROP_FRACTION = 0.875


class Prediction(NamedTuple):
    label: str
    probability: float


def download_file(repository: str, filename: str) -> Path:
    """Return the path of a Hugging Face file, downloading it unless it is cached."""
    try:
        import huggingface_hub
    except ModuleNotFoundError as error:
        raise Error("The example needs huggingface_hub. Install the `models` extra.") from error
    if isinstance(path := huggingface_hub.try_to_load_from_cache(repository, filename), str):
        return Path(path)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, filename))
    except Exception as error:  # Each HTTP library that the client may use has its own classes.
        raise Error(
            f"Cannot download {filename} from the Hugging Face repository {repository}. The "
            f"example needs a network connection once. The cause: {type(error).__name__}: {error}"
        ) from error


def cache_model(name: str, revision: str, build_model: "Callable[[], ModelProto]") -> Path:
    """Return the path of an .onnx file in Hugging Face's cache, building it on first use."""
    from huggingface_hub import cached_assets_path

    from .example_graphs import GRAPH_VERSION

    path = cached_assets_path("tensorlab", name, f"{revision}-{GRAPH_VERSION}") / f"{name}.onnx"
    if not path.exists():
        # Another process must never see a partial file.
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(build_model().SerializeToString())
        os.replace(file.name, path)
    return path


def get_tiny_model_path() -> Path:
    """Return the path of a convolution and a ReLU, as an .onnx file that needs no download."""
    from .example_graphs import build_tiny_model

    return cache_model("tiny", "ones", build_tiny_model)


def get_mobilenet_v2_path() -> Path:
    """Return the path of MobileNetV2 as an .onnx file, whose batch and image sizes are dynamic."""
    weights_path = download_file(WEIGHTS_REPOSITORY, "model.safetensors")
    from safetensors.numpy import load_file

    from .example_graphs import build_mobilenet_v2

    revision = weights_path.parent.name
    return cache_model(
        "mobilenet_v2", revision, lambda: build_mobilenet_v2(load_file(weights_path))
    )


def load_mobilenet_v2(size: int = 224) -> Model:
    """Load MobileNetV2 for one image of `size` x `size` pixels. It was trained at 224."""
    return load_model(get_mobilenet_v2_path(), input_shapes={"image": (1, 3, size, size)})


def load_photo() -> Array:
    """Return matplotlib's sample photograph of Grace Hopper, as uint8 HWC.

    >>> load_photo().shape
    (600, 512, 3)
    """
    from matplotlib import cbook
    from PIL import Image

    with Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as image:
        return np.asarray(image)


def prepare_image(photo: object, size: int = 224) -> Array:
    """Crop, resize and normalize a uint8 RGB photograph into MobileNetV2's BCHW input.

    >>> prepare_image(load_photo(), size=96).shape
    (1, 3, 96, 96)
    """
    from PIL import Image

    pixels = as_array(photo)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (3, 4):
        raise Error(f"`photo` must be uint8 (height, width, 3); got {pixels.dtype} {pixels.shape}.")
    (size,) = parse_integers("size", size, 1)
    height, width = pixels.shape[:2]
    side = min(height, width) * CROP_FRACTION
    box = ((width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2)
    image = Image.fromarray(pixels[..., :3]).resize((size, size), Image.Resampling.BICUBIC, box)
    normalized = (np.asarray(image, np.float32) / 255 - CHANNEL_MEANS) / CHANNEL_DEVIATIONS
    return np.ascontiguousarray(normalized.transpose(2, 0, 1)[None])


def get_top_labels(run: "Run", count: int = 3) -> list[Prediction]:
    """Return the `count` most probable ImageNet classes of a run of MobileNetV2."""
    labels = json.loads(download_file(LABELS_REPOSITORY, "config.json").read_bytes())["id2label"]
    probabilities = run.outputs["probabilities"][0]
    return [
        Prediction(labels[str(index)].split(",")[0], round(float(probabilities[index]), 3))
        for index in np.argsort(-probabilities)[:count]
    ]
