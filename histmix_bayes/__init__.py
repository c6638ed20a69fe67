"""The shares of k populations among unlabelled rows, with intervals that keep their level."""

import lazy_loader

# Each name is imported when it is first used: PyMC takes seconds. `__init__.pyi` lists them.
_public_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _public_name(name)
