"""Regenerates the paper's Table 2 and its figures: `python -m benchmarks.paper --jobs 2`.

A stopped run resumes, unless the code has changed.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.paper import asymptotics, bias, criteria, densities, identifiability, risk
from benchmarks.paper.runner import Runner
from benchmarks.resuming import folder_for_this_code

# The columns where the published risks are much higher are run again with a weaker search.
DOUBTFUL, FEW_STARTS, HIGHER_POWER = [(1, 50), (2, 50)], 1, 7


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2, help="worker processes")
    parser.add_argument("--replications", type=int, default=1000, help="for Table 2 and Figure 2")
    parser.add_argument("--output", type=Path, default=Path("output/paper"))
    args = parser.parse_args()
    run = Runner(folder_for_this_code(args.output / "replications"), args.jobs)

    def study(replicate, settings, replications):
        return {each: run(replicate, each, replications) for each in settings}

    def save(name, figure):
        figure.savefig(args.output / f"paper-{name}.png", dpi=100)
        plt.close(figure)

    results = study(risk.replicate, risk.COLUMNS, args.replications)
    weaker = {
        column: run(risk.replicate_with, (*column, FEW_STARTS, HIGHER_POWER), args.replications)
        for column in DOUBTFUL
    }
    cells = risk.table(results)
    cells.to_csv(args.output / "table-2.csv", index=False)
    report = (
        f"{risk.markdown(cells)}\nMean ratio to the published values: {cells.ratio.mean():.3f}. "
        f"Cells more than three joint standard errors away: {(cells.z.abs() > 3).sum()}.\n"
        f"The worst P for every sample, in simulation 1 at n = 50: "
        f"{1e3 * risk.worst_choice(results[1, 50]):.1f}.\n\n"
        f"With {FEW_STARTS} EM start and P up to {HIGHER_POWER}:\n\n"
        f"{risk.markdown(risk.table(weaker))}"
    )
    (args.output / "table-2.md").write_text(report, encoding="utf-8")

    save("densities", densities.figure())
    errors = study(bias.replicate, bias.PANELS, args.replications)
    save("risk", bias.figure(errors))
    save("criteria", criteria.figure(study(criteria.replicate, criteria.PANELS, 10), errors))
    indicators = study(identifiability.replicate, identifiability.PANELS, 50)
    save("identifiability", identifiability.figure(indicators))
    posteriors = study(asymptotics.replicate, asymptotics.SETTINGS, 5)
    save("asymptotics", asymptotics.figure(posteriors))
    print(report)


if __name__ == "__main__":
    main()
