"""What a model can have beyond weights and histograms. Each adds rows below a state's own."""

from histmix_bayes.model.effect import RandomEffect
from histmix_bayes.model.regression import Regression

type Extension = RandomEffect | Regression
