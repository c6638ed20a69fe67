"""python -m benchmarks.correction PART [--replications 100]"""

import argparse

from benchmarks.correction import adjustments, batteries, clusters, specific, wide

PARTS = {
    "batteries": batteries,
    "adjustments": adjustments,
    "clusters": clusters,
    "specific": specific,
    "wide": wide,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--replications", type=int, default=100)
    options = parser.parse_args()
    print(PARTS[options.part].study(options.replications).to_string(float_format="{:.3f}".format))
