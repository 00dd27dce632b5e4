"""The search for the poles of series: starts from ESPRIT, then exchanges of one mode for another."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from lrmodel.core.restarts import Enough, out_of_patience
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.marquardt import descend
from lrmodel.linalg.modes import Modes
from lrmodel.models.structured.form.problem import Fit, Structured
from lrmodel.models.structured.form.shifts import Series
from lrmodel.models.structured.solvers import poles
from lrmodel.models.structured.solvers.image import EXACT, GRADUAL, Image
from lrmodel.models.structured.solvers.parametrisation import Descents

_HEAD = 1 << 15  # ESPRIT sees this many samples of a longer series, whose poles are then refined on ever more
_GROWTH = 8
_CHOICES = 6  # the highest peaks of the residual's spectrum, which exchanges try in turn
# The default search ends after so many starts without a better cost. It is more patient where a step is cheap, up to
# 20 starts for each oscillation: the more of them, the more local minima.
_PATIENCE, _EACH, _MOST_PATIENCE, _WORK = 8, 20, 60, 1e6
_HOPELESS = 0.02  # no exchange is tried if a new mode promises less than this share of what an old one gives


class Poles:
    """See `parametrisation.Parametrisation`."""

    def __init__(self, form: Structured, pattern: Series) -> None:
        self._form, self._parts = form, pattern.parts
        self._length = max(map(len, self._parts))
        overfixed = any(form.pinned[part].sum() > form.rank for part in self._parts)
        self.softnesses: Sequence[float] = GRADUAL if overfixed else EXACT
        weights = np.where(form.pinned, form.weights.max(where=~form.pinned, initial=0) or 1, form.weights)
        self._weights = [weights[part] for part in self._parts]
        self._surveyed: tuple[Fit, Array, Array, Array] | None = None

    def at(self, model: Modes, softness: float) -> Image:
        return Image(self._form, self._parts, model, softness)

    def near(self, values: Array) -> list[Modes]:
        return [self._estimate(values, 0.5, np.random.default_rng(0))]

    def _modes(self, found: Array, rng: np.random.Generator, length: int | None = None) -> Modes:
        """These poles, and random real ones if they are too few."""
        more = rng.uniform(-1, 1, self._form.rank - len(found))
        return Modes(np.concatenate([found, more]), self._form.is_real, length or self._length)

    def _estimate(self, values: Array, share: float, rng: np.random.Generator, extra: int = 0) -> Modes:
        """ESPRIT with a window of this share of the length, for `extra` more poles than are then kept."""
        form, rank, length = self._form, self._form.rank, min(self._length, _HEAD)
        begin = self._liveliest(values, length)
        heads = [part[max(0, min(begin, len(part) - length)) :][:length] for part in self._parts]
        series, weights = [values[head] for head in heads], [form.weights[head].clip(0, 1e3) for head in heads]
        typical = int(np.median([len(head) for head in heads]))
        rows = max(rank + 1, min(round(share * typical), typical - rank + 1))
        found = poles.esprit(series, max(rank, min(rank + extra, rows - 1, typical - rows + 1)), rows, rng)
        while (excess := len(found) - rank) > 0:
            order = np.argsort(poles.losses(found, series, weights))
            found = poles.without(found, order, (excess + 3) // 4, form.is_real)
        model = self._modes(found, rng, length)
        while length < self._length:
            heads = [part[max(0, min(begin, len(part) - length)) :][:length] for part in self._parts]
            trial = Image(form, heads, model, self.softnesses[0])
            for better in itertools.islice(descend(trial, 1e-2 / length, form.noise), 30):
                model = better.fit().model  # type: ignore[assignment]
            length = min(self._length, _GROWTH * length)
            model = Modes(model.poles, form.is_real, length)
        return model

    def _liveliest(self, values: Array, length: int) -> int:
        """Where the stretch of this length with the most energy begins."""
        longest = max(self._parts, key=len)
        energy = np.concatenate([[0], np.cumsum(abs(values[longest]) ** 2)])
        return int(np.argmax(energy[length:] - energy[:-length]))

    def _interpolated(self) -> Array:
        """The data, with straight lines across the gaps."""
        values = self._form.data.copy()
        for part, weights in zip(self._parts, self._weights, strict=True):
            if weights.any() and not weights.all():
                values[part] = np.interp(np.arange(len(part)), np.flatnonzero(weights), values[part[weights > 0]])
        return values

    def _survey(self, best: Fit) -> tuple[Array, Array, Array]:
        """What each pole of the best fit is worth, and the poles that its residual asks for, with their worth."""
        if self._surveyed is None or self._surveyed[0] is not best:
            assert isinstance(best.model, Modes)
            data, residual = self._form.data, self._form.data - best.values
            losses = poles.losses(best.model.poles, [data[part] for part in self._parts], self._weights)
            self._surveyed = best, losses, *poles.peaks([residual[p] for p in self._parts], self._weights, _CHOICES)
        return self._surveyed[1:]

    def _exchanged(self, best: Fit, pole: complex, attempt: int, rng: np.random.Generator) -> Modes:
        """The best poles with this one in place of the least useful. Later attempts choose that more at random."""
        assert isinstance(best.model, Modes)
        form, losses, new = self._form, self._survey(best)[0], np.array([pole])
        if form.is_real and new.imag.any():
            new = np.concatenate([new, new.conj()]) if form.rank > 1 else abs(new) * np.where(new.real < 0, -1, 1)
        order = np.argsort(losses * np.exp(min(attempt, 3) * rng.standard_normal(len(losses))))
        return self._modes(np.concatenate([poles.without(best.model.poles, order, len(new), form.is_real), new]), rng)

    def starts(self, rng: np.random.Generator, found: Descents) -> Iterator[tuple[Modes, Sequence[float]]]:
        form, values = self._form, self._interpolated()
        yield self._estimate(values, 0.5, rng), self.softnesses
        if not form.weights.all():  # zeros distort a fast oscillation less than lines do
            yield self._estimate(form.data, 0.5, rng), self.softnesses
        for count in itertools.count():
            if found.best is not None:
                values = np.where(form.weights > 0, form.data, found.best.values)
            if found.best is None or not form.rank or count % 4 == 0:
                model = self._estimate(values, rng.uniform(0.2, 0.6), rng, form.rank + count // 2)
            elif count % 4 == 3:  # a mode that no peak shows, such as one that lives only at an end
                radius = np.exp(rng.choice([-1, 1]) * self._length ** rng.uniform(-1, 0))
                model = self._exchanged(found.best, radius * np.exp(2j * np.pi * rng.random()), found.fruitless, rng)
            else:
                wanted = self._survey(found.best)[1]
                model = self._exchanged(found.best, wanted[found.fruitless // 2 % len(wanted)], found.fruitless, rng)
            yield model, self.softnesses

    def enough(self, found: Descents) -> Iterator[Enough]:
        form = self._form
        if not form.rank:
            yield Enough()
            return
        oscillations = (form.rank + 1) // 2 if form.is_real else form.rank
        most = min(_EACH * oscillations, _MOST_PATIENCE)
        affordable = _WORK / len(form.data) / form.rank**2
        yield from out_of_patience(np.clip(affordable, _PATIENCE, most))
        if found.best is not None:
            losses, _, gains = self._survey(found.best)
            if gains[0] < _HOPELESS * losses.min():
                yield Enough(starts=0 if form.weights.all() else 3)  # the first three starts fill gaps differently
