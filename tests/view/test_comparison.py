import re
from xml.etree import ElementTree

import numpy as np
import oracle
import pytest

import tensorlab as tl


def parse_rows(picture):
    return {line.split()[0]: re.split(r"\s\s+", line) for line in picture.description}


def get_verdicts(picture):
    return {name: row[-1] for name, row in parse_rows(picture).items()}


def test_table_counts_texels_and_cache_lines():
    rows = parse_rows(tl.compare((2, 64, 64, 6), "float32", limits=tl.Limits(image_2d=100)))
    assert rows["buffer"][1:4] == ["16,384", "262,144", "25%"]
    # Four columns of two images take 8 texels of 16 bytes; each row of the window takes 6.
    assert rows["buffer"][4:9] == ["2 / 1", "4 / 4", "4 / 2", "1 / 1", "9 / 6"]
    assert rows["texture_2d"][-1] == "no: needs a width of 128, and the limit is 100"
    assert rows["single_texture_2d"][-1] == "no: holds at most 4 channels, but C = 6"


def test_missing_limits_are_named_and_never_give_yes():
    picture = tl.compare((1, 300, 300, 8), limits=tl.Limits(image_2d=4096))
    assert picture.lines[1] == (
        "Limits used: image_2d=4,096. "
        "Not given, so not checked: max_bytes, image_buffer, image_3d, layers."
    )
    verdicts = get_verdicts(picture)
    assert verdicts["texture_3d"] == "unknown: no image_3d given"
    assert verdicts["texture_array"] == "unknown: no layers given"
    assert {name for name in verdicts if verdicts[name] == "yes"} == {"texture_2d", "mnn_image"}


def test_empty_limits_check_nothing():
    picture = tl.compare((4, 4, 4), limits=tl.Limits())
    assert "No limits were given" in picture.lines[1]
    assert "yes" not in get_verdicts(picture).values()


def test_device_or_named_gpu_supplies_the_limits():
    picture = tl.compare((4, 4, 4), storages="texture_3d")
    assert tl.shared_environment().device.name in picture.lines[1]
    assert get_verdicts(picture)["texture_3d"] == "yes"
    phone = tl.compare((1, 20_000, 4), storages="texture_2d", limits="adreno_650")
    assert get_verdicts(phone)["texture_2d"].endswith("the limit is 16,384")


def test_layout_selects_activation_or_weight_storages():
    activations = parse_rows(tl.compare((8, 3, 3, 8), limits=tl.Limits()))
    weights = parse_rows(tl.compare((8, 8, 3, 3), layout="OIHW", limits=tl.Limits()))
    assert activations.keys() & weights.keys() == {"storage"}
    assert activations.keys() | weights.keys() == {"storage", *tl.STORAGES}
    assert weights["storage"][4:6] == ["4 along O", "4 along I"]


@pytest.mark.parametrize(
    ("storage", "layout", "access", "region"),
    [
        ("nchw", "HWC", "3x3", np.s_[19:22, 8:11, 4:8]),
        ("buffer", "CHW", "3x3", np.s_[20:24, 8:11, 3:6]),
        ("onednn_8c", "WHC", "W", np.s_[20:24, 9, 4]),
        ("litert_i4o4", "OWI", "O", np.s_[20:24, 9, 4]),
    ],
)
def test_access_gives_one_letter_to_each_cache_line(storage, layout, access, region):
    array = tl.sample((40, 24, 16), "int32")
    picture = tl.compare(array.shape, "int32", storage, access=access, at=(20, 9, 4), layout=layout)
    offsets = np.flatnonzero(np.isin(oracle.packed(array, storage, layout), array[region]))
    highlights = picture.scene.panels[0].highlights
    assert sorted(highlights) == offsets.tolist()
    pairs = {(offset * 4 // 64, highlight.label) for offset, highlight in highlights.items()}
    assert len(pairs) == len(dict(pairs)) == len({label for _, label in pairs})
    assert f"{storage}: {len(pairs)} cache line" in picture.svg


def test_storage_name_stays_text():
    storage = tl.Storage("<script>&'", "buffer", "BSHW")
    picture = tl.compare((2, 2, 3), storages=[storage], access="W")
    assert "<script>&'" in "".join(ElementTree.fromstring(picture.svg).itertext())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limits": 4096}, "`limits` must be a tl.Limits"),
        ({"limits": "adreno"}, "Did you mean 'adreno_650'"),
        ({"storages": []}, "`storages` is empty"),
        ({"access": "D"}, "Unknown access 'D'"),
        ({"at": (9, 0, 0)}, "not inside"),
    ],
)
def test_invalid_arguments(options, message):
    with pytest.raises(tl.Error, match=message):
        tl.compare((4, 4, 4), **options)
