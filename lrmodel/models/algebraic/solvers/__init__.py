"""Methods for algebraic fits."""

from lrmodel.models.algebraic.solvers import varpro

SOLVERS = (varpro.SOLVER,)
