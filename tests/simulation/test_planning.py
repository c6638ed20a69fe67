"""`sample_size`, against closed forms and against fits at the size that it gives."""

import numpy as np
import pytest
from scipy import stats

import histmix_bayes as hb
from histmix_bayes.simulation import Populations

QUIET = {"progressbar": False}


def of_tests(prevalence, sensitivities, specificities):
    ill = [stats.bernoulli(p) for p in sensitivities]
    return Populations(
        [prevalence, 1 - prevalence], [ill, [stats.bernoulli(1 - p) for p in specificities]]
    )


ONE, TWO = of_tests(0.3, [0.8], [0.9]), of_tests(0.3, [0.9, 0.8], [0.95, 0.9])
THREE = of_tests(0.2, [0.9, 0.8, 0.85], [0.95, 0.9, 0.97])


@pytest.mark.parametrize("margin", [0.04, 0.002])
def test_a_test_of_known_accuracy_needs_the_rows_of_rogan_and_gladens_formula(margin):
    apparent = 0.3 * 0.8 + 0.7 * 0.1
    expected = apparent * (1 - apparent) * (1.96 / margin / (0.8 + 0.9 - 1)) ** 2
    n = ONE.sample_size(margin, sensitivity={"x0": 0.8}, specificity={"x0": 0.9}, **QUIET)
    assert n == pytest.approx(expected, rel=0.25)


def test_the_sensitivity_beside_a_perfect_test_needs_the_cases_of_a_binomial():
    truth, perfect = of_tests(0.3, [1, 0.7], [1, 0.9]), {"x0": 1.0}
    options = {"sensitivity": perfect, "specificity": perfect, "repair": False} | QUIET
    n = truth.sample_size(0.04, accuracy=("x1", "sensitivity"), **options)
    assert n * 0.3 == pytest.approx(0.7 * 0.3 * (1.96 / 0.04) ** 2, rel=0.3)


@pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")
def test_a_hui_walter_study_of_the_planned_size_has_the_margin(rng):
    prevalences, options = {"low": 0.1, "high": 0.6}, {"repair": False} | QUIET
    n = TWO.sample_size(0.05, samples=prevalences, **options)
    widths = []
    for _ in range(6):
        data = {
            name: Populations([p, 1 - p], TWO.distributions).sample(n, rng)
            for name, p in prevalences.items()
        }
        table = hb.prevalence(data, random_seed=rng, **options).summary()
        widths.append((table["upper"] - table["lower"]).max() / 2)
    assert np.mean(widths) == pytest.approx(0.05, rel=0.25)


def test_a_range_that_levels_off_is_told_of_with_what_can_be_had():
    with pytest.warns(hb.FitWarning, match=r"default fit will not give ±0.02.*`repair=False`"):
        n = THREE.sample_size(0.02, **QUIET)
    assert n == pytest.approx((1.96 * THREE.standard_errors(1)[0] / 0.02) ** 2, rel=0.3)


def test_rows_cannot_make_up_for_vague_priors():
    priors = {"sensitivity": {"x0": (16, 4)}, "specificity": {"x0": (18, 2)}}
    with pytest.raises(ValueError, match=r"More rows will not give ±0.05.*stronger priors"):
        ONE.sample_size(0.05, **priors, draws=500, **QUIET)


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        (TWO, {}, "identif"),
        (TWO, {"samples": [0.3, 0.3]}, "do not identify.*samples whose shares differ"),
        (TWO, {"samples": ["north", "south"]}, "samples must give"),
        (TWO, {"samples": [0.2]}, "two or more samples"),
        (TWO, {"samples": [10, 50]}, "sum to 1"),
        (THREE, {"accuracy": ("x9", "sensitivity"), "repair": False}, "accuracy must be one of"),
        (THREE, {"sensitivity": {"x9": (9, 1)}}, "x9"),
    ],
)
def test_bad_designs_are_explained(truth, options, message):
    with pytest.raises(ValueError, match=message):
        truth.sample_size(0.05, **options, **QUIET)
