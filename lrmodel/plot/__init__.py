"""Pictures, on matplotlib axes.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. `images` and `summary` need several
axes, and return their figure.
"""

from lrmodel.data.extras import needs_extra

with needs_extra("plot", "lrmodel.plot"):
    import matplotlib  # noqa: F401

from lrmodel.plot.figures import check_format, save, summary
from lrmodel.plot.matrices import images, matrix, pattern
from lrmodel.plot.progress import convergence, gap, path
from lrmodel.plot.signals import curve, poles, series
from lrmodel.plot.spectra import free_entry, spectrum
from lrmodel.plot.tables import phase_diagram

__all__ = [
    "check_format",
    "convergence",
    "curve",
    "free_entry",
    "gap",
    "images",
    "matrix",
    "path",
    "pattern",
    "phase_diagram",
    "poles",
    "save",
    "series",
    "spectrum",
    "summary",
]
