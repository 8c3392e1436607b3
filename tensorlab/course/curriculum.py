"""Where the lessons are, and which storages and fault kinds each of them introduces."""

from pathlib import Path

# A wheel has the notebooks inside the package, and a checkout has them beside it.
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
BUILTIN_NOTEBOOK_DIRECTORY = _PACKAGE_DIRECTORY / "notebooks"
if not BUILTIN_NOTEBOOK_DIRECTORY.is_dir():
    BUILTIN_NOTEBOOK_DIRECTORY = _PACKAGE_DIRECTORY.parent / "notebooks"

# In this lesson, and in a teacher's own, feedback may name any storage or fault.
UNRESTRICTED_LESSON = "10_bug_hunt"
STORAGES_BY_LESSON = {
    "01_tensors_in_memory": ["nhwc", "nchw"],
    "02_slices_of_four": ["buffer"],
    "03_buffers_and_textures": [
        "image_buffer",
        "texture_2d",
        "texture_3d",
        "texture_array",
        "single_texture_2d",
    ],
    "09_other_engines": ["mnn_buffer", "nchw4", "ncnn_planar", "executorch_width", "onednn_8c"],
    "11_convolution": ["ohwi", "oihw", "litert_i4o4"],
}
FAULT_KINDS_BY_LESSON = {
    "01_tensors_in_memory": ["axis_order"],
    "02_slices_of_four": ["layout"],
    "04_the_round_trip": ["half_rounding", "half_overflow"],
    "05_a_first_kernel": ["unwritten", "batch"],
    "06_tile": ["tile_by_slice"],
    "07_borders": ["shift", "stride"],
    "10_bug_hunt": ["sign", "channel_order", "lane_broadcast"],
}


def list_taught_storages(lesson: str) -> list[str] | None:
    """Return the storages introduced up to `lesson`, or None if there is no restriction."""
    return _accumulate(STORAGES_BY_LESSON, lesson)


def list_taught_fault_kinds(lesson: str) -> list[str] | None:
    """Return the fault kinds introduced up to `lesson`, or None if there is no restriction."""
    return _accumulate(FAULT_KINDS_BY_LESSON, lesson)


def _accumulate(names_by_lesson: dict[str, list[str]], lesson: str) -> list[str] | None:
    is_builtin = (BUILTIN_NOTEBOOK_DIRECTORY / f"{lesson}.ipynb").is_file()
    if lesson == UNRESTRICTED_LESSON or not is_builtin:
        return None
    return [name for key, names in names_by_lesson.items() if key <= lesson for name in names]
