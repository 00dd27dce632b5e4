"""Methods for convex completion."""

from lrmodel.models.completion.solvers import accelerated, conic, factored, newton, proximal, svt

SOLVERS = (
    newton.SMALL,
    svt.MILD,
    factored.SOLVER,
    accelerated.SOLVER,
    svt.SHARP,
    proximal.SOLVER,
    newton.LARGE,
    conic.SOLVER,
)
