"""Find OpenCL devices, and choose one."""

import contextlib
import os

import pyopencl as cl

from ..errors import Error

Device = cl.Device

DRIVER_HELP = """\
To get an OpenCL driver (PoCL runs on the CPU and needs no GPU):
  conda, any system   conda install -c conda-forge pocl-cpu, then activate the environment
  Debian, Ubuntu      sudo apt install pocl-opencl-icd
  Colab               !apt-get install -y pocl-opencl-icd, then restart the session
  macOS, Windows      the conda line above, or your GPU maker's driver
  a GPU on Linux      your GPU maker's driver; inside conda, also install ocl-icd-system
Descriptors, pack, validate, diagnose and show work without one."""


def devices() -> list[Device]:
    """Return every OpenCL device, or an empty list if there is no driver.

    >>> len(tl.devices()) >= 1
    True
    """
    found = []
    with contextlib.suppress(cl.Error):  # The loader reports "no drivers" as an error.
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                found += platform.get_devices()
    return found


def is_gpu(device: Device) -> bool:
    return bool(device.type & cl.device_type.GPU)


def choose_device(selector: Device | int | str | None) -> Device:
    """Return the device with this index or part of a name; for None, the default device."""
    if isinstance(selector, Device):
        return selector
    found = devices()
    if not found:
        raise Error(f"No OpenCL device was found.\n{DRIVER_HELP}")
    listing = "; ".join(f"{index}: {device.name}" for index, device in enumerate(found))
    if selector is None and (setting := os.environ.get("PYOPENCL_CTX")):
        try:
            return cl.choose_devices(interactive=False, answers=setting.split(":"))[0]
        except (cl.Error, RuntimeError) as error:
            raise Error(f"PYOPENCL_CTX={setting} names no device. Found {listing}.") from error
    if selector is None:
        return max(found, key=is_gpu)
    for index, device in enumerate(found):
        has_name = isinstance(selector, str) and selector.lower() in device.name.lower()
        if has_name or selector == index:
            return device
    raise Error(f"There is no device {selector!r}. Pass an index or part of a name: {listing}.")
