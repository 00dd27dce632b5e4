"""Judge someone else's answer to a completion problem."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lrmodel.core.certificate import Lower, Upper
from lrmodel.core.form import Candidate
from lrmodel.core.loop import Outcome
from lrmodel.core.reference import reference
from lrmodel.core.rounding import ROUNDING, moved
from lrmodel.core.settings import Settings
from lrmodel.core.tolerance import Objective
from lrmodel.core.verdict import Comparison, Standard
from lrmodel.data.typical import offset_free_sizes
from lrmodel.linalg.arrays import EPS, Array, inner
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion import certificate
from lrmodel.models.completion.audit.mistakes import mistakes
from lrmodel.models.completion.form import Completion, Kind
from lrmodel.models.completion.normalise import Normalised

# Gaps to solve to, as shares of `tol`. The first settles all but the answers that are close to `tol` themselves.
_SHARES = (0.1, 1e-3, 1e-5)
_LOOSEST = 1e-6  # the diagnosis needs a good solution, whatever `tol` is
_SMALL_LINE = 1e3  # rows or columns may differ in size by this factor and still be in one unit


@dataclass(frozen=True, eq=False)
class Audit:
    """An answer beside the best point and bound known, in the normalised form's units.

    Attributes
    ----------
    form, X
        The problem in the user's shape, since an answer may have entries in a row without data, and the answer.
    reference
        Our own solve, if one was needed.
    """

    normalised: Normalised
    form: Completion
    X: LowRank
    comparison: Comparison
    reference: Outcome | None = None

    @classmethod
    def of(
        cls, normalised: Normalised, X: LowRank, e: Array, offsets: Array, standard: Standard, objective: Objective
    ) -> "Audit":
        """Evaluate an answer, given in the user's shape and the form's units.

        `e` is its error on the pattern, from the user's own numbers. `offsets` is what centring took from each entry.
        """
        inward = normalised.form
        form = replace(
            inward,
            pattern=normalised.original.pattern,
            values=normalised.entries(inward.values),
            weights=None if inward.weights is None else normalised.entries(inward.weights),
        )
        value = form.nuclear_weight * X.nuclear_norm()
        misfit = form.misfit(e)
        if form.kind is Kind.PENALISED:
            value += 0.5 * misfit**2
        elif form.kind is Kind.SVT:
            value += 0.5 * inner(X.s, X.s)
        violation = _violation(form, e, certificate.error_terms(form, abs(offsets)))
        charged = value  # what the answer costs once it is made feasible
        if e[form.fixed].any() or (form.kind is Kind.BALL and misfit > form.parameter):
            repaired = certificate.upper(form, X, 0)
            if math.prod(X.shape) * min(X.shape) <= certificate.MOST_SVD_WORK:
                repaired = min(repaired, certificate.settle(form, repaired, 0), key=lambda upper: upper.value)
            charged = max(value, repaired.value)
        enclosure = certificate.enclosure(form, Upper(certificate.Feasible(X), charged), Lower(), abs(offsets))
        # The answer's entries are rounded as their offsets are, and the nuclear norm sees each of those errors.
        rounding = EPS * float(abs(offsets).max()) * math.sqrt(math.prod(form.shape) * min(form.shape))
        enclosure = enclosure.widened(form.nuclear_weight * rounding)
        meets = violation <= standard.feasibility
        comparison = Comparison(standard.tolerance(objective), value, charged, enclosure, violation, meets)
        return cls(normalised, form, X, comparison)

    def with_dual(self, y: Array) -> "Audit":
        """With the bound from a vector on the user's pattern, in the form's units."""
        normalised, found = self.normalised, self.comparison
        y = y if normalised.order is None else y[normalised.order].conj()
        candidate = Candidate(normalised.inward((self.X.U * self.X.s * normalised.unit, self.X.V)), y)
        accuracy = found.tolerance.relative(found.value)
        lower = certificate.lower(normalised.form, candidate, accuracy, np.random.default_rng(0), lambda bound: True)
        return replace(self, comparison=replace(found, bound=max(found.bound, lower.bound)))

    def decided(self) -> "Audit":
        """Solve the model afresh, ever more closely, until the answer is shown to be within `tol` or beyond it."""
        audit = self
        for share in _SHARES:
            found = audit.comparison
            if found.final and (found.status == "optimal" or audit.reference):
                break
            start = audit.reference and audit.reference.upper.point.low_rank
            tol = max(share * min(found.tolerance.tol, _LOOSEST), 1e-13)
            solved = reference(self.normalised.form, Settings(tol=tol, objective=found.tolerance.objective), start)
            found = replace(found, bound=max(found.bound, solved.bound), best=solved.upper.value)
            audit = replace(audit, comparison=found, reference=solved)
            if not solved.closed:
                break
        return audit

    def mistakes(self) -> dict[str, str]:
        """The usual mistakes that the answer shows."""
        if self.reference is None:
            return {}
        normalised = self.normalised
        best = normalised.point(self.reference.upper.point.low_rank).scaled(1 / normalised.unit)
        unit = normalised.unit if self.form.interpolates else normalised.dual_unit
        return dict(mistakes(self.form, self.X, best, unit))


def _violation(form: Completion, e: Array, terms: Array) -> float:
    """The miss of the constraints beyond rounding, relative to the data as far as they are not an offset."""
    if form.kind is not Kind.BALL and not form.fixed.any():
        return 0.0
    e = moved(e, -ROUNDING * terms)
    sizes = offset_free_sizes(form.pattern, form.values)
    # An entry is measured against the data's root mean square, unless its own row and column are far below that.
    mean = replace(form, values=sizes).felt_size / math.sqrt(len(e))
    sizes = np.minimum(_SMALL_LINE * sizes, mean) if mean else np.full(len(e), 1 / math.sqrt(len(e)))
    violation = float(np.linalg.norm((e / sizes)[form.fixed])) / math.sqrt(len(e))
    if form.kind is Kind.BALL:
        return max(violation, (form.misfit(e) - form.parameter) / max(form.misfit(sizes), form.parameter))
    return violation
