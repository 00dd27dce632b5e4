"""Methods for the general form."""

from lrmodel.general.solvers import admm, alternating, conic, interior

SOLVERS = (interior.SMALL, admm.SOLVER, alternating.SOLVER, interior.LARGE, conic.SOLVER)
