"""A file with valid checksums but arrays that disagree must be refused before a kernel reads it."""

from pathlib import Path

import pytest

import histmix_bayes as hb
from histmix_bayes.storage import netcdf
from histmix_bayes.storage.schema import document_of

FOLDER = Path(__file__).parent / "release_0_2_0"


def shorter(values):
    return values[:-1]


def narrower(values):
    return values[..., :-1]


EDITS = [
    ("plain", "model.start", shorter),
    ("plain", "model.concentrations", narrower),
    ("plain", "model.codes", narrower),
    ("plain", "samples.names", lambda _: ("a", "b")),
    ("plain", "draws.corrected.states", lambda states: states[:, :-1]),
    ("priors", "priors.concentrations", shorter),
    ("labels", "model.labels", lambda labels: labels + 2),
    ("herds", "model.samples", lambda samples: samples - 1),
    ("random_effect", "emission_model.signs", shorter),
    ("random_effect", "emission_model.start", narrower),
    ("formula", "label_model.start", shorter),
    ("formula", "model.design.covariates", narrower),
    ("formula", "model.design.covariates", lambda _: None),
    ("survey", "model.design.survey.units", lambda units: units - 1),
    ("decorrelated", "bins.coordinates.0.precision", shorter),
    ("decorrelated", "draws.posterior.original_states", narrower),
    ("tied", "bins.coordinates.0.edges", shorter),
]


def save_edited(name, keys, edit, path, monkeypatch):
    fit = hb.load(FOLDER / f"{name}.nc")
    section = document = document_of(fit)
    *parents, last = (int(key) if key.isdigit() else key for key in keys.split("."))
    for key in parents:
        section = section[key]
    edit(section, last)
    monkeypatch.setattr(netcdf, "document_of", lambda _: document)
    fit.save(path)


@pytest.mark.parametrize(("name", "keys", "change"), EDITS, ids=[keys for _, keys, _ in EDITS])
def test_arrays_that_disagree_are_refused(name, keys, change, tmp_path, monkeypatch):
    def edit(section, key):
        section[key] = change(section[key])

    save_edited(name, keys, edit, tmp_path / "fit.nc", monkeypatch)
    with pytest.raises(ValueError, match=r"damaged.*do not suit"):
        hb.load(tmp_path / "fit.nc")


def test_todays_format_has_no_optional_key(tmp_path, monkeypatch):
    save_edited("plain", "model.design_effect", dict.pop, tmp_path / "fit.nc", monkeypatch)
    with pytest.raises(ValueError, match=r"damaged.*design_effect"):
        hb.load(tmp_path / "fit.nc")
