"""Run a method from its own start, and then from random ones."""

import math
from collections.abc import Callable
from dataclasses import replace

from lrmodel.core.solver import Candidates, Request
from lrmodel.linalg.arrays import gaussian
from lrmodel.models.surrogate.form import SurrogateCompletion


def restarted(
    run: Callable[[SurrogateCompletion, Request], Candidates], form: SurrogateCompletion, request: Request
) -> Candidates:
    """Each restart fills the gaps with noise of the data's size.

    Only the restarts that the user asks for are made, so no rule of `core.restarts` is needed to end them.
    """
    converged = yield from run(form, request)
    fit = form.fit
    for _ in range(request.restarts or 0):
        start = gaussian(request.rng, fit.pattern.shape, fit.values.dtype) * (form.size / math.sqrt(len(fit.pattern)))
        start[form.where] = form.start(None)[form.where]
        # Only the end is proposed, since the driver takes a long run of poorer points for a stall.
        steps = 0
        for candidate in run(form, replace(request, start=start)):
            steps += candidate.steps
            if steps >= request.max_iterations or request.seconds_left <= 0:
                break
        yield replace(candidate, steps=steps)
    return converged
