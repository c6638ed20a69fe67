"""Runs the speed benchmarks in processor time. Linux only: it pins itself to one core."""

import argparse
import importlib
import os

PARTS = {  # the module and function, and whether it needs the folder
    "real": ("tasks", "real", True),
    "awkward": ("tasks", "awkward", True),
    "scaling": ("tasks", "scaling", False),
    "cores": ("tasks", "cores", True),
    "sampling": ("sampling", "main", False),
    "whole_fit": ("whole_fit", "main", False),
    "shortcuts": ("shortcuts", "main", False),
    "startup": ("startup", "main", False),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("folder", nargs="?", help="the real data")
    options = parser.parse_args()
    module, function, real = PARTS[options.part]
    if real and options.folder is None:
        parser.error(f"{options.part} needs the folder of real data")
    if module != "tasks":  # whose processes pin themselves
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before NumPy counts its threads
    run = getattr(importlib.import_module(f"benchmarks.speed.{module}"), function)
    run(*[options.folder] * real)


if __name__ == "__main__":
    main()
