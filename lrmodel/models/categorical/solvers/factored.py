"""The descent on factors that any smooth loss gets, with this family's compiled loss.

The further unknowns are the options' intercepts c. In b itself, the loss is flat along the shared parts.
"""

import numpy as np

from lrmodel.core.form import Candidate
from lrmodel.core.solver import Candidates, Request, Solver
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.nuclear_descent import FIRST_STEPS, SETTLED, NuclearDescent
from lrmodel.models.categorical.form import Categorical, Scores
from lrmodel.models.categorical.solvers.loss import Loss


def _begun(form: Categorical, request: Request, loss: Loss) -> NuclearDescent:
    point, choices = request.start or form.zero(), form.choices
    return NuclearDescent(choices.pattern, loss, form.penalty, point.X, choices.by_option @ point.b, request.rng)


def _scores(form: Categorical, run: NuclearDescent) -> Scores:
    b, shift = np.concatenate(form.choices.least(run.c)), form.choices.shift
    return Scores(run.X, b - shift * (shift @ b))


def _run(form: Categorical, request: Request) -> Candidates:
    run = _begun(form, request, loss := Loss(form))
    if run.X.rank:  # a start's rank may suit another penalty
        run.proximal_step()
    enough, steps = (SETTLED * request.tol) ** 2, FIRST_STEPS
    probabilities: list[Array] = []
    while True:
        run.refine(enough, lambda: request.seconds_left <= 0, steps)
        run.proximal_step(lambda: probabilities.append(loss.q.copy()))
        enough, steps = enough / 4, 0
        yield Candidate(_scores(form, run), probabilities.pop(), hint=run.shrinker.vectors)


def estimate(form: Categorical, request: Request) -> Scores:
    """A rough solution with no dual point: rounds until a proximal step has seen all the directions that pay."""
    run = _begun(form, request, Loss(form))
    for _ in range(request.max_iterations):
        run.proximal_step()
        run.refine((SETTLED * request.tol) ** 2, lambda: request.seconds_left <= 0, FIRST_STEPS)
        if not run.shrinker.saturated or request.seconds_left <= 0:
            break
    return _scores(form, run)


SOLVER = Solver("factored", _run, lambda form: True, max_iterations=2000)
