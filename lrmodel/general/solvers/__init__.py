"""Methods for the general form."""

from lrmodel.general.solvers import admm, alternating, conic

SOLVERS = (admm.SOLVER, alternating.SOLVER, conic.SOLVER)
