"""Why a column is left out, as `Table.dropped` records it, and what the user can do about it."""

from collections.abc import Hashable, Mapping

EMPTY = "it is empty"
CONSTANT = "it is constant"
CONSTANT_OR_BLANK = "it is constant but for blanks"
CONSTANT_IN_SAMPLES = "it is constant within each sample"
CONSTANT_IN_SEQUENCES = "it is constant within each sequence"
FOLLOWS_TIME = "it changes in step with the time"
MARKS_REFERENCE = "it has one value in `labelled` and another in the rest"
DATE = "it holds dates or times"
IDENTIFIER = "it looks like an identifier"
REPEATING = "it looks like an identifier that repeats"

ADVICE = {
    CONSTANT_OR_BLANK: 'if a blank means "no", fill the blanks, as with fillna(0)',
    MARKS_REFERENCE: "if rows were verified because of it, pass `labels_in_shares=True`",
    IDENTIFIER: "choose it by name if it is a numeric measurement",
    REPEATING: "each row is taken for an individual, so if it names subjects, pass it as "
    "`clusters=`",
}


def explained(dropped: Mapping[Hashable, str], in_sequences: bool = False) -> str:
    """A sentence for each column that is left out, with its reason and any advice."""
    advice = (
        ADVICE | {REPEATING: "if it names the series, pass it as `sequence=`"}
        if in_sequences
        else ADVICE
    )
    return " ".join(
        f"Column {name!r} is left out: {why}" + (f"; {advice[why]}." if why in advice else ".")
        for name, why in dropped.items()
    )
