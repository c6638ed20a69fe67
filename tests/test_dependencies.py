import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def names(requirements):
    return {re.match(r"[\w-]+", text)[0].lower().replace("_", "-") for text in requirements}


def imports():
    for path in (ROOT / "histmix_bayes").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_everything_imported_is_declared():
    declared = names(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["files"])
    modules = {name.split(".")[0] for name in imports()} - {"histmix_bayes"}
    owners = packages_distributions()
    foreign = modules - sys.stdlib_module_names
    assert not {name for name in foreign if not names(owners.get(name, [name])) & declared}


def test_libraries_whose_internals_are_used_have_upper_bounds():
    bounded = names(text for text in PROJECT["dependencies"] if "<" in text)
    assert {"llvmlite", "numba", "pymc", "pytensor"} <= bounded
