"""Runs the speed benchmarks in processor time. Linux only: it pins itself to one core."""

import argparse
import importlib
import os

PARTS = ["sampling", "whole_fit", "scaling", "startup"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    parts = parser.parse_args().parts or PARTS
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before NumPy counts its threads
    for part in parts:
        importlib.import_module(f"benchmarks.speed.{part}").main()


if __name__ == "__main__":
    main()
