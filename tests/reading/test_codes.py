import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.io.stata import StataMissingValue

from histmix_bayes.reading.design import DesignArguments
from histmix_bayes.reading.frames import read_new_rows, read_table

pytestmark = pytest.mark.filterwarnings("ignore::histmix_bayes.TableWarning")

RNG = np.random.default_rng(0)
N = 800
CHANCE = np.where(RNG.random((N, 1)) < 0.3, 0.75, 0.3)
SILENT = np.tile(np.arange(N)[:, None] % 8 == 0, 5)
SCATTERED = RNG.random((N, 5)) < 0.1


def scale(low, high):
    return pd.DataFrame(low + RNG.binomial(high - low, CHANCE, (N, 5)), columns=list("abcde"))


ITEMS, TESTS = scale(1, 5), scale(0, 1)
NORMAL = pd.DataFrame(RNG.normal(4 * CHANCE, size=(N, 5)), columns=list("abcde"))


def coded(table, codes, where=SILENT):
    cells = np.array(codes, dtype=object)[RNG.integers(len(codes), size=table.shape)]
    return pd.DataFrame(np.where(where, cells, table), columns=table.columns).infer_objects()


def decoded(table):
    cells = [
        c.values if c.categories is None else pd.Series(c.values).map(dict(enumerate(c.categories)))
        for c in table.columns
    ]
    return np.array(cells, dtype=float).T


CODED = [
    *((ITEMS, codes) for codes in ([-9], [9], [-1], [-8, -9], [8, 9], [97, 98, 99], [-9, 99])),
    *((NORMAL, codes) for codes in ([-999.0], [9999], [-9], [999.9])),
    *((TESTS, codes) for codes in ([9], [7, 8, 9])),
    (TESTS, [7, *[8] * 20, 9, 9]),
    (scale(1, 7), [9]),
    *((table, [code]) for table, code in ((TESTS, 8), (ITEMS, 97), (NORMAL, 9997))),
    (scale(0, 10), [77, 88]),
    ((10 * NORMAL + 30).round(), [99]),
]


@pytest.mark.parametrize("where", [SILENT, SCATTERED], ids=["whole rows", "scattered"])
@pytest.mark.parametrize(("table", "codes"), CODED, ids=[str(codes) for _, codes in CODED])
def test_a_code_is_refused_until_it_is_named(table, codes, where):
    data = coded(table, codes, where)
    with pytest.raises(ValueError, match=f"{str(codes[-1]).removesuffix('.0')}.*missing="):
        read_table(data)
    assert_array_equal(decoded(read_table(data, missing=codes)), table.mask(where))


@pytest.mark.parametrize(
    ("table", "codes"),
    [
        (scale(0, 10), [-1]),
        (10 * NORMAL + 80, [99]),
        (NORMAL - 2, [-1]),
        (ITEMS, [8]),
        (TESTS, [-1]),
        (ITEMS, [255]),
        (NORMAL, [-32768]),
        (scale(1, 8).clip(1, 8), [9]),
        (ITEMS, [555, 999]),
        (ITEMS, [0]),
        (NORMAL + 50, [0]),
        (scale(1, 7), [8, 9]),
        (ITEMS, ["no idea", "Refused"]),
    ],
)
def test_a_less_usual_code_is_known_by_its_rows(table, codes):
    with pytest.raises(ValueError, match=f"{codes[-1]}.*missing="):
        read_table(coded(table, codes))
    assert len(read_table(coded(table, codes, SCATTERED)).names) == 5


@pytest.mark.parametrize("codes", [[-9, -8, -3, -2, -1], [95, 96, 97, 98, 99]])
@pytest.mark.parametrize("n_named", [0, 2])
def test_the_advice_names_every_code_at_once(codes, n_named):
    with pytest.raises(ValueError) as refusal:
        read_table(coded(ITEMS, codes), missing=codes[:n_named] or None)
    advised = str(refusal.value).partition("as in missing=")[2].partition(". ")[0]
    assert sorted(eval(advised)) == codes


@pytest.mark.parametrize(
    "convert",
    [
        lambda data: data.astype(str),
        lambda data: data.astype("float32"),
        lambda data: data.astype(float).astype(str).map(lambda cell: cell.replace(".", ",")),
        lambda data: data.astype("category"),
        lambda data: data.astype("Int64").to_numpy(),
    ],
)
@pytest.mark.parametrize("code", [-9, -9.0, "-9", np.int8(-9)], ids=repr)
def test_codes_are_matched_by_value(convert, code):
    data = convert(coded(ITEMS, [-9]))
    with pytest.raises(ValueError, match="missing="):
        read_table(data)
    assert_array_equal(decoded(read_table(data, missing=[code])), ITEMS.mask(SILENT))


def test_a_code_among_words():
    data = coded(TESTS.map(["no", "yes"].__getitem__), ["-9"])
    with pytest.raises(ValueError, match=r"-9.*missing="):
        read_table(data)
    assert read_table(data, missing=[-9])["a"].categories == ("no", "yes")


@pytest.mark.parametrize("codes", [[".a", ".b"], [StataMissingValue(102), StataMissingValue(103)]])
def test_the_missing_values_of_stata_are_missing(codes):
    assert_array_equal(decoded(read_table(coded(ITEMS, codes))), ITEMS.mask(SILENT))


@pytest.mark.parametrize(
    ("table", "code"),
    [
        (scale(0, 10), -1),
        (ITEMS, 8),
        ((10 * NORMAL + 80).round(), 99),
        *((TESTS.map(["no", "yes"].__getitem__), word) for word in ("na", "Null")),
    ],
)
def test_silent_rows_show_among_scattered_codes(table, code):
    with pytest.raises(ValueError, match=rf"missing=\[{code!r}\]"):
        read_table(coded(table, [code], SILENT | (RNG.random((N, 5)) < 0.05)))


def test_what_missing_vouches_for():
    data = coded(ITEMS, [98, 99])
    assert_array_equal(decoded(read_table(data, missing=[])), data)
    with pytest.raises(ValueError, match=r"missing=\[98, 99\]"):
        read_table(data, missing=[98])
    with pytest.raises(ValueError, match="In column 'e',"):
        read_table(data, missing=dict.fromkeys("abcd", (98, 99)))
    table = read_table(data, missing=dict.fromkeys("abcd", (98, 99)) | {"e": []})
    assert table.missing == dict.fromkeys("abcd", (98, 99)) and table["e"].values.max() == 99
    with pytest.raises(ValueError, match="no column 'z'"):
        read_table(data, missing={"z": [9]})


def test_counts_are_individuals():
    patterns = coded(TESTS, [9]).value_counts().reset_index()
    with pytest.raises(ValueError, match="missing="):
        read_table(patterns, counts="count")


def test_new_rows_take_the_codes_of_the_fit():
    rows = {"size": [1.5, -9], "colour": ["-9", "red"]}
    table = read_new_rows(rows, {"size": None, "colour": ("red",)}, dict.fromkeys(rows, (-9,)))
    assert_array_equal([c.values for c in table.columns], [[1.5, np.nan], [np.nan, 0]])


REAL = {
    "1 to 9": scale(1, 9),
    "0 to 10": scale(0, 10),
    "-1 to 1": scale(-1, 1),
    "-3 to 3": scale(-3, 3),
    "no neutral answer": scale(0, 3).replace({0: -2, 1: -1, 2: 1, 3: 2}),
    "plus or minus one": 2 * TESTS - 1,
    "odd numbers": 2 * ITEMS - 1,
    "counts less one": pd.DataFrame(RNG.poisson(1, (N, 5)) - 1),
    "counts less two, in two populations": pd.DataFrame(RNG.poisson(4 * CHANCE, (N, 5)) - 2),
    "doses up to 8": scale(0, 3).replace(3, 8),
    "doses up to 9": scale(0, 3).replace({3: 9, 2: 3}),
    "an unused category": ITEMS.assign(a=RNG.choice([1, 2, 3, 4, 5, 7, 8, 9], N)),
    "a population at the top of 1 to 9": pd.DataFrame(
        1 + RNG.binomial(8, np.where(CHANCE > 0.5, 0.97, 0.03), (N, 5))
    ),
    "hours": scale(0, 3).replace({1: 24, 2: 48, 3: 96}),
    "dilutions": 2 ** scale(0, 3),
    "days in a week": scale(0, 5).replace(5, 7),
    "counts": pd.DataFrame(RNG.poisson(3 * CHANCE, (N, 40))),
    "counts with a ceiling": pd.DataFrame(RNG.poisson(10 * CHANCE, (N, 5)).clip(0, 9)),
    "percentages": (20 * NORMAL + 40).round().clip(0, 99),
    "counts that a population lacks": pd.DataFrame(RNG.poisson(20 * ~SILENT)),
    "tests that a population never passes": TESTS.mask(SILENT, 0),
    "zeros in the same rows": np.exp(NORMAL).mask(SILENT, 0),
}


@pytest.mark.parametrize("data", REAL.values(), ids=REAL)
def test_real_values_are_not_taken_for_codes(data):
    assert_array_equal(decoded(read_table(data)), data)


@pytest.mark.parametrize(
    "top",
    [
        [99] * 9 + [98, 97, 97, 96, 94, 94, *range(93, 60, -1)] * 3,
        [9] * 60 + [7] * 3 + [3, 4, 5, 6] * 30,
    ],
    ids=["percentages", "1 to 9"],
)
def test_a_value_that_a_thin_tail_skips_is_no_hole(top):
    assert read_table(NORMAL.head(len(top)).assign(a=top))["a"].values.max() == top[0]


def test_a_population_at_the_ceiling_is_known_by_its_exceptions():
    data = scale(1, 7).mask(SILENT, 9)
    data.loc[1:3] = 8
    data.loc[0, "a"] = data.loc[8, "c"] = 8
    assert_array_equal(decoded(read_table(data)), data)


@pytest.mark.filterwarnings("error::histmix_bayes.TableWarning")
def test_a_negative_titre_is_a_result():
    titres = (10 * 2**ITEMS).astype(str).mask(SILENT, "neg")
    assert "neg" in read_table(titres)["a"].categories


@pytest.mark.parametrize("codes", [-9, [-9], {-9}, {"age": {-9}}, {"age": "-9"}])
def test_codes_in_any_form_apply_to_a_covariate_or_an_outcome_too(codes):
    given = DesignArguments.of(pd.DataFrame({"age": [30, -9, 50]}), codes)
    assert np.isnan(given.column("age", "outcome").values).tolist() == [False, True, False]
