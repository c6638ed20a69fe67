from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from histmix_bayes.binning.cutting import cut
from histmix_bayes.kernels.student import log_densities
from histmix_bayes.reading.frames import read_table
from histmix_bayes.sensitivity.mixture import fit_mixture
from histmix_bayes.sensitivity.projection import decorrelated
from histmix_bayes.sensitivity.rows import RepairRows


def rows_of(frame):
    table = read_table(frame)
    return RepairRows(table, cut(table, 6), tuple(frame), ())


def loadings_of(rows, mixture):
    return np.array([c.loadings for c in decorrelated(rows, mixture, "").coordinates])


def test_densities_with_missing_values_are_those_of_the_observed_margins():
    rng = np.random.default_rng(0)
    means, scatters = rng.normal(size=(2, 4)), stats.wishart.rvs(6, np.eye(4), 2, rng)
    values = np.where(rng.random((30, 4)) < 0.3, np.nan, rng.normal(size=(30, 4)))
    values[:, 0] = 1.0
    found = log_densities(values, means, scatters)
    for row, densities in zip(values, found, strict=True):
        seen = ~np.isnan(row)
        expected = [
            stats.multivariate_t.logpdf(row[seen], mean[seen], scatter[seen][:, seen], 4.5)
            for mean, scatter in zip(means, scatters, strict=True)
        ]
        assert np.diff(densities) == pytest.approx(np.diff(expected))


@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_the_mixture_recovers_skewed_dependent_populations(normals, missing):
    frame, labels = normals(4000, rho=0.5, joined=4, gap=3.0)
    frame = np.exp(0.4 * frame).mask(np.random.default_rng(0).random(frame.shape) < missing)
    frame, labels = frame.dropna(how="all"), labels[frame.notna().any(axis=1)]
    start = np.eye(2)[(frame.mean(axis=1) > frame.mean(axis=1).median()).astype(int)]
    mixture = fit_mixture(rows_of(frame).for_mixture, start, common=True)
    assert mixture.responsibilities[:, 1].mean() == pytest.approx(labels.mean(), abs=0.02)
    assert (mixture.warp.bend >= 10).all()
    scatter = mixture.scatters[0]
    assert scatter[0, 1] / np.sqrt(scatter[0, 0] * scatter[1, 1]) == pytest.approx(0.5, abs=0.06)


def test_projections_are_uncorrelated_within_populations_and_part_them(normals):
    frame, labels = normals(4000, rho=0.6, joined=4, gap=3.0)
    rows = rows_of(frame)
    mixture = fit_mixture(rows.for_mixture, np.eye(2)[labels], common=True)
    partition = decorrelated(rows, mixture, "")
    positions = np.array([c.values(rows.table) for c in partition.coordinates])
    within = np.corrcoef(positions[:, labels == 0])
    assert np.abs(within[np.triu_indices(len(within), 1)]).max() < 0.1
    gaps = positions[:, labels == 1].mean(axis=1) - positions[:, labels == 0].mean(axis=1)
    assert (np.abs(gaps) > positions[:, labels == 0].std(axis=1)).sum() >= 3


@pytest.mark.parametrize("d", [3, 4, 9])
def test_projections_do_not_follow_rounding_errors(normals, d):
    frame, labels = normals(1000, rho=0.5, joined=d, d=d, gap=3.0)
    rows = rows_of(frame)
    mixture = fit_mixture(rows.for_mixture, np.eye(2)[labels], common=False)
    noise = 1e-14 * np.random.default_rng(0).normal(size=mixture.means.shape)
    exact = loadings_of(rows, mixture)
    rounded = loadings_of(rows, replace(mixture, means=mixture.means + noise))
    np.testing.assert_allclose(rounded, exact, atol=1e-9)


def test_every_projection_parts_two_populations_equally(normals):
    frame, labels = normals(1000, rho=0.5, joined=6, d=6, gap=3.0)
    rows = rows_of(frame)
    mixture = fit_mixture(rows.for_mixture, np.eye(2)[labels], common=True)
    loadings = loadings_of(rows, mixture)
    gap = mixture.means[1] - mixture.means[0]
    distance = np.sqrt(gap @ np.linalg.solve(mixture.scatters[0], gap))
    assert np.abs(loadings @ gap) == pytest.approx([distance / np.sqrt(4)] * 4)


def test_projections_do_not_depend_on_the_numbering_of_the_populations(normals):
    frame, labels = normals(1500, rho=0.5, joined=6, d=6, gap=3.0)
    labels[:200], frame.iloc[:200, :2] = 2, frame.iloc[:200, :2] + 8
    rows = rows_of(frame)
    first, second = (
        loadings_of(rows, fit_mixture(rows.for_mixture, np.eye(3)[labels][:, order], common=False))
        for order in ([0, 1, 2], [2, 0, 1])
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_projections_stay_uncorrelated_beside_near_copies(normals):
    frame, labels = normals(1000, d=6, gap=2.0)
    copies = frame.iloc[:, :3] + 0.04 * np.random.default_rng(1).normal(size=(1000, 3))
    rows = rows_of(frame.join(copies.add_prefix("copy of ")))
    partition = decorrelated(
        rows, fit_mixture(rows.for_mixture, np.eye(2)[labels], common=True), ""
    )
    positions = np.array([c.values(rows.table) for c in partition.coordinates])
    within = np.corrcoef(positions[:, labels == 0])[np.triu_indices(4, 1)]
    assert abs(within.mean()) < 0.2
