import doctest
import importlib
import re
import tomllib

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import histmix_bayes as hb
from docs.examples import EXAMPLE, PAGES, ROOT, run_page

README = ROOT / "README.md"
WITH_EXAMPLES = [p for p in PAGES if p != README and EXAMPLE.search(p.read_text("utf-8"))]
WITH_DOCTESTS = [p for p in sorted(ROOT.glob("histmix_bayes/**/*.py")) if b">>>" in p.read_bytes()]


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def test_the_reference_lists_every_public_name():
    listed = (ROOT / "docs/reference/api.md").read_text("utf-8").split()
    public = {*hb.__all__, *(f"simulation.{name}" for name in hb.simulation.__all__)}
    assert public - {*listed} == {"simulation"}


@pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_outside_the_site_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_citation_and_the_package_have_the_project_s_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert hb.__version__ == project["version"]
    assert f"\nversion: {hb.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_the_readme_finds_the_true_shares():
    names = {}
    run_page(README, names)
    assert names["fit"].shares() == pytest.approx([0.5, 0.3, 0.2], abs=0.04)
    assert names["repaired"].shares() == pytest.approx([0.442, 0.36, 0.198], abs=0.05)


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name_of)
def test_a_page_runs_and_shows_an_output_wherever_it_prints(page):
    stored, fresh = page.read_text("utf-8"), run_page(page, {})
    assert stored.count("```text") == fresh.count("```text"), "Run `make examples`."


@pytest.mark.parametrize("path", WITH_DOCTESTS, ids=name_of)
def test_the_examples_in_docstrings(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = name_of(path.with_suffix("")).replace("/", ".").removesuffix(".__init__")
    results = doctest.testmod(
        importlib.import_module(name),
        globs={"hb": hb, "np": np, "pd": pd},
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE,
    )
    plt.close("all")
    assert results.attempted and not results.failed


def test_a_page_gets_its_outputs_and_figures(tmp_path):
    page = tmp_path / "page.md"
    first = "```python\nimport matplotlib.pyplot as plt\nprint(1 + 1)\nplt.plot([1])\n```\n"
    rest = "\n![A line](line.png)\n\n```py\nnot run\n```\n"
    page.write_text(f"{first}\n```text\nstale\n```\n{rest}")
    assert run_page(page, {}, save_figures=True) == f"{first}\n```text\n2\n```\n{rest}"
    assert (tmp_path / "line.png").exists()

    page.write_text(first)
    with pytest.raises(ValueError, match="needs an image"):
        run_page(page, {})
