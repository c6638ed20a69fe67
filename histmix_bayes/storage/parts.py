"""The parts of a model and the findings of checks, each saved as its dataclass's fields.

So the names of those fields are part of the format: to rename one takes a migration.
"""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any

from histmix_bayes.storage.partitions import Document


def part_document(part: Any) -> Document:
    """The `kind` of a part or a finding, and its fields. A field may itself be a part."""
    values = {f.name: getattr(part, f.name) for f in fields(part) if f.init}
    inner = {name: part_document(value) for name, value in values.items() if is_dataclass(value)}
    return {"kind": part.kind} | values | inner


def part_of(document: Document, classes: Iterable[Any]) -> Any:
    """The instance of the one among `classes` whose kind the document names."""
    values = {n: part_of(v, classes) if isinstance(v, dict) else v for n, v in document.items()}
    kind, known = values.pop("kind"), {each.kind: each for each in classes}
    if kind not in known:
        raise ValueError(
            f"it has a {kind!r}, which this version does not know. Upgrade the package"
        )
    return known[kind](**values)
