import pytest

from docs.examples import NOTEBOOKS, notebook_runner


@pytest.fixture(scope="module")
def run():
    with notebook_runner() as run:
        yield run


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs_and_draws(path, run):
    plots = [c for c in run(path).cells if c.cell_type == "code" and ".plot" in c.source]
    assert plots and all(any("image/png" in o.get("data", {}) for o in c.outputs) for c in plots)
