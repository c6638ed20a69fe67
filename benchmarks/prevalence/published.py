"""Three published studies, with `repair=False`."""

import numpy as np
import pandas as pd

import histmix_bayes as hb

OPTIONS = {
    "weight_prior": 1.0,
    "counts": "count",
    "repair": False,
    "draws": 10_000,
    "random_seed": 0,
}
OPTIONS |= {"progressbar": False}
# Joseph, Gyorkos and Coupal's (1995) priors, and a public JAGS run's medians and intervals.
STRONGYLOIDES = {
    "sensitivity": {"stool": (4.44, 13.31), "serology": (21.96, 5.49)},
    "specificity": {"stool": (71.25, 3.75), "serology": (4.1, 1.76)},
}
JAGS_RUN = {
    "prevalence": (0.773, 0.511, 0.924),
    "stool sensitivity": (0.305, 0.222, 0.435),
    "stool specificity": (0.960, 0.907, 0.989),
    "serology sensitivity": (0.887, 0.791, 0.954),
    "serology specificity": (0.695, 0.368, 0.957),
}
HUI_WALTER = {  # their maximum likelihood estimates
    "prevalence 1": 0.0268,
    "prevalence 2": 0.7168,
    "mantoux sensitivity": 0.9661,
    "mantoux specificity": 0.9933,
    "tine sensitivity": 0.9688,
    "tine specificity": 0.9841,
}
COVID_TESTS = ["pcr", "week 1", "week 2", "week 3"]


def estimates(fit):
    shares, accuracy = fit.summary().iloc[::2], fit.accuracy()
    shares.index = [f"prevalence {name}".strip() for name in fit.setup.samples or [""]]
    accuracy.index = accuracy.index.map(" ".join)
    return pd.concat([shares, accuracy])[["mean", "sd", "lower", "upper"]]


def covid(folder):
    """PCR and one antibody test a week, in twelve samples (Kostoulas and others 2021)."""
    table = pd.read_csv(folder / "diagnostic/covid_pcr_antibody.csv").query("Ab == 'IgGM'")
    sums = table.groupby(["Week", "Author"])[list(table)[-4:]].sum()
    rows = [
        {"sample": f"{author} {week}", "pcr": pcr, f"week {week}": antibody, "count": count}
        for (week, author), counts in sums.iterrows()
        for (pcr, antibody), count in zip([(1, 1), (1, 0), (0, 1), (0, 0)], counts, strict=True)
    ]
    priors = dict.fromkeys(COVID_TESTS, (108.19, 2.53)) | {"pcr": (426.36, 4.64)}
    ours = estimates(hb.prevalence(pd.DataFrame(rows), by="sample", specificity=priors, **OPTIONS))
    theirs = pd.read_csv(folder / "diagnostic/covid_published_posterior.csv")
    theirs = theirs[theirs["Analysis"] == "covid_r1_ind_I.R"]
    names = [f"{test} {m}" for m in ("sensitivity", "specificity") for test in COVID_TESTS]
    theirs = theirs.set_axis([*names, *ours.index[:12]])[["Mean", "SD", "Lower95", "Upper95"]]
    return ours.join(theirs.set_axis(["published", "their sd", "from", "to"], axis=1), how="right")


def studies(folder):
    stools = pd.read_csv(folder / "diagnostic/strongyloides.csv")
    fit = hb.prevalence(stools, **STRONGYLOIDES, **OPTIONS)
    print("Strongyloides, median prevalence:", np.median(fit.draws()[:, 0]).round(3))
    theirs = pd.DataFrame(JAGS_RUN, ["published", "from", "to"]).T
    skin = pd.read_csv(folder / "diagnostic/mantoux_tine.csv")
    skin = estimates(hb.prevalence(skin, by="population", **OPTIONS))
    tables = {
        "Strongyloides": estimates(fit).join(theirs, how="right"),
        "Mantoux and Tine": skin.join(pd.Series(HUI_WALTER, name="published"), how="right"),
        "COVID": covid(folder),
    }
    return pd.concat(tables)
