import numpy as np
import pytest
from fault_cases import CASES, DISTINCT, PICTURE, RGB

import tensorlab as tl
from tensorlab.diagnosis.faults import FAULTS

EXTREMES = tl.sample((2, 3, 7, 5), pattern="extremes")
SUITABLE_ARRAYS = {
    "channel_mix": PICTURE,
    "resampled": PICTURE,
    "sign": RGB,
    "tile_by_slice": np.tile(DISTINCT, 2),
    "half_overflow": EXTREMES,
    "flushed_subnormals": EXTREMES,
    "int_through_float": tl.sample((2, 3, 7, 5), "int32", "random"),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_default_fault_is_diagnosed(kind):
    expected = SUITABLE_ARRAYS.get(kind, tl.sample((2, 3, 7, 5), pattern="random"))
    assert tl.diagnose(tl.inject(expected, kind), expected)[0].kinds == (kind,)


# In these cases, actual holds values that the parameters of the main fault do not determine.
UNDETERMINED_CASES = {
    *("header", "unrelated alpha", "box", "two channels", "two values", "one sample for the mean"),
    *("ReLU missing", "ReLU6 missing", "softmax missing", "grey", "grey plane"),
    *(name for name, case in CASES.items() if " " in case.kinds),
}


@pytest.mark.parametrize("name", [name for name in CASES if name not in UNDETERMINED_CASES])
def test_parameters_reproduce_a_fault_written_in_numpy(name):
    case = CASES[name]
    actual = case.add_fault(case.expected)
    finding = tl.diagnose(actual, case.expected)[0]
    injected = tl.inject(case.expected, finding.kind, **finding.parameters).ravel()
    count = min(injected.size, actual.size)
    np.testing.assert_allclose(injected[:count], actual.ravel()[:count], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "parameters", "message"),
    [
        ("channel_order", {"order": (0, 1, 7)}, "`order` must be an integer from -1 to 2; got 7"),
        ("shift", {"fill": "bogus"}, "fill 'bogus'"),
        ("shift", {"axis": "D"}, "needs an axis D, but the layout is BHWC"),
        ("shift", {"by": 1.5}, "`by` must be an integer"),
        ("shift", {"distance": 1}, "Its parameters are axis, by, fill"),
        ("unwritten", {"value": 300}, "`value` must be one number that fits uint8; got 300"),
        ("unwritten", {"start": 9}, "`start` must be an integer from 0 to 3"),
        ("batch", {"rest": -1}, "`rest` must be one number that fits uint8"),
        ("stride", {"stride": 0}, "`stride` must be an integer from 1"),
        ("stride", {"by": "nobody"}, "by 'nobody'"),
        ("axis_order", {"order": "BHHC"}, "must name each axis of BHWC once"),
        ("axis_order", {"how": "bogus"}, "how 'bogus'"),
        ("affine", {"scale": (1, 2)}, "`scale` must be 1 or 3 numbers"),
        ("rotation", {"degrees": 45}, "multiple of 90"),
        ("region", {"box": {"H": range(9)}}, "on H, of size 6"),
        ("flushed_subnormals", {}, "needs a float dtype"),
    ],
)
def test_invalid_parameter_is_named(kind, parameters, message):
    with pytest.raises(tl.Error, match=message):
        tl.inject(RGB, kind, **parameters)
