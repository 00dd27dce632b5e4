"""A model that holds its own form, and makes cvxpy objects only when they are asked for."""

from functools import cached_property
from typing import TYPE_CHECKING

from lrmodel.core.result import Result
from lrmodel.core.variables import Variables
from lrmodel.data.coverage import Coverage
from lrmodel.data.estimates import coverage_notes
from lrmodel.data.labels import Labels
from lrmodel.general.model import Model
from lrmodel.general.presentation import Presentation
from lrmodel.linalg.pattern import Pattern

if TYPE_CHECKING:
    import cvxpy as cp


class ReadyModel(Model):
    """A subclass gives `_pose`, `_new_variable` and a lazy `problem`."""

    _latest: Result | None = None

    def __init__(self, labels: Labels) -> None:
        self._labels, self._variables = labels, Variables()

    @cached_property
    def variable(self) -> "cp.Variable":
        """The solution as a cvxpy variable. After a solve it has the solution as its value."""
        X = self._variables.add(self._new_variable())
        if self._latest is not None:
            X.value = self._latest.answer.matrix()
        return X

    def _new_variable(self) -> "cp.Variable":
        raise NotImplementedError

    def _observed(self) -> Pattern | None:
        """The positions of the variable that have data, if it has gaps."""
        return None

    def _presentation(self) -> Presentation:
        seen = self._observed()
        verdict = "are estimates only as far as constraints decide them"
        notes = [] if seen is None else coverage_notes(Coverage.of(seen), self._labels, verdict)
        return Presentation(self.variable, self._labels, notes=tuple(notes))

    @property
    def _has_variable(self) -> bool:
        return "variable" in vars(self)

    @property
    def _chooses_parameter(self) -> bool:
        """Whether a solve may choose a parameter, so that `problem` must be built again after it."""
        return False

    def _publish(self, result: Result) -> None:
        self._latest = result
        if self._has_variable:
            self.variable.value = result.answer.matrix()
        if self._chooses_parameter:
            vars(self).pop("problem", None)
