"""Measures this checkout's release build beside other denoisers, and prints Markdown tables."""

import argparse
import importlib
import os

# Scores are computed in parallel processes, and CPU times must be those of one thread.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

MODULES_BY_COMMAND = {
    "compare": "quality",
    "mix": "mixtures",
    "air": "high_band",
    "paper": "paper",
    "speed": "element_speed",
    "interfaces": "interface_speed",
    "files": "file_speed",
    "mic": "device_latency",
    "echo": "echo",
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/evaluate", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name, module_name in MODULES_BY_COMMAND.items():
        module = importlib.import_module(f".{module_name}", __package__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
