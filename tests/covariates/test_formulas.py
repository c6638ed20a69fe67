"""Formulas: they run no code, they end, and they give formulaic's terms on the individuals."""

import builtins
import time
from dataclasses import replace

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import histmix_bayes as hb
from histmix_bayes.reading.formula import Covariates, as_formula, parsed
from histmix_bayes.reading.table import Column
from histmix_bayes.storage import format_2
from histmix_bayes.storage.design import covariates_document, covariates_of

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.FitWarning")

QUICK = {"repair": False, "draws": 100, "chains": 2, "random_seed": 0, "progressbar": False}
TESTS = list("abcd")


def people(n=300, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 80, n).astype(float)
    ill = rng.random(n) < (age - 10) / 120
    frame = pd.DataFrame(ill[:, None] == (rng.random((n, 4)) < 0.93), columns=TESTS)
    others = {"my age": age, "class": rng.integers(1, 4, n), "dose": rng.uniform(1, 5, n)}
    return frame.assign(age=age, site=pd.Categorical(rng.choice(list("uvw"), n)), **others)


def fitted(frame, formula, **options):
    return hb.fit(frame, 2, columns=TESTS, covariates=formula, **QUICK | options)


def columns_of(frame, formula):
    def column(name):
        if isinstance(frame[name].dtype, pd.CategoricalDtype):
            return Column(
                name, frame[name].cat.codes.to_numpy(float), (*frame[name].cat.categories,)
            )
        return Column(name, frame[name].to_numpy(float))

    return [*map(column, as_formula(formula, [])[1])]


def learned(frame, formula, counts=None):
    counts = np.ones(len(frame)) if counts is None else counts.astype(float)
    return Covariates.learned(
        formula, columns_of(frame, formula), counts, np.zeros(len(frame), int)
    )


def terms(covariates, frame):
    """On the covariates' own scales."""
    return (
        covariates.of(columns_of(frame, covariates.formula)) * covariates.scale + covariates.centre
    )


@pytest.fixture(scope="module")
def fit():
    return fitted(people(), "bs(age, df=4) + site")


def saved_with(fit, path, **changes):
    covariates = replace(fit.setup.covariates, **changes)
    replace(fit, setup=replace(fit.setup, covariates=covariates)).save(path)
    return path


@pytest.mark.parametrize(
    "formula",
    [
        "I('`' == open({marker!r}, 'w').name + '`')",
        "age + site + I(age + ('`' == open({marker!r}, 'w').name + '`'))",
        "site + C(age, contr.mro())",
        "site + np.add(age, age, age)",
        "site + scale(age, _state=1)",
        "site + I(age*9**9**9)",
        "site + age + open",
    ],
)
def test_a_file_whose_formula_is_more_than_arithmetic_is_refused_at_load(fit, tmp_path, formula):
    marker = tmp_path / "marker"
    path = saved_with(fit, tmp_path / "fit.nc", formula=formula.format(marker=str(marker)))
    with pytest.raises(ValueError, match="formula"):
        hb.load(path)
    assert not marker.exists()


@pytest.mark.parametrize("state", [{"knots": "text"}, {"knots": [0.0] * 10**5}, None])
def test_a_transforms_state_must_be_a_few_numbers(fit, tmp_path, state):
    states = {} if state is None else {"bs(age, df=4)": state}
    with pytest.raises(ValueError, match="state"):
        hb.load(saved_with(fit, tmp_path / "fit.nc", states=states))


def test_a_stored_state_cannot_multiply_the_rows(fit, tmp_path):
    state = {"center": np.zeros((3, 1, 1)), "scale": None, "ddof": 1}
    path = saved_with(
        fit, tmp_path / "fit.nc", formula="center(age) + site", states={"center(age)": state}
    )
    with pytest.raises(ValueError, match="list of lists"):
        hb.load(path).predict_proba(people())


def random_expression(rng, marker, depth):
    """Mostly what a formula may hold, with now and then something that reaches outside."""

    def inner():
        return random_expression(rng, marker, depth - 1)

    def one(options):
        return options[rng.integers(len(options))]

    if rng.random() < 0.08:
        touch = f"open({marker!r}, 'w')"
        outside = [touch, f"{touch}.name", "open", "age.size", "age.T", "np", "__builtins__"]
        outside += ["len(age)", "(lambda: age)()", "[x for x in age]", "age[0]", "np.pi", "`np`"]
        outside += [f"f'{{open({marker!r}, chr(119))}}'".replace(f"'{marker}'", f'"{marker}"')]
        wraps = ["{}", "('`' == {} + '`')", '("`" != {} + "`")', "('\\'`' == {} + '`')", "`{}`"]
        return one(wraps).format(one(outside))
    if depth == 0:
        return one(["age", "dose", "`my age`", "Q('my age')", "`class`", "2", "0.5"])
    forms = ["({} + {})", "({} * {})", "({} > {})", "np.maximum({}, {})", "abs({})", "center({})"]
    form = one([*forms, "scale({})", "I({})", "-{}", "np.tanh({})", "({} + (site == '`u`'))"])
    return form.format(*(inner() for _ in range(form.count("{}"))))


def test_no_accepted_formula_reaches_a_builtin_an_attribute_or_another_name(tmp_path, monkeypatch):
    rng, frame, marker = np.random.default_rng(0), people(40), tmp_path / "marker"
    frame = frame.astype({"class": float})
    parsed("center(age) + site").matrix(frame, {}, {})  # imports use `exec`, so they come first
    executed, accepted = [], 0
    for name in ("eval", "exec"):
        monkeypatch.setattr(builtins, name, lambda *arguments: executed.append(arguments))
    for _ in range(1500):
        outer = ["I({})", "{{{}}}", "C({} > 1)", "poly({}, 2)", "dose:I({})"][rng.integers(5)]
        formula = outer.format(random_expression(rng, str(marker), rng.integers(1, 4)))
        try:
            parsed(formula).matrix(frame, {}, {})
        except ValueError:
            continue
        accepted += 1
        assert not any(
            w in formula for w in ("open", "__", ".size", ".T", "len", "lambda", "[", "pi")
        )
        assert set(parsed(formula).variables) <= set(frame)
    monkeypatch.undo()
    assert 500 < accepted < 1300 and not executed and not marker.exists()


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("I(age*9**9**9)", "not finite"),
        ("I(age * (1 << 10**10))", "more than arithmetic"),
        ("I(site == 'u' * 10**10)", "no number"),
        ("C(age, levels=[1] * 10**10)", "no number"),
        ("C(dose)", "limit of 400"),
        ("C(age):C(I(dose // 0.1))", "limit of 400"),
        ("bs(age, df=300):bs(dose, df=300)", "limit of 400"),
        ("bs(age, df=10**9)", "the limit is 400"),
        ("poly(age, 10**9)", "the limit is 30"),
        ("poly(poly(age, 30, raw=True), 30, raw=True)", "one column"),
        ("scale(scale(age, center=[[1], [2]]), center=[[[1]], [[2]]])", "list of lists"),
        ("I(poly(age, 1) * center(age))", "several terms"),
        ("*".join(f"I(age + {j})" for j in range(40)), "limit of"),
        ("(" + "+".join(f"I(age + {j})" for j in range(40)) + ")**999999999", "limit of 400"),
        ("I(" + "-" * 20_000 + "age)", "too deeply nested"),
        ("age + " * 10**5 + "age", "characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_formula_without_end_is_refused_at_once(formula, cause):
    frame, began = people(20_000), time.process_time()
    with pytest.raises(ValueError, match=cause):
        learned(frame, formula)
    assert time.process_time() - began < 5


TRANSFORMS = [
    "scale(age) + center(dose):site",
    "standardize(age) + scale(dose, center=False) + scale(np.log(age), center=3, ddof=0)",
    "poly(age, 3) + poly(dose, 2, raw=True)",
    "bs(age, df=6) + bs(dose, df=3, degree=1, lower_bound=2, extrapolation='clip')",
    "bs(scale(age), knots=[-0.5, 0.5]) + scale(bs(dose, df=4))",
    "cr(age, df=4, constraints='center') + cc(dose, df=3, constraints='center')",
    "(age + dose + C(site, Sum))**2 - age:dose",
    "np.equal(site, 'u') + np.maximum(age - 40, 0)",
    "site/age + 2:dose + I((age > 40) & (site != 'u')) + {age % 7}",
    "C(site, Treatment('v')) * np.sqrt(`my age`) + dose %in% C(site, Treatment('v'))",
]


@pytest.mark.parametrize("formula", TRANSFORMS)
def test_counts_give_formulaics_terms_of_the_repeated_rows(formula):
    frame, counts = people(80), np.random.default_rng(1).geometric(0.3, 80) ** 2
    covariates = learned(frame, formula, counts)
    repeated = frame.loc[frame.index.repeat(counts)].reset_index(drop=True)
    expected = formulaic.model_matrix(formula, repeated, context={}).drop(columns="Intercept")
    assert covariates.terms == tuple(expected.columns)
    assert_allclose(terms(covariates, repeated), expected.to_numpy(float), atol=1e-9)


def test_a_counted_table_has_the_slope_of_its_rows():
    frame = people(2000).assign(age=lambda rows: 20 + (rows["age"] - 20) ** 3 // 20_000 * 6)
    counted = frame[[*TESTS, "age"]].value_counts().reset_index()
    rows, counts = fitted(frame, "scale(age)"), fitted(counted, "scale(age)", counts="count")
    assert (abs(rows.effects()["mean"] - counts.effects()["mean"]) < rows.effects()["sd"]).all()


@pytest.mark.parametrize("name", ["age", "`my age`"])
def test_a_transform_that_is_used_twice_keeps_its_state(name):
    frame = people()
    covariates = learned(frame, f"I(center({name}) * center({name}))")
    assert_allclose(terms(covariates, frame[:3])[:, 0], (frame.age[:3] - frame.age.mean()) ** 2)


@pytest.mark.parametrize("key", ["center(my_age)", "center(my_age_abcefghikl)"])
def test_a_state_is_found_under_the_key_that_version_0_2_0_gave_it(key):
    frame = people()
    covariates = learned(frame, "center(`my age`)")
    old = replace(covariates, states={key: covariates.states["center(`my age`)"]})
    again = covariates_of(format_2._covariates(covariates_document(old)))
    assert_allclose(terms(again, frame[:3])[:, 0], frame.age[:3] - frame.age.mean())


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("age + age**2", "I(age**2)"),
        ("age + age^3", "I(age**3)"),
        ("log(`my age`)**0.5", "I(log(`my age`)**0.5)"),
        ("age*age", "I(age * age)"),
        ("age/10", "I(age / 10)"),
        ("age - dose", "I(age - dose)"),
        ("Q(age)", "Q('my age')"),
        ("C(class)", "C(`class`)"),
        ("log(my.age)", "backticks"),
        ("'my age'", "backticks"),
        ("age|site", "age * site"),
        ("age + (1 | site)", "clusters="),
        (".", "Name each covariate"),
        ("log(site)", "holds categories"),
        ("bs(age, dof=4)", "dof"),
    ],
)
def test_a_mistaken_formula_is_told_what_to_write(formula, advice):
    with pytest.raises(ValueError) as raised:
        fitted(people(), formula)
    assert advice in str(raised.value)


def test_a_saved_power_of_one_term_still_opens(fit, tmp_path):
    path = saved_with(fit, tmp_path / "fit.nc", formula="bs(age, df=4) + site + site**2")
    assert_frame_equal(hb.load(path).predict_proba(people()), fit.predict_proba(people()))


def test_any_name_can_be_a_column():
    frame = people().assign(scale=lambda rows: rows.dose, **{"a~b": lambda rows: rows.dose**2})
    covariates = learned(frame, "C(`class`) + bs(Q('my age'), df=4) + scale(scale) + log(`a~b`)")
    plain = learned(frame.assign(k=frame["class"]), "C(k) + bs(age, df=4) + scale(dose)")
    assert covariates.terms[0] == "C(`class`)[T.2]"
    assert_allclose(terms(covariates, frame)[:, :-1], terms(plain, frame.assign(k=frame["class"])))


def test_nested_categories_are_counted_as_they_occur():
    village = np.arange(600) % 100
    frame = pd.DataFrame({"region": village // 10, "village": village})
    with pytest.warns(hb.TableWarning, match="left out"):
        assert len(learned(frame, "C(region)/C(village)").terms) == 99


def test_a_row_of_no_individuals_may_lie_beyond_a_spline():
    frame = people().assign(n=1)
    frame.loc[0, ["age", "n"]] = 99, 0
    fit = fitted(frame, "bs(age, df=4)", counts="n")
    at_the_end = fit.predict_proba(frame[:1].assign(age=frame["age"][1:].max()))
    assert_frame_equal(fit.predict_proba(frame)[:1], at_the_end)
    with pytest.raises(ValueError, match="stops at the fitted range"):
        fit.shares_at({"age": [99]})


@pytest.mark.parametrize("formula", ["site", "C(site)"])
@pytest.mark.parametrize("role", ["counts", "survey_weights"])
def test_a_level_of_no_weight_is_missing_in_the_fitted_table(formula, role, tmp_path):
    frame = people().assign(n=lambda rows: (rows["site"] != "u") * 1)
    frame["site"] = frame["site"].cat.codes if formula == "C(site)" else frame["site"]
    fitted(frame, formula, **{role: "n"}).save(tmp_path / "fit.nc")
    fit, outside = hb.load(tmp_path / "fit.nc"), frame["n"] == 0
    assert_frame_equal(fit.predict_proba(frame)[outside], fit.predict_proba(frame[TESTS])[outside])
    with pytest.raises(ValueError, match="not seen"):
        fit.predict_proba(frame.assign(site=7))


@pytest.mark.parametrize("formula", ["arm", "C(arm)"])
@pytest.mark.parametrize("levels", [["never given", "placebo", "drug"], [9, 2, 1]])
@pytest.mark.parametrize("samples", [False, True])
def test_the_reference_is_the_first_declared_level_that_occurs(formula, levels, samples):
    frame = people(600)
    frame["arm"] = pd.Categorical.from_codes(1 + (frame["age"] > 50), levels)
    data, function = (
        ({"a": frame[::2], "b": frame[1::2]}, hb.compare) if samples else (frame, hb.fit)
    )
    fit = function(data, 2, columns=TESTS, covariates=formula, **QUICK)
    assert fit.effects().loc[(1, f"{formula}[T.{levels[2]}]"), "mean"] > 0
    assert fit.shares_at("arm")["mean"].xs(1, level="population").is_monotonic_increasing
