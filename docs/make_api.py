"""Writes docs/api.md from the docstrings. `make api` runs it, and a test keeps the page current."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import histmix_bayes as hb
from histmix_bayes.api.build import BinnedData
from histmix_bayes.api.convergence import BvmConvergence
from histmix_bayes.api.estimate import Estimate
from histmix_bayes.binning.partition import Partition
from histmix_bayes.bvm.comparison import BernsteinVonMises
from histmix_bayes.checks.direct_effects import CovariateCheck
from histmix_bayes.checks.shifts import ComparisonCheck, LabelledCheck, Shifts
from histmix_bayes.cross_validation.reference import ReferenceCheck
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.goodness_of_fit.independence import Check
from histmix_bayes.selection.number import KSelection
from histmix_bayes.sensitivity.result import Repair
from histmix_bayes.tables.accuracy import Roc
from histmix_bayes.tables.criteria import Criteria
from histmix_bayes.tables.effects import SharesAt
from histmix_bayes.tables.ellipsoid import Ellipsoid
from histmix_bayes.tables.linear_combinations import LinearCombinations
from histmix_bayes.tables.outcome import Outcome

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "Fitting": [hb.fit, hb.Fit, hb.load, Ellipsoid, Check, Repair, LinearCombinations],
    "The Gaussian limit": [BernsteinVonMises, hb.bvm_convergence, BvmConvergence],
    "Choosing": [hb.select_k, KSelection, hb.select_bins, BinSelection, Partition],
    "Latent classes": [hb.latent_classes],
    "Diagnostic tests": [hb.prevalence, Roc],
    "Covariates and outcomes": [SharesAt, CovariateCheck, Outcome, Criteria],
    "Comparing": [hb.compare, hb.Comparison, ComparisonCheck, LabelledCheck, Shifts],
    "PyMC": [hb.build_model, hb.LabelGibbs, hb.HistogramMixture, hb.bin_data, BinnedData],
    "The paper's tools": [
        *(hb.mle, hb.estimate, Estimate),
        *(hb.efficient_information, hb.check_reference, ReferenceCheck),
    ],
    "Simulation (`hb.simulation`)": [getattr(hb.simulation, n) for n in hb.simulation.__all__],
    "Warnings and errors": [hb.FitWarning, hb.TableWarning, hb.SpectralError],
}
# Members that other modules need and users do not.
INTERNAL = {"of", "reordered", "around", "gaussian", "encode", "logp"}


def call(name, function):
    """The call as users write it, without annotations."""
    kept = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return f"`{name}{inspect.Signature(kept)}`"


def markdown(docstring):
    """A numpydoc text: sections of entries become lists, and examples become code."""
    opening, *sections = re.split(r"\n*^(\w[\w ]*)\n-+\n", docstring, flags=re.MULTILINE)
    parts = [opening]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            body = f"```python\n{body}\n```"
        elif title != "Notes":
            entries = re.findall(r"^(\S.*)((?:\n +.*)*)", body, flags=re.MULTILINE)
            body = "\n".join(
                f"- `{head}` {' '.join(text.split())}".strip() for head, text in entries
            )
        parts.append(f"*{title}*\n\n{body}")
    return "\n\n".join(parts)


def describe(item):
    name = item.__name__
    yield f"### {name}"
    if inspect.isfunction(item):
        yield call(name, item)
    yield markdown(inspect.getdoc(item))
    for own, member in vars(item).items() if inspect.isclass(item) else ():
        member = getattr(member, "__func__", member)
        if own.startswith("_") or own in INTERNAL or not getattr(member, "__doc__", None):
            continue
        if isinstance(member, property | cached_property):
            yield f"#### `{name}.{own}`"
        elif inspect.isfunction(member):
            yield f"#### {call(f'{name}.{own}', member)}"
        else:
            continue
        yield markdown(inspect.cleandoc(member.__doc__))


def page():
    parts = ["# API reference", "Written from the docstrings by `make api`."]
    for title, items in SECTIONS.items():
        parts += [f"## {title}", *(part for item in items for part in describe(item))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
