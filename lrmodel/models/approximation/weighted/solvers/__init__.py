"""Methods for weighted least squares under a rank limit."""

from lrmodel.models.approximation.weighted.solvers import alternating, varpro

SOLVERS = (varpro.SMALL, alternating.SOLVER, varpro.LARGE)
