"""What a latent class paper reports: the criteria of fit, and the locally dependent items."""

from collections.abc import Iterator

from histmix_bayes.checks.direct_effects import DirectEffects
from histmix_bayes.checks.shifts import Shifts
from histmix_bayes.reading.columns import abridged, listed
from histmix_bayes.results.finding import MOST_LISTED
from histmix_bayes.results.record import Record

_FORMATS = {
    "loglik": "log-likelihood {:,.1f}",
    "n_parameters": "{:,.0f} parameters",
    "aic": "AIC {:,.1f}",
    "bic": "BIC {:,.1f}",
    "g2": "G² {:,.1f}",
    "df": "{:,.0f} degrees of freedom",
    "entropy": "entropy {:.2f}",
}


def latent_class_report(fit: Record) -> Iterator[str]:
    """A sentence a line. Misfit is reported as a finding, not as a fault."""
    statistics, check = fit.fit_statistics or {}, fit.dependence
    found = [text.format(statistics[name]) for name, text in _FORMATS.items() if name in statistics]
    yield f"Fit: {', '.join(found)}."
    if check is None or not check.testable:
        yield "Local independence could not be tested on so few items and levels."
    elif check.ok:
        yield "No local dependence between items was found."
    else:
        pairs = [f"{a} and {b} ({x:.1f})" for a, b, x in check.table.itertuples(index=False)]
        yield (
            "Locally dependent items, with their bivariate residuals (chance alone gives at most "
            f"1): {listed(pairs, MOST_LISTED, '; ')}."
        )
    if (shifts := fit.finding(Shifts)) and not shifts.ok:
        items = list(dict.fromkeys(shifts.table["column"]))
        yield f"Measurement invariance between the samples fails for {abridged(items)}."
    if direct := fit.finding(DirectEffects):
        pairs = [f"{each.covariate} on {each.column}" for each in direct.effects]
        yield f"Covariates have direct effects on items: {listed(pairs, MOST_LISTED, '; ')}."
    yield (
        f"The intervals are for the best-fitting model of {len(fit.setup.populations)} classes, "
        "and allow for its misfit."
    )
