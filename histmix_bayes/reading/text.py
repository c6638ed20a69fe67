"""What the text in a column stands for: numbers, dates, missing values or plain categories."""

import re
from collections.abc import Collection, Hashable, Iterable, Sequence
from string import ascii_lowercase

import numpy as np

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.constants import FEW_VALUES

# Among categories the spelling must be exact: "Na" is sodium, and "Null" a genotype.
MISSING = frozenset(
    {"", ".", "?", "NA", "N/A", "n/a", "N.A.", "n.a.", "N.A", "n.a", "<NA>", "NaN", "nan", "NaT"}
    | {"N/a", "NAN", "#n/a", "NULL", "null", "missing", "Missing", "MISSING", "\\N"}
    | {"#N/A", "#NA", "#NULL!", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"}
    | {f".{letter}" for letter in ascii_lowercase}  # Stata's
)
# Among words these can be real answers: "none" as against "mild", or "-" as against "+".
MISSING_AMONG_NUMBERS = frozenset(
    {"-", "--", "---", "–", "—", "..", "...", "none", "nil", "unknown", "not available"}
)
_MISSING_IN_ANY_CASE = frozenset(spelling.lower() for spelling in MISSING)
NOT_A_NUMBER = MISSING_AMONG_NUMBERS | _MISSING_IN_ANY_CASE  # in lower case

_NON_ANSWER = re.compile(
    r"refus.*|declined.*|prefer not.*|d(?:on.?t|o not) know|dk|unknown|skipped"
    r"|no(?:t| an)? (?:answer(?:ed)?|response|applicable|asked|available|stated)"
)
_RESULT = re.compile(r"neg.*|pos.*|non.?reactive|(?:not |un)detect.*|[<>≤≥].*|\d+ ?(?:\+|or more)")

_EXPONENT = r"(?:[eE][+-]?\d+)?"
_PLAIN = re.compile(rf"[+-]?(?:(?:\d+\.?\d*|\.\d+){_EXPONENT}|inf|infinity)", re.IGNORECASE)
_THOUSANDS = " \u00a0\u202f\u2009'’"
# A decimal mark, and the numbers that can be written with it.
_GROUPED = {
    mark: re.compile(
        rf"[+-]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_THOUSANDS}]\d{{3}})+)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+){_EXPONENT}|inf|infinity)",
        re.IGNORECASE,
    )
    for mark, other in ((".", ","), (",", "."))
}
_DECORATED = re.compile(
    r"(?P<before>[<>≤≥~=$€£¥]*)\s*(?P<number>[+-]?[.,]?\d(?:[\d.,]*\d)?)"
    r"\s*(?P<after>[%‰°$€£¥*+]\D{0,3}|[^\W\d_]\D{0,11})?"
)
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|(?:sept?|oct|nov|dec)(?:[eo]m?ber)?)\.?"
)
_CLOCK = r"\d{1,2}:\d{2}(?::\d{2}(?:[.,]\d+)?)?\s*(?:[ap]m)?\s*(?:z|utc|[+-]\d{2}:?(?:\d{2})?)?"
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d{1,2}\1\d{1,2}|\d{1,2}([-/.])\d{1,2}\2(?:\d{4}|\d{2})|(?:19|20)\d\d-[01]\d"
    rf"|(?:\d{{1,2}}[- ]?{_MONTH}[- ]?|{_MONTH}[- ](?:\d{{1,2}},? )?)\d{{2,4}})(?:[t, ]+{_CLOCK})?"
    r"|\d{1,2}:\d{2}:\d{2}",
    re.IGNORECASE,
)
_TICKS = re.compile(r"[1-9]\d?(?:, ?[1-9]\d?)*")


def is_date(text: str) -> bool:
    """Whether this is a date or a time, in one of the usual European, American or ISO forms."""
    return _DATE.fullmatch(text) is not None


def is_non_answer(text: str) -> bool:
    """Whether this may say that no answer was given, as "Refused" and "na" may."""
    return text.lower() in _MISSING_IN_ANY_CASE or _NON_ANSWER.fullmatch(text.lower()) is not None


def is_result(text: str) -> bool:
    """Whether this is an end of a scale, as "neg" is among titres."""
    return _RESULT.fullmatch(text.lower()) is not None


def is_plain(text: str) -> bool:
    """Whether this is a number as Python writes one."""
    return _PLAIN.fullmatch(text) is not None


def are_ticked_boxes(texts: Collection[str]) -> bool:
    """Whether these list the boxes that were ticked, as "1,3" does, and are not decimals.

    They do if one lists three boxes, or if most numbers after a comma also come alone. Halves,
    and a number such as "2,2", show decimals.
    """
    if not all(_TICKS.fullmatch(text) or text.lower() in NOT_A_NUMBER for text in texts):
        return False
    lists = [[int(box) for box in text.split(",")] for text in texts if "," in text]
    if not lists or any(len(boxes) > 2 for boxes in lists):
        return bool(lists)
    alone, seconds = {int(text) for text in texts if text.isdigit()}, {box for _, box in lists}
    decimals = seconds == {5} or any(first == second for first, second in lists)
    return not decimals and 2 * len(seconds & alone) >= len(seconds)


def is_number(text: str) -> bool:
    """Whether this is a number under either decimal mark."""
    return any(form.fullmatch(text.replace("−", "-")) for form in _GROUPED.values())


def possible_marks(texts: Collection[str]) -> set[str]:
    """The decimal marks under which every one of these is a number."""
    return {mark for mark, form in _GROUPED.items() if all(map(form.fullmatch, texts))}


def to_numbers(texts: Iterable[str], mark: str) -> list[float]:
    """Read numbers that are written with this decimal mark."""
    to_plain = str.maketrans(mark, ".", _THOUSANDS + ("," if mark == "." else "."))
    return [float(text.translate(to_plain)) for text in texts]


def parse_numbers(name: Hashable, cells: Sequence[object]) -> Floats | None:
    """The numbers that a column's distinct cells stand for, or None where they are categories.

    Raises ValueError where they are measurements that cannot be read without guessing.
    """
    texts = [str(cell) for cell in cells]
    present = np.array([text.lower() not in NOT_A_NUMBER for text in texts], dtype=bool)
    typed = [text.replace("−", "-") for text, keep in zip(texts, present, strict=True) if keep]
    bare = _without_common_unit(typed)
    numbers = np.full(len(texts), np.nan)
    # As in 689 and 2.194. Where every value has its point, it is a decimal point.
    may_group = len({"." in text for text in bare}) == 2 and float not in map(type, cells)
    if all(map(is_plain, bare)) and not (may_group and "," in possible_marks(bare)):
        numbers[present] = [float(text) for text in bare]
    elif all(map(is_number, bare)):
        numbers[present] = to_numbers(bare, _decimal_mark(name, bare))
    else:
        _refuse_text_among_measurements(name, typed)
        return None
    return numbers


def _without_common_unit(texts: list[str]) -> list[str]:
    """Strip a currency, a percent sign or a unit that every value shares."""
    first = _DECORATED.fullmatch(texts[0]) if texts else None
    if first is None or first["before"] not in ("", "$", "€", "£", "¥"):
        return texts
    before, after = texts[0][: first.start("number")], texts[0][first.end("number") :]
    if not (before or after) or not all(t.startswith(before) and t.endswith(after) for t in texts):
        return texts
    return [text.removeprefix(before).removesuffix(after) for text in texts]


def _decimal_mark(name: Hashable, texts: list[str]) -> str:
    """The one decimal mark that fits all these numbers. None, or two that differ, is an error."""
    marks = possible_marks(texts)
    if not marks:
        misfits = [next(t for t in texts if mark not in possible_marks([t])) for mark in ".,"]
        raise ValueError(
            f"Column {name!r} mixes decimal commas and points, as in {misfits[0]!r} and "
            f"{misfits[1]!r}. Write its numbers in one way."
        )
    doubtful = next((text for text in texts if "," in text or "." in text), None)
    if len(marks) == 2 and doubtful is not None:
        raise ValueError(
            f"Column {name!r} holds {doubtful!r}, whose separator could mark decimals or "
            "thousands. Remove any thousands separators, or give every number a decimal point."
        )
    return marks.pop()


def _refuse_text_among_measurements(name: Hashable, texts: list[str]) -> None:
    """Refuses measurements with a stray such as "<0.1", which would become many categories.

    Most values must look like numbers. A few whole numbers among words are answers, as in 0, 1 and
    "2 or more". Codes such as "C170" and addresses are categories too: their digits come with more
    than six different texts.
    """
    strays = [text for text in texts if not is_number(text)]
    numbers = len(texts) - len(strays)
    number_like = numbers + sum(_DECORATED.fullmatch(text) is not None for text in strays)
    fractions = any(is_number(text) and re.search(r"[.,]\d*[1-9]", text) for text in texts)
    affixes = [re.sub(r"\d", "", text) for text in strays if re.search(r"\d", text)]
    are_codes = len(set(affixes)) > 6 and 3 * len(affixes) > len(texts)
    if 2 * number_like > len(texts) and (fractions or (number_like > FEW_VALUES and not are_codes)):
        raise ValueError(
            f"Column {name!r} holds numbers, but {strays[0]!r} is not one. Replace such values "
            "by a number (any number below the limit will do for a value under a detection "
            "limit), name them in `missing=`, or leave the column out."
        )
