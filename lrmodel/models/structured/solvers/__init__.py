"""Methods for structured approximation."""

from lrmodel.models.structured.solvers import cadzow, varpro

SOLVERS = (varpro.SOLVER, cadzow.SOLVER)
