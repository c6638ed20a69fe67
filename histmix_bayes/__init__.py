"""The shares of k populations among unlabelled rows, with intervals that keep their level."""

import lazy_loader

# Each name is imported when it is first used: PyMC takes seconds. `__init__.pyi` lists them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
