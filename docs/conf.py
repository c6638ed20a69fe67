"""Sphinx's settings. `make docs` builds the site, with no network, and fails on any warning."""

import re
from importlib.metadata import version as installed
from pathlib import Path

project = "histmix_bayes"
author = copyright = "The histmix_bayes developers"
release = installed(project)

extensions = [
    "myst_nb",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
]
templates_path = ["_templates"]
exclude_patterns = ["_templates", "**/.ipynb_checkpoints"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the tests run every example, and `make examples` stores the outputs

# On macOS and Windows, the pages of `fit` and `Fit` would be one file.
autosummary_filename_map = {"histmix_bayes.Fit": "histmix_bayes.Fit.class"}
add_module_names = False
default_role = "literal"
smartquotes = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "pydata_sphinx_theme"
html_title = project
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_sourcelink = False
html_theme_options = {"show_toc_level": 2, "header_links_before_dropdown": 6}


def add_contents(app, name, source):
    """Makes the links that start the table rows of a folder's README its table of contents.

    A plain table of links reads well in the repository too, as a toctree does not.
    """
    if Path(name).name == "README":
        pages = re.findall(r"^\| \[[^]]*\]\(([\w./]+)\.(?:md|ipynb)\)", source[0], re.MULTILINE)
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", *dict.fromkeys(pages), "```"])


def setup(app):
    app.connect("source-read", add_contents)
