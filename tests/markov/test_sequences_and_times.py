"""How rows are put in time order, and which tables are refused."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import histmix_bayes as hb
from histmix_bayes.reading.frames import Roles
from histmix_bayes.reading.sequences import in_time_order, read_sequences
from histmix_bayes.report.display import sequences_used

STEPS = np.array([0, 1, 2, 4, 5, 6, 7, 10, 11, 12, 13, 14])
DAYS = pd.date_range("2024-03-25", periods=15)[STEPS]
MONTHS = pd.date_range("2023-11-30", periods=15, freq="ME")[STEPS]
TIMES = {
    "numbers": 7 + 3 * STEPS,
    "fractions": 0.1 * STEPS,
    "numbers as text": STEPS.astype(str),
    "numbered words": [f"wave {t}" for t in STEPS],
    "ordered words": pd.Categorical.from_codes(STEPS, list("zyxwvutsrqponml"), ordered=True),
    "dates": DAYS,
    "dates across summer time": DAYS.tz_localize("Europe/Oslo"),
    "date objects": DAYS.date,
    "ISO text": DAYS.strftime("%Y-%m-%d"),
    "day first": DAYS.strftime("%d/%m/%Y"),
    "month first": DAYS.strftime("%m/%d/%Y"),
    "yyyymmdd": DAYS.strftime("%Y%m%d").astype(int),
    "month ends": MONTHS,
    "yyyymm": MONTHS.strftime("%Y%m").astype(int),
    "periods": MONTHS.to_period("M"),
    "quarters": pd.period_range("1999Q3", periods=15, freq="Q")[STEPS].astype(str),
    "jitter": pd.to_datetime(60 * STEPS + STEPS % 2, unit="s"),
    "durations": pd.to_timedelta(STEPS, "h"),
    "times of day": [f"09:{t:02}" for t in STEPS],
}


def read(rows, sequence=None, time=None, homogeneous=True, **roles):
    return read_sequences(rows, Roles(**roles), sequence, time, homogeneous)


def panel(rng, n=40, waves=4):
    ids, times = np.divmod(np.arange(n * waves), waves)
    return pd.DataFrame({"id": ids, "wave": 1 + times, "x": rng.normal(size=n * waves)})


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_times_of_any_kind_give_the_same_steps(times, rng):
    order = rng.permutation(len(STEPS))
    rows = pd.DataFrame({"t": times, "x": rng.normal(size=len(STEPS))}).iloc[order]
    table = read(rows, time="t")
    assert_array_equal(table.steps, STEPS[order])
    assert_array_equal(table.clock.steps, STEPS)
    assert table.clock.times.is_unique
    assert_array_equal(in_time_order(table.clock, rows)[1], STEPS[order])


def test_dates_keep_their_time_zone(rng):
    dates = TIMES["dates across summer time"]
    assert (read(rng.normal(size=len(dates)), time=pd.Series(dates)).clock.times == dates).all()


def test_sequences_share_a_clock_unless_their_dates_are_out_of_phase(rng):
    rows = panel(rng).drop(index=[0, 1, 5])
    assert_array_equal(read(rows, "id", "wave").steps, rows["wave"] - 1)
    rows["wave"] = pd.to_datetime(7 * rows["wave"] + rows["id"] % 7, unit="D")
    table = read(rows, "id", "wave")
    assert table.clock.origin is None
    assert_array_equal(table.steps[:5], [0, 1, 0, 2, 3])


def test_with_staggered_entry_each_sequence_starts_at_its_first_row(rng):
    rows = panel(rng)
    table = read(rows.assign(wave=rows["wave"] + rows["id"] // 2), "id", "wave")
    assert_array_equal(table.steps, rows["wave"] - 1)


def test_waves_with_their_own_transitions_may_be_unevenly_spaced(rng):
    rows = panel(rng)
    uneven = rows.assign(wave=rows["wave"].map({1: 2000, 2: 2002, 3: 2005, 4: 2009}))
    table = read(uneven, "id", "wave", homogeneous=False)
    assert_array_equal(table.steps, rows["wave"] - 1)
    with pytest.raises(ValueError, match="not among the fitted"):
        in_time_order(table.clock, uneven.replace({"wave": {2009: 2010}}))
    with pytest.raises(ValueError, match=r"not on one grid.*homogeneous=False"):
        read(uneven, "id", "wave")


def test_a_column_that_never_changes_is_left_out(rng):
    rows = panel(rng)
    with pytest.warns(hb.TableWarning, match="'sex' is left out: it is constant within each seq"):
        assert read(rows.assign(sex=rows["id"] % 2), "id", "wave").names == ["x"]


def test_a_column_that_follows_the_time_is_left_out(rng):
    rows = panel(rng)
    rows = rows.assign(age=20 + rows["id"] % 9 + 2 * rows["wave"], growth=rows["x"].abs().cumsum())
    with pytest.warns(hb.TableWarning, match="'age' is left out: it changes in step with the time"):
        assert read(rows, "id", "wave").names == ["x", "growth"]


def test_levels_of_the_index_may_be_the_sequence_and_the_time(rng):
    rows = panel(rng).sample(frac=1, random_state=0)
    indexed = rows.set_index(["id", "wave"])
    for data in (indexed, indexed["x"]):
        table = read(data, "id", "wave")
        assert table.names == ["x"]
        assert_array_equal(table.steps, rows["wave"] - 1)
        assert_array_equal(in_time_order(table.clock, data)[0], table.sequences)


def test_dates_in_order_need_not_be_named_and_skipped_steps_are_reported(rng):
    rows = pd.DataFrame({"x": rng.normal(size=len(DAYS))}, DAYS.rename("day"))
    assert_array_equal(read(rows).steps, range(len(DAYS)))
    assert_array_equal(read(rows[::-1], time=True).steps, range(len(DAYS)))
    assert "with 3 skipped steps" in sequences_used(read(rows, time="day").clock)


def test_the_report_counts_individuals_and_not_their_patterns(rng):
    table = read(panel(rng).assign(n=3), "id", "wave", counts="n")
    assert "120 sequences" in sequences_used(table.clock)


def year_codes(years, n_parts, scale):
    return np.array(
        [scale * (2001 + y) + 1 + part for y in range(years) for part in range(n_parts)]
    )


WEEKDAYS = pd.bdate_range("2024-01-01", periods=120)
FALSE_GAPS = {
    "quarters": (year_codes(6, 4, 10), "new year"),
    "one new year": (year_codes(2, 4, 10)[2:], "from 20014 to 20021"),
    "quarters after a point": (year_codes(3, 4, 10) / 10, "from 2001.4 to 2002.1"),
    "quarters that look like months": (year_codes(2, 4, 100), "from 200104 to 200201"),
    "weeks": (np.delete(year_codes(3, 53, 100), [7, 52, 158]), "from 200152 to 200201"),
    "weeks as text": (year_codes(2, 52, 100).astype(str), "new year"),
    "short years": (year_codes(5, 12, 100) % 10_000, "every 100,"),
    "weekdays": (WEEKDAYS, "every 7,"),
    "weekdays and holidays": (WEEKDAYS.delete([5, 17, 44, 45, 81]), "every 7,"),
    "office hours": (
        pd.to_datetime([24 * d + h for d in range(5) for h in range(8)], unit="h"),
        "24",
    ),
}


@pytest.mark.parametrize(("times", "cause"), FALSE_GAPS.values(), ids=FALSE_GAPS)
def test_gaps_that_may_not_be_steps_are_refused_and_ranks_close_them(times, cause, rng):
    rows = pd.DataFrame({"t": times, "x": rng.normal(size=len(times))})
    with pytest.raises(ValueError, match=f"{cause}.*rank"):
        read(rows, time="t")
    ranked = rows.assign(t=rows["t"].rank(method="dense"))
    assert_array_equal(read(ranked, time="t").steps, range(len(rows)))


def test_recurring_gaps_may_be_missing_rows_or_lie_between_sequences(rng):
    rows = pd.DataFrame({"x": rng.normal(size=120)}, WEEKDAYS.rename("t"))
    assert read(rows.asfreq("D"), time="t").clock.steps[:7].tolist() == [0, 1, 2, 3, 4, 7, 8]
    assert read(rows.assign(week=np.arange(120) // 5), "week", "t").steps.max() == 4


@pytest.mark.parametrize("lost", [0.02, 0.2, 0.6])
def test_times_that_are_lost_at_random_are_skipped_steps(lost, rng):
    for _ in range(10):
        years = 1850 + np.flatnonzero(rng.random(300) > lost)
        assert_array_equal(read(rng.normal(size=len(years)), time=years).steps, years - years[0])


def test_a_repeating_identifier_is_never_called_a_cluster(rng):
    rows = panel(rng, 200)
    rows["id"] = [f"person {number}" for number in rows["id"]]
    with warnings.catch_warnings(action="error"), pytest.raises(ValueError, match="`sequence=`"):
        read(rows.drop(columns="wave"))
    with pytest.warns(hb.TableWarning, match="'name' is left out.*`sequence=`"):
        read(rows.assign(name=rows["id"]), "id", "wave")


def backwards(rows):
    return rows[["x"]].set_axis(pd.date_range("2024", periods=len(rows), name="day"))[::-1]


BOTH = {"sequence": "id", "time": "wave"}
REFUSED = {
    "duplicates": (lambda r: pd.concat([r, r[3:4]]), BOTH, "positions 3 and 160 are duplicates"),
    "a list of series": (lambda r: [r["x"][:50], r["x"][50:]], {}, "several series"),
    "no sequence": (lambda r: r, {"time": "wave"}, "pass `sequence=`"),
    "neither": (lambda r: r.drop(columns="wave"), {}, "'id' seems to say which sequence"),
    "no time": (lambda r: r.sample(frac=1), {"sequence": "id"}, "'wave' seems to say which time"),
    "a panel's index": (lambda r: r.set_index(["id", "wave"]), {}, "levels 'id', 'wave'"),
    "reversed index": (backwards, {}, "order of the dates in the index"),
    "reversed dates": (lambda r: backwards(r).reset_index(), {}, "dates in column 'day'"),
    "decimal years": (lambda r: r[["x"]].assign(t=r.index / 12), {}, "'t' seems to say which time"),
    "an empty wave": (
        lambda r: r.assign(x=r["x"].where(r["wave"] != 2)),
        BOTH | {"homogeneous": False},
        "No row has a value at the time 2",
    ),
    "wide form": (
        lambda r: r.pivot(index="id", columns="wave", values="x").reset_index(),
        {"sequence": "id"},
        "wide form",
    ),
    "irregular": (lambda r: r.assign(wave=r["wave"] + r["x"] % 0.9), BOTH, "not on one grid"),
    "one stray": (lambda r: r.assign(wave=r["wave"] + 0.5 * (r.index == 2)), BOTH, "one grid"),
    "out of phase": (lambda r: r.assign(wave=r["wave"] + r["id"] % 2 / 2), BOTH, "one grid"),
    "a vast gap": (lambda r: r.replace({"wave": {4: 10**9}}), BOTH, "separate sequences"),
    "missing time": (lambda r: r.replace({"wave": {4: np.nan}}), BOTH, "'wave' is missing in 40"),
    "missing sequence": (lambda r: r.replace({"id": {4: np.nan}}), BOTH, "'id' is missing in 4"),
    "words": (lambda r: r.assign(wave=["pre", "mid", "post", "late"] * 40), BOTH, "is not known"),
    "ambiguous": (
        lambda r: r.assign(wave=[f"0{w}/05/2020" for w in r["wave"]]),
        BOTH,
        "day or the",
    ),
    "counts": (lambda r: r.assign(n=r["wave"]), BOTH | {"counts": "n"}, "a whole sequence"),
    "constant": (lambda r: r.assign(x=1.0), BOTH, "No usable column.*constant"),
    "never changing": (lambda r: r.assign(x=r["id"] % 3), BOTH, "No column changes"),
    "one series by wave": (lambda r: r[["x"]], {"homogeneous": False}, "needs a panel"),
    "two waves": (lambda r: r[r["wave"] < 3], BOTH, "not identified"),
    "never three waves": (lambda r: r[(r["wave"] + r["id"]) % 4 < 2], BOTH, "not identified"),
    "too few levels": (lambda r: r.assign(x=r["x"] > 0), BOTH | {"k": 4}, "not identified"),
    "a minus sign": (
        lambda r: r.assign(wave=["t-4", "t-3", "t-2", "t-1"] * 40),
        BOTH,
        "minus sign",
    ),
    "a countdown": (
        lambda r: r.assign(wave=[f"lag {5 - w}" for w in r["wave"]]),
        BOTH,
        "count down",
    ),
}


@pytest.mark.filterwarnings("ignore::histmix_bayes.TableWarning")
@pytest.mark.parametrize(("change", "options", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_mistake_is_refused_with_its_cause(change, options, cause, rng):
    with pytest.raises(ValueError, match=cause):
        hb.hidden_markov(change(panel(rng)), **{"k": 2} | options)
