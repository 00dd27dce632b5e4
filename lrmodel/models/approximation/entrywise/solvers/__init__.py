"""Methods for approximation in an entrywise norm."""

from lrmodel.models.approximation.entrywise.solvers import reweighted

SOLVERS = (reweighted.SOLVER,)
