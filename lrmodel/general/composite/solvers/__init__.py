"""Methods for the composite form."""

from lrmodel.general.composite.solvers import splitting

SOLVERS = (splitting.SOLVER,)
