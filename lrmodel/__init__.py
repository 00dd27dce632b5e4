"""cvxpy for low-rank problems: every answer says what is proved about it."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi. Each is imported on first use, so this import loads nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# Not the submodules: some need an extra, which `from lrmodel import *` must not.
__all__ = [name for name in __all__ if name not in ("estimators", "losses", "plot", "sweeps", "testing")]
