"""Credible regions of the shares: an interval, ellipses on the simplex, or ellipses in pairs."""

from collections.abc import Hashable, Sequence
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import ArrayLike
from scipy import stats

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.plots.style import axes_or_new, name_of, palette, wrapped

_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(3) / 2]])
_TRUTH = {"marker": "*", "color": "black", "linestyle": "", "label": "truth"}
_MOST_DOTS = 600
_THINNEST = 4  # the largest ratio of standard deviations that an equilateral simplex shows well


class Region(NamedTuple):
    """An ellipsoid of k shares, with its label in the legend."""

    label: str
    center: Floats
    cov: Floats
    radius: float
    draws: Floats | None  # None for a Gaussian
    inner: tuple[tuple[Floats, float], ...] = ()  # the centre and radius of each lower level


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
        raise ValueError(f"truth must be {k} shares.")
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
        _view(k, shown)(ax, shown, names, point)
        heading = first.figure.suptitle if k > 3 else first.set_title
        heading(wrapped(title), fontsize="medium", parse_math=False)
        _legend(ax, *first.get_legend_handles_labels())
    first._regions = _Drawn(regions, names, point, title, _artists(ax) - others)
    return ax


def _view(k: int, regions: Sequence[Region]) -> Any:
    if k != 3:
        return _interval if k == 2 else _pairs
    spreads = np.sqrt(np.max([np.diag(region.cov) for region in regions], axis=0))
    return _simplex if spreads.max() <= _THINNEST * spreads.min() else _stretched_simplex


def _legend(ax: Any, handles: list[Any], labels: list[str]) -> None:
    """In the empty corner of a grid, or else below the axes."""
    style = {"fontsize": "small", "frameon": False, "handlelength": 1.6}
    if np.ndim(ax):
        labels = [fill(label, 15) for label in labels]
        legend = ax[0, -1].legend(handles, labels, loc="upper right", borderaxespad=0, **style)
        legend.set_in_layout(False)
        ax[0, -1].set_zorder(1)  # a long legend reaches over its neighbours
        return
    columns = 2 if max(map(len, labels)) < 22 else 1
    below = 4 if ax.axison else 0  # in font sizes, for the ticks and the axis label
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": below}
    ax.legend(handles, labels, ncols=columns, **place, **style)


def _axes(k: int, given: Any) -> Any:
    if k <= 3:
        return axes_or_new(given, 4.5, 3.6 if k == 2 else 4.6)
    if given is None:
        size = (min(2.5 + 0.9 * (k - 1), max(7, 0.7 * k)),) * 2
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
    """(k, 2): each share's range over the truth and the regions, enlarged by `room`."""
    signs = np.array([[-1], [1]])
    ends = [r.center + signs * room * r.radius * np.sqrt(np.diag(r.cov)) for r in regions]
    if truth is not None:
        ends.append(truth + signs * 0.05 * np.ptp(np.vstack([*ends, truth]), axis=0))
    points = np.vstack(ends).clip(0, 1)
    return np.column_stack([points.min(axis=0), points.max(axis=0)])


def _interval(ax: Any, regions: Sequence[Region], names: list[str], truth: Floats | None) -> None:
    spans = [r.center[0] + np.array([-1, 1]) * r.radius * np.sqrt(r.cov[0, 0]) for r in regions]
    ax.relim()  # forgets what has been removed
    low, high = np.min(spans), np.max(spans)
    grid = np.linspace(max(0, low - (high - low) / 2), min(1, high + (high - low) / 2), 400)
    for i, (region, span) in enumerate(zip(regions, spans, strict=True)):
        color, line = _styles(regions)[i]
        if region.draws is None:
            density = stats.norm.pdf(grid, region.center[0], np.sqrt(region.cov[0, 0]))
            ax.plot(grid, density, line, color=color)
        else:
            ax.hist(region.draws[:, 0], grid[::7], density=True, color=color, alpha=0.3)
        height = [0.06 * (len(regions) - i)] * 2
        style = {"color": color, "transform": ax.get_xaxis_transform()}
        ax.plot(
            span.clip(0, 1), height, line, lw=1.5, marker="|", ms=9, label=region.label, **style
        )
        for level, (center, radius) in enumerate(region.inner[::-1], 1):
            ends = center[0] + np.array([-1, 1]) * radius * np.sqrt(region.cov[0, 0])
            ax.plot(ends.clip(0, 1), height, lw=1.5 + 2 * level, solid_capstyle="butt", **style)
    if truth is not None:
        ax.axvline(truth[0], color="black", linestyle=":", label="truth")
    ax.set_xlabel(f"share of {names[0]}", parse_math=False)
    ax.set(ylabel="density", ymargin=0.05)
    _plain_ticks(ax, 4)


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
    low = corners.min(axis=0) - side * np.array([0.08, 0.22])
    high = corners.max(axis=0) + side * np.array([0.08, 0.02])
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()


def _stretched_simplex(
    ax: Any, regions: Sequence[Region], names: list[str], truth: Floats | None
) -> None:
    """The two most precise shares, on separate scales, or a rare one's ellipse is a line."""
    pair = np.argsort(np.diag(regions[0].cov))[1::-1]
    _ellipses(ax, regions, np.eye(3)[:, pair], truth)
    limits = _limits(regions, truth, 1.15)
    ax.set_axis_on()
    ax.set(xlim=limits[pair[0]], ylim=limits[pair[1]], aspect="auto")
    ax.set_xlabel(f"share of {names[pair[0]]}", parse_math=False)
    ax.set_ylabel(f"share of {names[pair[1]]}", parse_math=False)
    _plain_ticks(ax, 4)


def _plain_ticks(ax: Any, most: int) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(plt.MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=2))
        axis.set_major_formatter("{x:.8g}")


def _simplex_axis(ax: Any, j: int, name: str, least: Floats, side: float) -> None:
    """Grid lines for share j, labelled along the edge that runs from corner j − 1 to corner j."""
    corner, before, after = np.eye(3)[j], np.eye(3)[j - 1], np.eye(3)[j - 2]
    outward = ((corner + before) / 2 - after) @ _CORNERS / (np.sqrt(3) / 2)
    for tick in plt.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(least[j], least[j] + side):
        part = tick - least[j]
        if 0.06 * side < part < 0.94 * side:  # a label nearer a corner could meet the title
            ends = (least + part * corner + (side - part) * np.array([before, after])) @ _CORNERS
            ax.plot(*ends.T, color="0.88", lw=0.7, zorder=0)
            along = (before - after) @ _CORNERS
            tip = ends[0] + 0.015 * side * along
            ax.plot(*np.array([ends[0], tip]).T, color="0.3", lw=0.8)
            ax.text(
                *(tip + 0.05 * side * along), f"{tick:.6g}", ha="center", va="center", size="small"
            )
    middle = (least + side * (corner + before) / 2) @ _CORNERS + 0.17 * side * outward
    ax.text(*middle, f"share of {name}", rotation=(60, 0, -60)[j], ha="center", va="center")


def _pairs(axes: Any, regions: Sequence[Region], names: list[str], truth: Floats | None) -> None:
    k, limits = len(names), _limits(regions, truth, 1.15)
    short = [fill(name.replace("population ", ""), 12) for name in names]
    size = "small" if k <= 6 else "x-small"
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.set_axis_off()
            continue
        _ellipses(ax, regions, np.eye(k)[:, [column, row + 1]], truth, min(1, 4 / k))
        ax.set(xlim=limits[column], ylim=limits[row + 1])
        ax.set_xlabel(short[column] * (row == k - 2), parse_math=False, size=size)
        ax.set_ylabel(short[row + 1] * (column == 0), parse_math=False, size=size)
        ax.tick_params(labelsize=size, length=2, pad=1)
        ax.tick_params(axis="x", rotation=90)
        ax.set_xticks(*_two_ticks(*limits[column]))
        ax.set_yticks(*_two_ticks(*limits[row + 1]))
    figure = axes[0, 0].figure
    figure.align_labels()
    figure.supxlabel("share of population", fontsize="medium")
    if isinstance(engine := figure.get_layout_engine(), ConstrainedLayoutEngine):
        engine.set(w_pad=0.02, h_pad=0.02, wspace=0, hspace=0)


def _two_ticks(low: float, high: float) -> tuple[Floats, list[str]]:
    """Round values near the quartiles of an axis, far from each other and from the next panel."""
    decimals = max(0, int(np.ceil(-np.log10(max(high - low, 1e-12) / 4))))
    ticks = (low + (high - low) * np.array([0.25, 0.75])).round(decimals)
    return ticks, [f"{tick:.{decimals}f}" for tick in ticks]


def _ellipses(
    ax: Any, regions: Sequence[Region], view: Floats, truth: Floats | None, scale: float = 1
) -> list[Any]:
    """Draws each region's shadow under the (k, 2) projection `view`. `scale` thins the marks."""
    angle = np.linspace(0, 2 * np.pi, 200)
    artists = []
    for region, (color, line) in zip(regions, _styles(regions), strict=True):
        variances, axes = np.linalg.eigh(view.T @ region.cov @ view)
        circle = np.column_stack([np.cos(angle), np.sin(angle)]) * np.sqrt(variances.clip(0))
        outline = region.center @ view + region.radius * circle @ axes.T
        artists += ax.plot(*outline.T, line, color=color, lw=1.6 * scale, label=region.label)
        for center, radius in region.inner:
            inner = (center @ view + radius * circle @ axes.T).T
            artists += ax.plot(*inner, line, color=color, lw=scale)
            if len(regions) == 1:
                artists += ax.fill(*inner, color=color, alpha=0.2, lw=0)
        if region.draws is not None and not region.inner:
            dots = region.draws[:: 1 + len(region.draws) // _MOST_DOTS] @ view
            artists += ax.plot(
                *dots.T, ".", color=color, ms=2.5 * scale, mew=0, alpha=0.3, zorder=1
            )
    if truth is not None:
        artists += ax.plot(*(truth @ view), ms=9 * scale, **_TRUTH)
    return artists
