"""Credible regions of the weights: an interval, ellipses on the simplex, or ellipses in pairs."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.plots.style import name_of, palette

_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(3) / 2]])
_TRUTH = {"marker": "*", "color": "black", "markersize": 13, "linestyle": "", "label": "truth"}
_MOST_DOTS = 600


class Region(NamedTuple):
    label: str
    center: Floats
    cov: Floats
    radius: float
    draws: Floats | None  # None for a Gaussian


class _Drawn(NamedTuple):
    """What an earlier call has put on the same axes."""

    regions: Sequence[Region]
    names: list[str]
    truth: Floats | None
    title: str
    artists: set[Any]


def plot_regions(
    regions: Sequence[Region],
    populations: Sequence[Hashable],
    truth: ArrayLike | None = None,
    ax: Any = None,
    title: str = "Credible region of the shares",
) -> Any:
    """Regions that are already on `ax` are drawn again with these, in one frame and one legend."""
    k, names = len(populations), [name_of(p) for p in populations]
    point = None if truth is None else np.asarray(truth, float)
    if point is not None and point.shape != (k,):
        raise ValueError(f"truth must be {k} weights.")
    ax = _axes(k, ax)
    first = np.ravel(ax)[0]
    if (old := getattr(first, "_regions", None)) and (stale := old.artists & _artists(ax)):
        if len(old.names) != k:
            raise ValueError(f"ax shows a region of {len(old.names)} populations, not {k}.")
        for artist in stale:
            artist.remove()
        regions, point = [*old.regions, *regions], old.truth if point is None else point
        names = [
            a if b in a.split(" / ") else f"{a} / {b}"
            for a, b in zip(old.names, names, strict=True)
        ]
        title = title if title == old.title else "Regions of the shares"
    shown, others = list(regions), _artists(ax)
    if len({region.label for region in regions}) < len(regions):
        shown = [r._replace(label=f"{i}: {r.label}") for i, r in enumerate(regions, 1)]
    with plt.rc_context({"text.parse_math": False}):
        (_interval if k == 2 else _simplex if k == 3 else _pairs)(ax, shown, names, point)
        heading = first.figure.suptitle if k > 3 else first.set_title
        heading(title, fontsize="medium", parse_math=False)
        key = first.get_legend_handles_labels()
        (ax[0, -1] if k > 3 else ax).legend(*key, loc="upper right", fontsize="small")
    first._regions = _Drawn(regions, names, point, title, _artists(ax) - others)
    return ax


def _axes(k: int, given: Any) -> Any:
    if k <= 3:
        size = (6.4, 4.2 if k == 2 else 5.6)
        return plt.subplots(figsize=size, layout="constrained")[1] if given is None else given
    if given is None:
        size = (3.5 + 1.2 * (k - 1), 3 + 1.1 * (k - 1))
        return plt.subplots(
            k - 1, k - 1, figsize=size, sharex="col", sharey="row", layout="constrained"
        )[1]
    if np.shape(given) != (k - 1, k - 1):
        raise ValueError(f"With {k} populations, ax must be a {k - 1} × {k - 1} grid of axes.")
    return np.asarray(given)


def _artists(axes: Any) -> set[Any]:
    return {artist for ax in np.ravel(axes) for artist in (*ax.lines, *ax.patches, *ax.texts)}


def _styles(regions: Sequence[Region]) -> list[tuple[Any, str]]:
    lines = ["--" if region.draws is None else "-" for region in regions]
    return list(zip(palette(len(regions)), lines, strict=True))


def _limits(regions: Sequence[Region], truth: Floats | None, room: float) -> Floats:
    """(k, 2): each weight's range over the truth and the regions, enlarged by `room`."""
    signs = np.array([[-1], [1]])
    ends = [r.center + signs * room * r.radius * np.sqrt(np.diag(r.cov)) for r in regions]
    points = np.vstack(ends if truth is None else [*ends, truth + 0.01 * signs]).clip(0, 1)
    return np.column_stack([points.min(axis=0), points.max(axis=0)])


def _interval(ax: Any, regions: Sequence[Region], names: list[str], truth: Floats | None) -> None:
    spans = [r.center[0] + np.array([-1, 1]) * r.radius * np.sqrt(r.cov[0, 0]) for r in regions]
    ax.relim()  # forgets what has been removed
    low, high = np.min(spans), np.max(spans)
    grid = np.linspace(max(0, low - (high - low) / 2), min(1, high + (high - low) / 2), 400)
    for i, (region, span) in enumerate(zip(regions, spans, strict=True)):
        color, line = _styles(regions)[i]
        if region.draws is None:
            ax.plot(
                grid,
                stats.norm.pdf(grid, region.center[0], np.sqrt(region.cov[0, 0])),
                line,
                color=color,
            )
        else:
            ax.hist(region.draws[:, 0], grid[::7], density=True, color=color, alpha=0.3)
        height = [0.04 * (len(regions) - i)] * 2
        ax.plot(
            span.clip(0, 1),
            height,
            line,
            color=color,
            lw=2.5,
            marker="|",
            ms=9,
            label=region.label,
            transform=ax.get_xaxis_transform(),
        )
    if truth is not None:
        ax.axvline(truth[0], color="black", linestyle=":", label="truth")
    ax.set_xlabel(f"share of {names[0]}", parse_math=False)
    ax.set(ylabel="density", ymargin=0.25)


def _simplex(ax: Any, regions: Sequence[Region], names: list[str], truth: Floats | None) -> None:
    """The smallest upright triangle of the simplex that shows all regions."""
    least = _limits(regions, truth, 1.3)[:, 0]
    side = 1 - least.sum()
    corners = (least + side * np.eye(3)) @ _CORNERS
    frame = plt.Polygon(corners, fill=False, edgecolor="0.3")
    ax.add_patch(frame)
    for j, name in enumerate(names):
        _simplex_axis(ax, j, name, least, side)
    for artist in _ellipses(ax, regions, _CORNERS, truth):
        artist.set_clip_path(frame)
    low = corners.min(axis=0) - 0.12 * side
    high = corners.max(axis=0) + side * np.array([0.12, 0.02])
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()


def _simplex_axis(ax: Any, j: int, name: str, least: Floats, side: float) -> None:
    """Grid lines for weight j, labelled along the edge that runs from the corner before its own."""
    own, before, after = np.eye(3)[j], np.eye(3)[j - 1], np.eye(3)[j - 2]
    outward = ((own + before) / 2 - after) @ _CORNERS / (np.sqrt(3) / 2)
    for tick in plt.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(least[j], least[j] + side):
        part = tick - least[j]
        if 0.06 * side < part < 0.94 * side:  # a label nearer a corner could meet the title
            ends = (least + part * own + (side - part) * np.array([before, after])) @ _CORNERS
            ax.plot(*ends.T, color="0.88", lw=0.7, zorder=0)
            along = (before - after) @ _CORNERS
            tip = ends[0] + 0.015 * side * along
            ax.plot(*np.array([ends[0], tip]).T, color="0.3", lw=0.8)
            ax.text(
                *(tip + 0.035 * side * along), f"{tick:.6g}", ha="center", va="center", size="small"
            )
    middle = (least + side * (own + before) / 2) @ _CORNERS + 0.12 * side * outward
    ax.text(*middle, f"share of {name}", rotation=(60, 0, -60)[j], ha="center", va="center")


def _pairs(axes: Any, regions: Sequence[Region], names: list[str], truth: Floats | None) -> None:
    k, limits = len(names), _limits(regions, truth, 1.15)
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.set_axis_off()
            continue
        _ellipses(ax, regions, np.eye(k)[:, [column, row + 1]], truth)
        ax.set(xlim=limits[column], ylim=limits[row + 1])
        ax.set_xlabel(names[column] * (row == k - 2), parse_math=False)
        ax.set_ylabel(names[row + 1] * (column == 0), parse_math=False)
        ax.locator_params(nbins=3)


def _ellipses(ax: Any, regions: Sequence[Region], view: Floats, truth: Floats | None) -> list[Any]:
    """Draws each region's shadow under the (k, 2) projection `view`."""
    angle = np.linspace(0, 2 * np.pi, 200)
    artists = []
    for region, (color, line) in zip(regions, _styles(regions), strict=True):
        variances, axes = np.linalg.eigh(view.T @ region.cov @ view)
        circle = np.column_stack([np.cos(angle), np.sin(angle)]) * np.sqrt(variances.clip(0))
        outline = region.center @ view + region.radius * circle @ axes.T
        artists += ax.plot(*outline.T, line, color=color, lw=1.8, label=region.label)
        if region.draws is not None:
            dots = region.draws[:: 1 + len(region.draws) // _MOST_DOTS] @ view
            artists += ax.plot(*dots.T, ".", color=color, ms=2.5, alpha=0.3, zorder=1)
    if truth is not None:
        artists += ax.plot(*(truth @ view), **_TRUTH)
    return artists
