"""What a PyMC expert, a PyMC user and a StepMix user would set up on the same binned rows."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def label_free_model(codes, counts, k, n_bins):
    """The likelihood of the cell counts, with the labels summed out, under Dirichlet(1)."""
    d = codes.shape[1]
    with pm.Model() as model:
        theta = pm.Dirichlet("theta", np.ones(k))
        omega = pm.Dirichlet("omega", np.ones((k, d, n_bins)))
        if d == 3:  # the whole table by broadcasting, which beats indexing it
            table = np.zeros((n_bins,) * 3)
            table[tuple(codes.T)] = counts
            pair = (omega[:, 1, :, None] * omega[:, 2, None, :]).reshape((k, -1))
            density = (theta[:, None] * omega[:, 0]).T @ pair
            pm.Potential("loglik", (table.reshape(n_bins, -1) * pt.log(density)).sum())
        else:
            joint = pt.prod([omega[:, c, codes[:, c]] for c in range(d)], axis=0)
            pm.Potential("loglik", counts @ pt.log(theta @ joint))
    return model


def compile_nutpie(model, start=None):
    import nutpie

    options = {} if start is None else {"initial_points": start, "jitter_rvs": set()}
    return nutpie.compile_pymc_model(model, var_names=["theta"], **options)


def run_nutpie(compiled, draws, seed, **options):
    import nutpie

    options = {"chains": 1, "cores": 1, "progress_bar": False, "save_warmup": False} | options
    trace = nutpie.sample(compiled, draws=draws, seed=seed, adaptation="low_rank", **options)
    return trace["posterior"]["theta"].values


def explicit_label_model(codes, k, n_bins):
    """One categorical label for each row."""
    n, d = codes.shape
    with pm.Model() as model:
        theta = pm.Dirichlet("theta", np.ones(k))
        omega = pm.Dirichlet("omega", np.ones((k, d, n_bins)))
        label = pm.Categorical("label", theta, shape=n)
        pm.Categorical("bins", omega[label], observed=codes)
    return model


def stepmix(k, seed, **options):
    from stepmix.stepmix import StepMix

    return StepMix(k, measurement="categorical", random_state=seed, progress_bar=0, **options)
