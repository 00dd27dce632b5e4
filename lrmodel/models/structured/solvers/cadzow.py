"""Cadzow's iteration: truncate the SVD, restore the structure, and repeat. It does not reach an optimum."""

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.models.structured.form.problem import Structured
from lrmodel.models.structured.solvers.search import Search, admit
from lrmodel.models.structured.solvers.truncation import iterates

_MOST_ROUNDS = 2000


def run(form: Structured, request: Request) -> Candidates:
    """The iterates only approach the rank, so the point offered is the data's projection onto their model."""
    search = Search(form, request)
    space, values = search.space, form.data if request.start is None else request.start.values
    yield Candidate(None, "no rank limit", steps=0)
    pending, rounds = 0, iterates(form, values)
    for count in range(1, _MOST_ROUNDS + 1):
        new = next(rounds, None)
        values, pending = values if new is None else new, pending + 1
        ending = new is None or count in (request.max_iterations, _MOST_ROUNDS) or request.seconds_left <= 0
        if ending or count.bit_count() == 1:
            for model in space.near(values):
                cost = yield from search.offer(space.at(model, space.softnesses[-1]), pending)
                search.found.record(cost)
                pending = 0
        if ending:
            break
    if search.found.best is None:  # dependent equations need a kernel that is exact to rounding
        for model in space.near(values):
            yield from search.descend(model, space.softnesses[-3:])
    if request.options.get("lifted"):
        yield from search.lifted_bound(improve=False)
    yield from search.perspective_bound(final=True)
    return True


SOLVER = Solver("cadzow", run, lambda form: True, 100_000, ("lifted",), admit)
