"""Covariates, outcomes and survey designs, beside poLCA, StepMix and svy."""
