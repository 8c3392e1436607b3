"""The `tensorlab` command. Each module of this package that has `add_parser` is a subcommand."""

import argparse
import importlib
import pkgutil
import sys

from ..errors import Error

DEFAULT_COMMAND = "lab"
ERROR_EXIT_CODE = 2


def main() -> None:
    parser = argparse.ArgumentParser(
        "tensorlab", description="See how GPU inference engines store tensors."
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for module_info in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f".{module_info.name}", __name__)
        if hasattr(module, "add_parser"):
            module.add_parser(subparsers)

    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments.insert(0, DEFAULT_COMMAND)
    subparser = subparsers.choices.get(arguments[0])
    if subparser and subparser.get_default("passthrough") and not {"-h", "--help"} & {*arguments}:
        options = argparse.Namespace(run=subparser.get_default("run"), arguments=arguments[1:])
    else:
        options = parser.parse_args(arguments)
    try:
        sys.exit(options.run(options))
    except (Error, OSError) as error:
        print(f"tensorlab: {error}", file=sys.stderr)
        sys.exit(ERROR_EXIT_CODE)
