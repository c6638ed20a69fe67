"""Label models: how the rows' latent labels arise."""

from histmix_bayes.model.base import LabelModel
from histmix_bayes.model.labels import cut, dirichlet, hierarchical, logit, markov

# Every label model, so that a saved fit can name its own.
LABEL_MODELS: tuple[type[LabelModel], ...] = (
    dirichlet.DirichletShares,
    logit.LogitShares,
    cut.CutShares,
    hierarchical.HierarchicalShares,
    markov.MarkovShares,
)
