import numpy as np
import pytest

import histmix_bayes as hb
from benchmarks.paper import risk
from benchmarks.paper.batch_em import smaller_weights
from benchmarks.paper.runner import Runner
from benchmarks.resuming import folder_for_this_code


@pytest.mark.parametrize(("simulation", "size", "n_bins"), [(1, 20, 4), (2, 50, 8), (3, 200, 16)])
def test_the_batched_mle_is_the_packages_mle(simulation, size, n_bins):
    values = np.ascontiguousarray(hb.simulation.paper_simulation(simulation).sample(4 * size, 0))
    blocks = np.repeat(np.eye(4, dtype=np.int64), size, axis=1)
    batched = smaller_weights(values, blocks, n_bins, 30, np.random.default_rng(0))
    edges = np.linspace(0, 1, n_bins + 1)
    general = [hb.mle(values[block > 0], 2, edges, tied=True).theta[1] for block in blocks]
    np.testing.assert_allclose(batched, general, atol=1e-3)


def test_separate_populations_give_the_binomial_error_in_every_row(tmp_path):
    cells = risk.table({(1, 50): Runner(tmp_path)(risk.replicate, (1, 50), 100)})
    assert cells["row"].tolist() == list(risk.PUBLISHED)
    assert (np.abs(cells["rmse"] - np.sqrt(0.21 / 50)) < 3 * cells["error"]).all()


def test_a_stopped_study_resumes(tmp_path):
    calls = []

    def study(scale, rng):
        calls.append(scale)
        return scale * rng.random()

    first = Runner(tmp_path)(study, (2,), 100)
    longer = Runner(tmp_path)(study, (2,), 110)
    assert len(calls) == len(set(longer)) == 110
    np.testing.assert_array_equal(longer[:100], first)


def test_other_code_does_not_resume_a_study(tmp_path):
    module = tmp_path / "package" / "kernels" / "gibbs.py"
    module.parent.mkdir(parents=True)
    folders = []
    for source in ("a = 1", "a = 2", "a = 1"):
        module.write_text(source)
        folders.append(folder_for_this_code(tmp_path / "output", [tmp_path / "package"]))
    assert folders[0] == folders[2] != folders[1]
