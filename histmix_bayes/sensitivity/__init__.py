"""The model that is fitted once a check has failed, and the sensitivity range of any fit.

`repair.py` selects that model. `ranges.py` has the rule that averages it with alternative models,
and `misclassification.py` the bias analysis that follows a failed check.
"""
