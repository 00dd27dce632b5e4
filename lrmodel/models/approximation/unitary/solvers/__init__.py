"""Methods for approximation in a unitarily invariant norm."""

from lrmodel.models.approximation.unitary.solvers import alternating, svd

SOLVERS = (svd.SOLVER, alternating.SOLVER)
