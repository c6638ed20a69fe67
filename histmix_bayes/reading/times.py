"""Times of any type as whole steps on one grid, which is what a Markov chain moves on."""

import re
import warnings
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from histmix_bayes.limits import MAX_WAVES
from histmix_bayes.reading.clock import Clock
from histmix_bayes.reading.columns import RawColumn, abridged, factorize, read_column
from histmix_bayes.reading.constants import GRID_TOLERANCE, MOST_SKIPPED
from histmix_bayes.reading.survey import Floats, Ints

_NUMBERED = re.compile(r"(\D*)(\d+)(\D*)")  # such as "wave 3" or "T3"


def read_times(clock: Clock, raw: RawColumn) -> tuple[Clock, Floats]:
    """The clock with the kind of times that the column holds, and their (rows,) positions."""
    positions, dates, words = _positions(raw, dict(clock.words))
    if (lacking := ~np.isfinite(positions)).any():
        raise ValueError(
            f"The time {raw.name!r} is missing in {lacking.sum():,} rows, first at position "
            f"{lacking.argmax()}. Fill it in, or remove these rows."
        )
    clock = replace(clock, dates=dates, time_zone=raw.time_zone, words=tuple(words.items()))
    return clock, positions


def with_grid(clock: Clock, positions: Floats, sequences: Ints) -> Clock:
    """The clock with the grid of these times; or, if it is not homogeneous, with their waves.

    One step is the shortest interval within a sequence, averaged over those near it. If most
    sequences begin at the earliest time, the others have missed some waves of a shared clock.
    Otherwise entry is staggered, and each sequence has the initial distribution at its first row.
    """
    _, firsts, intervals = _intervals(positions, sequences, clock.time)
    if not clock.homogeneous:
        if len(waves := np.unique(positions)) > MAX_WAVES or len(firsts) == 1:
            raise ValueError(
                "`homogeneous=False` needs a panel, in which many sequences share a few times "
                f"(at most {MAX_WAVES}), but there are {len(waves):,} times and "
                f"{len(firsts):,} sequences."
            )
        return replace(clock, steps=np.arange(len(waves)), positions=waves)
    shortest = intervals <= intervals.min() * (1 + GRID_TOLERANCE) / (1 - GRID_TOLERANCE)
    clock = replace(clock, interval=intervals[shortest].mean(), origin=firsts.min())
    if shortest.mean() * MOST_SKIPPED < 1:
        raise ValueError(_off_grid(clock, np.median(intervals)))
    delays = (firsts - firsts.min()) / clock.interval
    if not (in_phase := _are_whole(delays)).all() and not clock.dates:
        raise ValueError(_off_grid(clock, delays[in_phase.argmin()] * clock.interval))
    begin_together = (delays.round() == 0).mean() > 1 / 2
    shared = begin_together and in_phase.all() and delays.max() <= _most_skipped(positions)
    return clock if shared else replace(clock, origin=None)


def steps_of(clock: Clock, positions: Floats, sequences: Ints) -> Ints:
    """(rows,): the step of each of these times, in sequences that are numbered from 0."""
    order, firsts, intervals = _intervals(positions, sequences, clock.time)
    if not clock.homogeneous:
        if (new := ~np.isin(positions, clock.positions)).any():
            raise ValueError(
                f"The time at position {new.argmax()} is not among the fitted ones, each of "
                f"which has its own transitions: {abridged(clock.times.tolist())}."
            )
        return np.searchsorted(clock.positions, positions)
    if not (whole := _are_whole(ratios := intervals / clock.interval)).all():
        raise ValueError(_off_grid(clock, intervals[whole.argmin()]))
    if (skipped := (ratios.round() - 1).sum()) > _most_skipped(positions):
        raise ValueError(
            f"The times in {clock.time!r} skip {skipped:,.0f} steps of "
            f"{clock.duration(clock.interval)}, beside only {len(positions):,} rows. Give the "
            "stretches between long gaps as separate sequences, with `sequence=`."
        )
    starts = np.diff(sequences[order], prepend=-1) > 0
    moves = np.zeros(len(order))
    moves[~starts] = ratios.round()
    elapsed = moves.cumsum()
    delays = 0 * firsts if clock.origin is None else (firsts - clock.origin) / clock.interval
    # The chain forgets its start, so a new sequence that is much later can be brought nearer.
    delays = delays.round().clip(0, max(int(clock.steps.max(initial=0)), _most_skipped(positions)))
    steps = np.empty(len(order), np.int64)
    steps[order] = elapsed + (delays - elapsed[starts])[sequences[order]]
    return steps


def require_unambiguous(clock: Clock, raw: RawColumn, positions: Floats, sequences: Ints) -> None:
    """Refuses times whose direction, or whose gaps, may be an artefact of how they are written.

    Such are "lag 4" to "lag 1", the weekends among weekdays, and the jump from the
    quarter 20014 to 20021. Gaps between sequences do no harm.
    """
    by_sequence = pd.Series(positions).groupby(sequences)
    if clock.words and not raw.ordered and by_sequence.diff().max() < 0:
        words = [word for word, _ in clock.words]
        raise ValueError(_unknown_order(raw.name, words, ", since they count down along the rows"))
    if not clock.homogeneous:
        return
    times, examples = np.unique(positions, return_index=True)
    begun, ended = (np.sort(ends) for ends in (by_sequence.min(), by_sequence.max()))
    spanned = (begun.searchsorted(times, "right") > ended.searchsorted(times, "right"))[:-1]
    moves = (np.diff(times) / clock.interval).round().astype(np.int64)
    skipped = (moves - 1).clip(0) * spanned
    if not skipped.any():
        return
    numbers = times
    if clock.dates:  # 200104 was read as April, but may be a quarter
        written = pd.Series(raw.values[examples] if raw.values.dtype.kind != "M" else [np.nan])
        numbers = pd.to_numeric(written.astype(str), "coerce").to_numpy(float)
    if len(new_years := _new_years(numbers, spanned)) and skipped[new_years].all():
        first, second = numbers[new_years[0] :][:2]
        cause = (
            f"skip steps at each new year, as codes do that go from {first:.10g} to {second:.10g}"
        )
    elif period := _period_of_gaps(moves.cumsum(), skipped):
        cause = f"skip the same steps in every {period:,}, as weekdays or codes of quarters do"
    else:
        return
    raise ValueError(
        f"The times in {clock.time!r} {cause}. If those gaps are no steps of the chain, number the "
        'times 1, 2, 3, ..., as with .rank(method="dense"). If they are, add rows for them, with '
        "missing values."
    )


def _new_years(numbers: Floats, spanned: np.ndarray) -> Ints:
    """The `spanned` intervals of sorted codes, such as 2001.4 or 200152, that change the year."""
    for scale in (1, 10, 100, 1000):
        if _begin_with_years(numbers, scale):
            return np.flatnonzero(spanned & (np.diff(numbers // scale) > 0))
    return np.zeros(0, np.int64)


def _begin_with_years(numbers: Floats, scale: int) -> bool:
    return bool(1800 * scale < numbers[0] <= numbers[-1] < 2200 * scale)


def _period_of_gaps(steps: Ints, skipped: Ints) -> int:
    """The period with which most skipped steps recur, or 0.

    `steps` are the observed ones after step 0, and `skipped` counts those missing before each. The
    period that is tried is the usual distance between long gaps. A step recurs if its place in that
    cycle is never observed, and is skipped three times, the fewest that show a period.
    """
    lengths = skipped.repeat(skipped)
    distances = np.diff(steps[skipped > np.median(lengths) / 2])
    if not len(distances):
        return 0
    candidates, counts = np.unique(distances, return_counts=True)
    period = int(candidates[counts.argmax()])
    missing = (steps - skipped.cumsum()).repeat(skipped) + np.arange(len(lengths))
    places, counts = np.unique(missing % period, return_counts=True)
    recurs = (counts >= 3) & ~np.isin(places, np.append(0, steps % period))
    return period if counts[recurs].sum() > len(missing) / 2 else 0


def _unknown_order(name: Hashable, levels: list[Any], cause: str = "") -> str:
    return (
        f"The order of the times in {name!r} is not known{cause}: {abridged(levels, 6)}. Give "
        "numbers, dates, or an ordered categorical, as in pd.Categorical(..., ordered=True)."
    )


def _off_grid(clock: Clock, interval: float) -> str:
    return (
        f"The times in {clock.time!r} are not on one grid: some are "
        f"{clock.duration(clock.interval)} apart, and others {clock.duration(interval)}. The "
        "chain moves in equal steps, of which a few may be skipped. Round the times to a grid; "
        "or number the visits, to count each as one step; or, in a panel, pass "
        "`homogeneous=False`."
    )


def _intervals(positions: Floats, sequences: Ints, name: Hashable) -> tuple[Ints, Floats, Floats]:
    """The rows in time order, each sequence's first time, and the intervals within sequences."""
    order = np.lexsort([positions, sequences])
    continues = np.diff(sequences[order], prepend=-1) == 0
    intervals = np.diff(positions[order], prepend=np.nan)
    if (repeats := np.flatnonzero(continues & (intervals == 0))).size:
        advice = "If they are of different individuals, pass `sequence=`, the column that says so"
        if sequences.any():
            advice = "They are in the same sequence. Keep one, or give each measurement a column"
        raise ValueError(
            f"The rows at positions {order[repeats[0] - 1]} and {order[repeats[0]]} are "
            f"duplicates: they have the same time in {name!r}. {advice}."
        )
    return order, positions[order][~continues], intervals[continues]


def _are_whole(ratios: Floats) -> np.ndarray:
    """The step is known only from the shortest intervals, so long ones are allowed more error."""
    return np.abs(ratios - ratios.round()) <= GRID_TOLERANCE * (1 + ratios / 4)


def _most_skipped(positions: Floats) -> int:
    """Skipped steps cost as much time as rows do. A thousand rows take next to none."""
    return MOST_SKIPPED * max(len(positions), 1000)


def _positions(raw: RawColumn, known: dict[Any, float]) -> tuple[Floats, bool, dict[Any, float]]:
    """Each row's position, whether those are of dates, and the position of each word."""
    if raw.values.dtype.kind == "M":
        return _seconds(raw.values), True, {}
    if raw.values.dtype.kind in "fium" and not known:
        numbers = np.asarray(getattr(read_column(raw), "values", None))
        distinct, codes = np.unique(numbers, return_inverse=True)
        dates = _numbers_as_dates(distinct)
        return (numbers, False, {}) if dates is None else (dates[codes], True, {})
    codes, levels = factorize(raw)
    if raw.ordered and not known:
        declared = factorize(RawColumn(raw.name, np.array(raw.levels, object), True))[1]
        known = {level: float(rank) for rank, level in enumerate(declared)}
    dates = None
    if not known.keys() >= set(levels):
        if (numbers := pd.to_numeric(pd.Series(levels, dtype=object), "coerce")).notna().all():
            return _positions(RawColumn(raw.name, np.append(numbers, np.nan)[codes]), {})
        known = _numbered_words(raw.name, levels)
        dates = None if known else _text_as_dates(raw.name, levels)
    by_level = [known[level] for level in levels] if dates is None else dates
    return np.append(by_level, np.nan)[codes], dates is not None, known


def _seconds(dates: Any) -> Floats:
    return np.asarray(
        (np.asarray(dates, "M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    )


def _numbers_as_dates(distinct: Floats) -> Floats | None:
    """The seconds of sorted numbers such as 20240131 or 202401, if all of them are so."""
    for form, scale in (("%Y%m%d", 10_000), ("%Y%m", 100)):
        if _begin_with_years(distinct, scale) and not (distinct % 1).any():
            with suppress(ValueError):
                return _seconds(pd.to_datetime(distinct.astype(int).astype(str), format=form))
    return None


def _numbered_words(name: Hashable, levels: list[Any]) -> dict[Any, float]:
    """The number in each of some words that differ only in that; otherwise nothing."""
    matches = [found for level in levels if (found := _NUMBERED.fullmatch(str(level)))]
    if len(matches) < len(levels) or len({(found[1], found[3]) for found in matches}) > 1:
        return {}
    if matches and matches[0][1].rstrip().endswith(("-", "−", "–")):
        raise ValueError(_unknown_order(name, levels, ", since the dash may be a minus sign"))
    return {level: float(found[2]) for level, found in zip(levels, matches, strict=True)}


def _text_as_dates(name: Hashable, levels: list[Any]) -> Floats:
    """The seconds of dates, periods or times of day, as objects or as text in one format."""
    texts = [str(level.start_time if isinstance(level, pd.Period) else level) for level in levels]
    if all(re.fullmatch(r"\d{4}[ -]?Q[1-4]", text) for text in texts):
        quarters = [re.sub("[ -]", "", text) for text in texts]
        return _seconds(pd.PeriodIndex(quarters, freq="Q").start_time)
    with warnings.catch_warnings(action="ignore"):  # pandas warns where it overrules `dayfirst`
        guesses = [guess_datetime_format(texts[0], dayfirst) for dayfirst in (False, True)]
    readings = []
    for form in dict.fromkeys(["ISO8601", *filter(None, guesses), "%H:%M:%S", "%H:%M"]):
        with suppress(ValueError):
            readings.append(_seconds(pd.to_datetime(texts, format=form, utc=True).tz_convert(None)))
        if form == "ISO8601" and readings:
            break
    if not readings:
        raise ValueError(_unknown_order(name, levels))
    if not np.array_equal(readings[0], readings[-1]):
        raise ValueError(
            f"The dates in {name!r}, such as {texts[0]!r}, may have the day or the month first. "
            "Convert them with pd.to_datetime, or write them as 2024-01-31."
        )
    return readings[0]
