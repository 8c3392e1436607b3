"""Read pictures through Pillow, as (H, W, C) arrays."""

import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from ..errors import Error
from ..layout.dtypes import Array
from .dump import Dump, check_size

# The other formats have short signatures or none, which a raw dump could match by chance.
FORMATS_WITH_SIGNATURES = (
    "PNG",
    "JPEG",
    "BMP",
    "GIF",
    "TIFF",
    "WEBP",
    "AVIF",
    "JPEG2000",
    "PPM",
    "QOI",
    "DDS",
    "PSD",
)
RAW_PIXEL_SUFFIXES = (".rgb", ".rgba", ".bw")  # Pillow takes them for SGI images.


def has_image_suffix(path: Path) -> bool:
    suffix = path.suffix.lower()
    return (
        Image.registered_extensions().get(suffix) in Image.OPEN and suffix not in RAW_PIXEL_SUFFIXES
    )


def is_image(path: Path) -> bool:
    """Whether the file starts with a valid image header."""
    suffix_format = Image.registered_extensions().get(path.suffix.lower())
    formats = [name for name in Image.OPEN if name in (*FORMATS_WITH_SIGNATURES, suffix_format)]
    try:
        with Image.open(path, formats=formats):
            return True
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def read_image(path: Path) -> Dump:
    """Read a picture upright. The frames of an animation or a multi-page TIFF become a batch."""
    try:
        with Image.open(path) as image:
            if _would_lose_bits(image):
                raise Error("16-bit colour would be cut to 8 bits. Save the array as .npy instead.")
            # The further frames of these formats are previews and layers.
            frame_count = 1 if image.format in ("MPO", "PSD") else getattr(image, "n_frames", 1)
            if frame_count == 1:
                return Dump(_convert_frame(image), "image")
            check_size(frame_count * image.width * image.height * 4)
            frames = [_convert_frame(frame) for frame in ImageSequence.Iterator(image)]
            return Dump(np.stack(frames), "image")
    except UnidentifiedImageError as error:
        raise Error(f"It is not a valid {path.suffix} image.") from error
    except (Image.DecompressionBombError, SyntaxError) as error:
        raise Error(str(error)) from error


def _would_lose_bits(image: Image.Image) -> bool:
    if image.mode.startswith(("I", "F")):
        return False
    for tile in getattr(image, "tile", ()):
        is_deep_ppm = (
            tile.codec_name.startswith("ppm") and image.mode == "RGB" and tile.args[-1] > 255
        )
        if is_deep_ppm or tile.codec_name == "SGI16" or re.search(r";16[BLN]", str(tile.args)):
            return True
    return False


def _convert_frame(frame: Image.Image) -> Array:
    upright = ImageOps.exif_transpose(frame)
    if upright.mode in ("P", "PA", "CMYK", "YCbCr"):
        upright = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
    return np.atleast_3d(np.array(upright.convert("L") if upright.mode == "1" else upright))
