"""The model as a value: a label model and an emission model, with their PyMC graph.

Row i has a latent label zᵢ among k populations, and bin numbers xᵢ in d coordinates:

    z₁, ..., zₙ ~ the label model, such as zᵢ ~ Categorical(θ) with θ ~ Dirichlet
    xᵢ | zᵢ = j ~ the emission model, such as Π_c ω[j, c, xᵢ_c] with each ω[j, c] ~ Dirichlet

`base.py` has the two protocols, and `labels/` and `emissions/` have a file for each model.
"""

# Whoever has a model, even an unpickled one, needs PyMC to know its step.
from histmix_bayes.gibbs import step  # noqa: F401
from histmix_bayes.model import compile_folder

compile_folder.ensure_writable()
