"""The parts of a model and the findings of checks, each saved as its dataclass's fields.

So the names of those fields are part of the format: to rename one takes a migration.
"""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from histmix_bayes.storage.partitions import Document


def part_document(part: Any) -> Document:
    """The `kind` of a part or a finding, and its fields."""
    return {"kind": part.kind} | {f.name: getattr(part, f.name) for f in fields(part) if f.init}


def part_of(document: Document, classes: Iterable[Any]) -> Any:
    """The instance of the one among `classes` whose kind the document names."""
    values = dict(document)
    kind, known = values.pop("kind"), {each.kind: each for each in classes}
    if kind not in known:
        raise ValueError(
            f"it has a {kind!r}, which this version does not know. Upgrade the package"
        )
    return known[kind](**values)
