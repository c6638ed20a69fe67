"""Format 3: a partition as plain values. The keys written out here are the format."""

from typing import Any

import numpy as np

from histmix_bayes.binning.partition import Block, Intervals, Levels, Partition
from histmix_bayes.reference.classifier import Classifier, MixtureClassifier
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.score import Score
from histmix_bayes.reference.verification import Strata
from histmix_bayes.sensitivity.projection import Projection
from histmix_bayes.sensitivity.warp import Warp
from histmix_bayes.storage.bounds import require_shape

type Document = dict[str, Any]


def bins_document(partition: Partition) -> Document:
    """Each coordinate's bins, the ties between them, and how they were chosen."""
    return {
        "coordinates": [_cuts(coordinate) for coordinate in partition.coordinates],
        "histograms": partition.histogram_of,
        "description": partition.description,
        "nominal_bins": partition.nominal_bins,
        "chosen": partition.chosen,
    }


def partition_of(d: Document) -> Partition:
    """The inverse of `bins_document`."""
    coordinates = tuple(map(_coordinate, d["coordinates"]))
    partition = Partition(
        coordinates, d["histograms"], d["description"], d["nominal_bins"], d["chosen"]
    )
    n_bins = [coordinate.n_bins for coordinate in coordinates]
    if min(n_bins) < 1 or partition.layout.column_levels.tolist() != n_bins:
        raise ValueError("the columns' bins do not suit their histograms")
    return partition


def _cuts(c: Any) -> Document:
    """One coordinate. Its keys tell which kind it is."""
    match c:
        case Intervals():
            return {"column": c.name, "edges": c.edges.tolist(), "discrete": c.discrete}
        case Levels():
            return {"column": c.name, "categories": c.categories}
        case Block():
            return {"block": [*map(_cuts, c.parts)], "combinations": c.combinations.tolist()}
        case Score():
            return {"score": _score_document(c)}
    return {
        "linear_combination": _cuts(c.intervals),
        "columns": c.columns,
        "warp": _warp(c.warp),
        "loadings": c.loadings.tolist(),
        "precision": c.precision.tolist(),
    }


def _coordinate(d: Document) -> Any:
    if "edges" in d:
        return Intervals(d["column"], np.array(d["edges"], float), d["discrete"])
    if "categories" in d:
        return Levels(d["column"], d["categories"])
    if "score" in d:
        return _score(d["score"])
    if "block" in d:
        return Block(tuple(map(_coordinate, d["block"])), np.array(d["combinations"], np.int16))
    n_columns = len(d["columns"])
    require_shape(d["warp"], (5, n_columns), "a linear combination's transforms")
    require_shape(d["precision"], (n_columns, n_columns), "a linear combination's precisions")
    warp, loadings, precision = (np.array(d[key]) for key in ("warp", "loadings", "precision"))
    intervals = _coordinate(d["linear_combination"])
    return Projection(intervals, d["columns"], Warp(*warp), loadings, precision)


def _warp(warp: Warp) -> list[Any]:
    return np.array([warp.low, warp.high, warp.bend, warp.centre, warp.scale]).tolist()


def _features(features: Features) -> Document:
    return {"columns": features.columns, "categories": features.categories}


def _score_document(score: Score) -> Document:
    """A classifier that the user gave is code, so it is left out."""
    classifier, strata = score.classifier, score.strata
    return {
        "features": _features(score.features),
        "scale": _warp(classifier.scale),
        "linear": None if classifier.linear is None else classifier.linear.tolist(),
        "mixture": (mixture := classifier.mixture)
        and {
            "features": mixture.features.tolist(),
            "warp": _warp(mixture.warp),
            "means": mixture.means.tolist(),
            "scatters": mixture.scatters.tolist(),
        },
        "weights": score.weights.tolist(),
        "cuts": score.cuts.tolist(),
        "strata": strata
        and _features(strata.features) | {"low": strata.low.tolist(), "high": strata.high.tolist()},
    }


def _mixture(d: Document) -> MixtureClassifier:
    n_classes, n_features = len(d["means"]), len(d["features"])
    require_shape(d["features"], (n_features,), "a score's features")
    require_shape(d["warp"], (5, n_features), "a score's transforms")
    require_shape(d["means"], (n_classes, n_features), "a score's means")
    require_shape(d["scatters"], (n_classes, n_features, n_features), "a score's scatters")
    warp = Warp(*np.array(d["warp"]))
    return MixtureClassifier(
        np.array(d["features"]), warp, np.array(d["means"]), np.array(d["scatters"])
    )


def _score(d: Document) -> Score:
    def features(part: Document) -> Features:
        return Features(part["columns"], part["categories"])

    mixture = d["mixture"] and _mixture(d["mixture"])
    linear = None if d["linear"] is None else np.array(d["linear"])
    strata = (s := d["strata"]) and Strata(features(s), np.array(s["low"]), np.array(s["high"]))
    classifier = Classifier(Warp(*np.array(d["scale"])), linear, (), mixture)
    return Score(
        features(d["features"]), classifier, np.array(d["weights"]), np.array(d["cuts"]), strata
    )
