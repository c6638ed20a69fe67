"""Emission models: how a row's bins arise given its label."""

from histmix_bayes.model.base import EmissionModel
from histmix_bayes.model.emissions import dependent_pairs, histograms, random_effect

# Every emission model, so that a saved fit can name its own.
EMISSION_MODELS: tuple[type[EmissionModel], ...] = (
    histograms.Histograms,
    random_effect.RandomEffect,
    dependent_pairs.DependentPairs,
)
