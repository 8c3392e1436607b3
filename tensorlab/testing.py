"""pytest fixtures for users' kernels. Installing tensorlab is enough for pytest to find them.

def test_double(tl_storage, tl_precision):
    array = tl.sample((2, 3, 7, 5))
    tl.validate(double(array, storage=tl_storage, precision=tl_precision), array * 2).require()
"""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .device.environment import Environment

# A storage that holds this shape holds any BHWC tensor. Others need B = 1 or a certain C.
GENERAL_SHAPE = (2, 3, 7, 5)


@pytest.fixture(scope="session")
def tl_env() -> "Environment":
    """The Environment that tensorlab's functions use by default."""
    return _get_environment()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Run a test once for each `tl_storage` and `tl_precision` that the device supports."""
    if "tl_storage" in metafunc.fixturenames:
        metafunc.parametrize("tl_storage", _list_activation_storages())
    if "tl_precision" in metafunc.fixturenames:
        metafunc.parametrize("tl_precision", _get_environment().supported_precisions())


def _get_environment() -> "Environment":
    # Imported late: pytest loads this module for every project, whether or not it has a driver.
    from .device.environment import shared_environment

    return shared_environment()


def _list_activation_storages() -> list[str]:
    from .layout.descriptor import TensorDescriptor

    supported_storages = _get_environment().supported_storages()
    descriptors = TensorDescriptor(GENERAL_SHAPE).list_compatible(supported_storages)
    return [each.storage for each in descriptors if not each.storage_spec.is_weights]
