"""What a check found, as plain data. Its words are made only when they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

MOST_LISTED = 8  # names or findings in one message; the rest are counted


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """The base of every check's result. `checks/` has a subclass in each file.

    Its fields are numbers, text, tuples of those, and arrays marked as in `permutation.py`. That
    is enough to renumber its populations and to save it, under the fields' names.
    """

    kind: ClassVar[str]  # its key in `Record.findings` and in a saved file
    # Whether it is a sign that the model is wrong. `latent_classes` does not assume that the model
    # is right, so it gives no warning of such a finding.
    is_misspecification: ClassVar[bool] = True
    of_sequences: ClassVar[bool] = False  # a check is either of those, or of independent rows

    @classmethod
    def check(cls, evidence: Any) -> Self | None:
        """Make the check on an `Evidence`. None if it does not apply, or has nothing to keep."""
        return None

    def notes(self, fit: Any) -> Iterator[str]:
        """Reasons to doubt the `Record` that has it. Each becomes a warning."""
        yield from ()

    def remarks(self, fit: Any) -> Iterator[str]:
        """Lines of the verdict that are no reason for doubt."""
        yield from ()

    def methods(self, fit: Any) -> Iterator[str]:
        """Its sentences in the methods paragraph."""
        yield from ()
