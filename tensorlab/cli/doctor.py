"""`tensorlab doctor`: list the devices and test each one."""

import argparse
from typing import TYPE_CHECKING, Any

from ..errors import Error

if TYPE_CHECKING:
    from ..device.environment import Environment
    from ..validation.report import Report

MAX_LISTED_FAILURE_COUNT = 3


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("doctor", help="list the devices, and run a self-test on each")
    parser.set_defaults(run=check_devices)


def check_devices(_: argparse.Namespace) -> int:
    from ..device.discovery import DRIVER_HELP, devices
    from ..device.environment import shared_environment

    results = []
    for index, device in enumerate(devices()):
        try:
            env = shared_environment(device)
            print(f"Device {index}: {env}", flush=True)
            reports = _run_self_test(env)
        except Error as error:
            print(f"Device {index} does not work: {error}\n")
            results.append(False)
            continue
        failures = [report for report in reports if not report]
        for report in failures[:MAX_LISTED_FAILURE_COUNT]:
            print(report)
        print(f"self-test: {len(reports) - len(failures)} of {len(reports)} passed\n")
        results.append(not failures)
    if not any(results):
        print(f"No working OpenCL device was found.\n{DRIVER_HELP}")
    return 0 if results and all(results) else 1


def _run_self_test(env: "Environment") -> list["Report"]:
    from ..kernels.operation import Operation
    from ..ops.round_trip import round_trip
    from ..validation.sample_data import matrix_cases, sample
    from ..validation.validate import validate

    reports = [round_trip(case, env=env) for case in matrix_cases() if not env.problem(case)]
    data = sample((2, 3, 7, 5))
    double = Operation("dst_write(b, y, x, d, s, src_read(b, y, x, d, s) * 2);")
    for storage in "buffer", "texture_2d":
        if storage in env.supported_storages():
            reports.append(validate(double(data, storage=storage, env=env), data * 2))
    return reports
