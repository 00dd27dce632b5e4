"""Methods for completion by a surrogate of the rank."""

from lrmodel.models.surrogate.solvers import admm, lbfgs

SOLVERS = (lbfgs.SOLVER, admm.SOLVER, admm.PUBLISHED)
