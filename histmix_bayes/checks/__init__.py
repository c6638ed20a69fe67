"""The checks of a fitted model. Each file has one `Finding`: how it is found, and its words.

The check of independence is not here, since the choice of the model rests on it.
"""

from histmix_bayes.checks import (
    direct_effects,
    labelled_rows,
    naming,
    priors,
    sequences,
    shifts,
    trait,
)
from histmix_bayes.results.finding import Finding

# Every check, in the order of its notes.
CHECKS: tuple[type[Finding], ...] = (
    labelled_rows.BothReadings,
    priors.PriorConflict,
    naming.NamesInDoubt,
    direct_effects.DirectEffects,
    trait.OneTrait,
    labelled_rows.VerificationRule,
    shifts.Shifts,
    sequences.SequenceCheck,
    sequences.NoMemory,
    sequences.LabelledRows,
)
