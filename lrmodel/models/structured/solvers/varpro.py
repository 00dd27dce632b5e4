"""Variable projection from several starts, and then a bound."""

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.models.structured.form.problem import Structured
from lrmodel.models.structured.solvers.search import Search, admit


def run(form: Structured, request: Request) -> Candidates:
    """Descend from the given start or the best guess, then from others while that is likely to pay."""
    search = Search(form, request)
    yield Candidate(None, "no rank limit", steps=0)
    starts = search.space.starts(request.rng, search.found)
    if request.start is None:
        yield from search.descend(*next(starts))
    elif request.start.model is None:
        yield from search.descend_near(request.start.values)
    else:
        yield from search.descend(request.start.model, search.space.softnesses)
    yield from search.perspective_bound(final=False)
    found = search.found
    planned = len(found)
    while not found.suffice(search.space.enough(found), request.restarts, planned):
        yield from search.descend(*next(starts))
    yield from search.lifted_bound(improve=request.restarts != 0)
    yield from search.perspective_bound(final=True)
    return True


SOLVER = Solver("varpro", run, lambda form: True, 100_000, ("lifted",), admit)
