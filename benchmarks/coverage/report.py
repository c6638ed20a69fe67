"""The study's tables, and its targets."""

import numpy as np
import pandas as pd

PERCENT = ["covered", "covered_80", "ellipsoid", "posterior", "wald", "undetermined"]


def cell_table(rows):
    cells = rows.groupby(["group", "name", "n"], sort=False)
    means = cells.mean()
    table = 100 * means[PERCENT]
    table.insert(0, "runs", cells.size())
    table["rmse"] = np.sqrt(means["squared_error"])
    table["width"] = means["width"] / (3.92 * table["rmse"])
    if fixed := [column for column in rows if column.startswith("fixed_")]:
        paired = rows.dropna(subset=fixed, how="all").groupby(["group", "name", "n"]).mean()
        table["vs_best_m"] = np.sqrt(paired["squared_error"] / paired[fixed].min(axis=1))
    return table


def markdown(table):
    digits = {"rmse": 3, "width": 2, "vs_best_m": 2}
    lines = [["scenario", "n", *table.columns], ["---"] * (2 + table.shape[1])]
    for (name, n), row in table.iterrows():
        cells = ["" if pd.isna(v) else f"{v:.{digits.get(c, 0)}f}" for c, v in row.items()]
        lines.append([name, f"{n:,}", *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def too_low(table, column, level):
    """The cells more than three Monte Carlo standard errors below `level` percent."""
    error = np.sqrt(level * (100 - level) / table["runs"])
    return list(table.index[table[column] < level - 3 * error])


def report(rows):
    table = cell_table(rows)
    for group in table.index.unique("group"):
        print(f"\n{group}\n\n{markdown(table.loc[group])}")
    if "main" not in table.index:
        return
    main = table.loc["main"]
    small = main.index.get_level_values("n") == 200
    print("\nMeans over the main cells:", main[PERCENT].mean().round(1).to_dict())
    print("Intervals clearly below 94%:", too_low(main, "covered", 94))
    print("Ellipsoids clearly below 93%:", too_low(main, "ellipsoid", 93))
    print("Width at n = 200:", main["width"][small].agg(["mean", "max"]).round(2).to_dict())
    print(f"Width at n >= 1,000: most {main['width'][~small].max():.2f}")
    print("Mean RMSE by n:", main["rmse"].groupby("n").mean().round(4).to_dict())
    own = rows[rows["group"] == "main"]
    print(f"Of {len(own):,} fits:", own[["flagged", "unconverged"]].sum().to_dict())
