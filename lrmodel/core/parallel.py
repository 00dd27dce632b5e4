"""Spread the restarts of a solve over an executor."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lrmodel.core.form import Form
from lrmodel.core.loop import Outcome, Record, drive
from lrmodel.core.settings import Settings
from lrmodel.core.status import Ending, Status
from lrmodel.core.workers import portable, submitting

_LEAST_SHARE = 4  # each task repeats the method's own first start, which fewer restarts would not pay for
_SETTLED = (Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED)


def drive_on_executor(
    form: Form, settings: Settings, start: Any = None, observe: Callable[[Outcome], None] | None = None
) -> Outcome:
    """`drive`, with the restarts as tasks of `settings.executor`. `observe` sees the best after each task.

    The split and the seeds depend only on `restarts` and `seed`, and tasks are merged in their own order,
    so every executor gives the same result. Without a number of restarts, each one depends on those before it,
    and they run here.
    """
    if not (settings.restarts and form.has_restarts):
        return drive(form, settings, start, observe)
    settings.choose(form, start)  # refuse here, and not on a worker
    best: Outcome | None = None
    try:
        with submitting(partial(_task, form, start), settings.executor) as submit:
            for future in [submit(portable(share)) for share in _split(settings)]:
                best = _merge(best, replace(future.result(), form=form), time.perf_counter() - settings.began)
                if observe:
                    observe(replace(best, ending=Ending.RUNNING))
                if best.status in _SETTLED:
                    return replace(best, ending=Ending.CLOSED)
    except KeyboardInterrupt:
        return replace(best or drive(form, replace(settings, max_iterations=0), start), ending=Ending.INTERRUPTED)
    assert best is not None
    return best


def _split(settings: Settings) -> list[Settings]:
    """About √restarts tasks, which share the restarts and any limit on the iterations."""
    restarts = int(settings.restarts or 0)
    limit = settings.max_iterations
    count = max(1, min(math.isqrt(restarts), restarts // _LEAST_SHARE))
    seeds = [settings.seed, *np.random.SeedSequence([settings.seed, 3]).generate_state(count - 1).tolist()]

    def share(total: int, k: int) -> int:
        return total // count + (k < total % count)

    return [
        replace(settings, seed=seed, restarts=share(restarts, k), max_iterations=limit and share(limit, k))
        for k, seed in enumerate(seeds)
    ]


def _task(form: Form, start: Any, settings: Callable[[], Settings]) -> Outcome:
    return replace(drive(form, settings(), start), form=Form())  # the data need not travel back


def _merge(best: Outcome | None, new: Outcome, seconds: float) -> Outcome:
    """The better point and the better bound. Each was certified by itself, so they need not be of one task."""
    if best is not None:
        upper = min(best.upper, new.upper, key=lambda upper: upper.value)
        upper = replace(upper, point=new.form.pooled(upper.point, best.upper.point, new.upper.point))
        new = replace(
            new,
            upper=upper,
            lower=max(best.lower, new.lower, key=lambda lower: (lower.bound, lower.estimate)),
            iterations=best.iterations + new.iterations,
            ending=new.ending if best.ending is Ending.CONVERGED else best.ending,
            enclosure=None,
        )
        new = new if new.closed else new.enclosed()
        new = replace(new, history=(*best.history, Record(seconds, upper.value, new.bound)))
    return replace(new, seconds=seconds)
