"""Read someone else's answer to a completion, and put the verdict into the user's terms."""

from typing import Any

import numpy as np
import scipy.sparse

from lrmodel.core.candidates import as_factors
from lrmodel.core.loop import Outcome
from lrmodel.core.result import Result
from lrmodel.core.verdict import Standard, Verdict
from lrmodel.data import containers
from lrmodel.data.estimates import offset_at
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array, adjoint
from lrmodel.linalg.limits import TooLargeError
from lrmodel.linalg.lowrank import LowRank
from lrmodel.models.completion.answer import CompletionAnswer
from lrmodel.models.completion.audit.judgement import Audit
from lrmodel.models.completion.normalise import Normalised

_ZERO_MULTIPLIER = 1e-9  # of a dual point's largest entry
_LARGEST = 1e100  # times the data: an answer beyond this would overflow when squared


def audit_completion(present: Any, answer: Any, dual: Any, standard: Standard) -> Verdict:
    """The verdict on a completion, where `present` makes a `CompletionAnswer` of an outcome."""
    blank: CompletionAnswer = present(None)
    setting, normalised = blank.setting, blank.setting.normalised
    offsets = offset_at(setting.offset, normalised.original.pattern.cols) / normalised.unit
    found = Audit.of(normalised, *_point(answer, blank), offsets, standard, blank.objective)
    notes: dict[str, str] = {}
    if dual is not None:
        y, notes = _dual(_aligned(dual, setting.labels, "dual"), normalised)
        found = found.with_dual(y)
        if not notes and found.comparison.status == "undecided":
            gap = found.comparison.gap
            notes["weak dual"] = f"The dual point given leaves a gap of {gap:.1e}, so the bound is lrmodel's own."
    found = found.decided()
    status = found.comparison.status
    if status != "optimal":
        notes = found.mistakes() | notes
    return Verdict.of(found.comparison, _better(present, found.reference) if status == "suboptimal" else None, notes)


def _better(present: Any, reference: Outcome | None) -> Any:
    try:
        return present(reference).solution()
    except TooLargeError:
        return present(reference).factors()


def _aligned(given: Any, labels: Labels, name: str) -> Any:
    """A DataFrame in the order of the data's labels."""
    for axis, ours in enumerate(labels.axes):
        theirs = given.axes[axis] if hasattr(given, "reindex") and hasattr(given, "columns") else None
        if ours is not None and theirs is not None and not ours.equals(theirs):
            if theirs.is_unique and set(ours) == set(theirs):
                given = given.reindex(ours, axis=axis)
            elif list(theirs) != list(range(len(theirs))):
                raise ValueError(f"{name} must have the same labels as the data")
    return given


def _point(answer: Any, blank: CompletionAnswer) -> tuple[LowRank, Array]:
    """The answer without the offset, and its error on the pattern, in the form's units."""
    setting, unit = blank.setting, blank.setting.normalised.unit
    if isinstance(answer, Result):
        try:
            answer = answer.answer.matrix()
        except TooLargeError:
            answer = answer.factors
    answer = answer.toarray() if hasattr(answer, "toarray") else _aligned(answer, setting.labels, "answer")
    form = setting.normalised.original
    L, R = (F.astype(form.values.dtype) for F in as_factors(answer, "answer", form, setting.offset))
    (P, S), (Q, T) = np.linalg.qr(L), np.linalg.qr(R)
    if not float(abs(S).max(initial=0)) / unit * float(abs(T).max(initial=0)) < _LARGEST:
        raise ValueError(f"answer is over {_LARGEST:g} times as large as the data: the solver has diverged")
    core = LowRank.of(S / unit @ adjoint(T)) if S.size and T.size else LowRank.zero((len(S), len(T)), L.dtype)
    # An SVD rounds every entry as it does the largest, so the error comes from the numbers as they were given.
    if isinstance(answer, tuple):
        fitted = form.pattern.sample(L, R)
    else:
        fitted = (containers.numbers(answer, "answer") - setting.offset)[form.pattern.rows, form.pattern.cols]
    return LowRank(P @ core.U, core.s, Q @ core.V), (form.values - fitted) / unit


def _dual(dual: Any, normalised: Normalised) -> tuple[Array, dict[str, str]]:
    """A dual point on the pattern in the form's units, and what was wrong with it."""
    form, notes = normalised.original, {}
    pattern = form.pattern
    if np.ndim(dual) == 1 and np.shape(dual) == (len(pattern),):
        y = containers.numbers(dual, "dual")
    else:
        given = containers.read(dual, "dual")
        if given.shape != pattern.shape:
            raise ValueError(f"dual has the shape {given.shape}, but the data have the shape {pattern.shape}")
        values = np.where(np.isnan(given.values), 0, given.values)
        Y = values if given.where is None else scipy.sparse.csr_array((values, given.where), pattern.shape)
        y = Y[pattern.rows, pattern.cols]
        level = _ZERO_MULTIPLIER * abs(Y).max()
        if outside := int((abs(Y) > level).sum() - np.count_nonzero(abs(y) > level)):
            notes["dual support"] = (
                f"The dual point has {outside:,} nonzero entries outside the observed set Ω. It must be 0 there, or "
                "its bound is false; they were left out."
            )
    if not np.isfinite(y).all():
        raise ValueError("dual must be finite")
    if y.dtype.kind == "c" and form.values.dtype.kind != "c":
        raise TypeError("dual is complex, but the data are real")
    y = y.astype(form.values.dtype) / normalised.dual_unit
    if np.vdot(form.values / normalised.unit, y).real < 0:
        y, notes["dual sign"] = -y, "The dual point has the opposite sign, as cvxpy's multipliers do; it was negated."
    return y, notes
