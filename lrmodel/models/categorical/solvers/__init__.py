"""Methods for categorical completion."""

from lrmodel.models.categorical.solvers import conic, factored

SOLVERS = (factored.SOLVER, conic.SOLVER)
