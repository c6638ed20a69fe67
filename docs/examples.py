"""Runs the manual's examples. As a script, it stores their outputs and figures in the pages.

In a Markdown page, the `python` blocks run in order, as one program. What a block prints stands in
a `text` block below it. Then comes an image for each figure that it draws, whose file is written
here. A `py` block is a fragment, and is not run. The tests run all of this, and store nothing.
"""

import contextlib
import io
import re
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
from nbclient import NotebookClient

import histmix_bayes as hb

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("docs/tutorials/*.ipynb"))
EXAMPLE = re.compile(
    r"(?P<block>```python\n(?P<code>(?s:.*?))```\n)"
    r"(?:\n```text\n(?s:.*?)```\n)?"
    r"(?P<images>(?:\n!\[.*\]\(.*\)\n)*)"
)


def run_page(page, names, save_figures=False):
    """Runs a page's blocks in the namespace `names`, and returns its text with their outputs."""

    def run(example):
        plt.close("all")
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example["code"], page.name, "exec"), names)
        files = re.findall(r"\]\((.*)\)", example["images"])
        if len(files) != len(plt.get_fignums()):
            raise ValueError(f"{page.name} needs an image for each figure of:\n{example['code']}")
        for file, number in zip(files, plt.get_fignums(), strict=True):
            if save_figures:
                plt.figure(number).savefig(page.parent / file, dpi=100, bbox_inches="tight")
        plt.close("all")
        output = "\n".join(line.rstrip() for line in printed.getvalue().rstrip().splitlines())
        return example["block"] + (output and f"\n```text\n{output}\n```\n") + example["images"]

    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        pd.option_context("display.width", 100, "display.max_columns", None),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", hb.FitWarning)  # a printed fit repeats both kinds
        warnings.simplefilter("ignore", hb.TableWarning)
        return EXAMPLE.sub(run, page.read_text(encoding="utf-8"))


@contextlib.contextmanager
def notebook_runner():
    """Gives a function that runs a notebook and returns it, with its outputs.

    The notebooks share one kernel, whose names are cleared between them: PyMC is slow to import.
    """
    reset = nbformat.v4.new_code_cell("%reset -f")
    client = NotebookClient(nbformat.v4.new_notebook(), kernel_name="python3", record_timing=False)

    def run(path):
        client.nb = nbformat.v4.new_notebook(cells=[reset])
        client.execute_cell(reset, 0, store_history=False)
        client.nb = nbformat.read(path, as_version=4)
        client.reset_execution_trackers()
        for index, cell in enumerate(client.nb.cells):
            client.execute_cell(cell, index, execution_count=client.code_cells_executed + 1)
        return client.nb

    with tempfile.TemporaryDirectory() as folder, client.setup_kernel(cwd=folder):
        yield run


def refresh(paths):
    plt.switch_backend("agg")
    for page in (path for path in paths if path.suffix == ".md"):
        page.write_text(run_page(page, {}, save_figures=True), encoding="utf-8")
    if notebooks := [path for path in paths if path.suffix == ".ipynb"]:
        with notebook_runner() as run:
            for path in notebooks:
                nbformat.write(run(path), path)


if __name__ == "__main__":
    refresh([Path(name).resolve() for name in sys.argv[1:]] or PAGES + NOTEBOOKS)
