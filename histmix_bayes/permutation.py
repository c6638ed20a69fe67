"""Renumbers the populations of any value: a model, its draws, a finding or a whole fit.

The populations of a mixture have no order of their own. So a dataclass says, in the annotation of
each field, where it runs over them, and `permute` does the rest.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Annotated, Any, get_args

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class PopulationAxes:
    """Marks the axes of an array that have an entry for each population."""

    axes: tuple[int, ...]


ByPopulation = Annotated[NDArray[Any], PopulationAxes((-1,))]  # (..., k)
ByPair = Annotated[NDArray[Any], PopulationAxes((-2, -1))]  # (..., k, k)
Labels = Annotated[NDArray[Any], "labels"]  # populations' numbers, and -1 for none
Populations = Annotated[tuple[Hashable, ...], "names"]


def permute[T](value: T, order: NDArray[Any], names: tuple[Hashable, ...] | None = None) -> T:
    """`value` with the old population `order[j]` in place j.

    The populations take the new `names`, or else keep the old ones. Dataclasses and mappings
    are searched through. A part that does not change is not copied, and so keeps its caches.
    """
    is_identity = bool((np.diff(order) > 0).all())

    def moved(part: Any, mark: Any = None) -> Any:
        if part is None:
            return None
        if mark == "names":
            renamed = names or tuple(part[j] for j in order)
            return part if [*map(repr, renamed)] == [*map(repr, part)] else renamed
        if mark == "labels":
            return part if is_identity else np.append(np.argsort(order), -1)[part]
        if isinstance(mark, PopulationAxes):
            for axis in () if is_identity else mark.axes:
                part = part.take(order, axis)
            return part
        if isinstance(part, Mapping):
            changes = changed({key: (item, None) for key, item in part.items()})
            return {**part, **changes} if changes else part
        if is_dataclass(part) and not isinstance(part, type):
            marked = {
                f.name: (getattr(part, f.name), _mark(f.type)) for f in fields(part) if f.init
            }
            changes = changed(marked)
            return replace(part, **changes) if changes else part
        return part

    def changed(marked: Mapping[Any, tuple[Any, Any]]) -> dict[Any, Any]:
        return {
            key: new for key, (old, mark) in marked.items() if (new := moved(old, mark)) is not old
        }

    return moved(value)


def _mark(annotation: Any) -> Any:
    """The mark of an annotation such as `ByPopulation` or `ByPopulation | None`."""
    for each in (annotation, *get_args(annotation)):
        if marks := getattr(each, "__metadata__", None):
            return marks[0]
    return None
