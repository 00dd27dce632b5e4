"""Methods for the composite form."""

from lrmodel.general.composite.solvers import factored, splitting

SOLVERS = (factored.PREFERRED, splitting.SOLVER, factored.OTHERWISE)
