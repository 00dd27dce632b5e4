"""The search for a common factor of polynomials: starts from the Sylvester matrix, then from their roots."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from lrmodel.core.restarts import Enough, out_of_patience
from lrmodel.language.structures import sylvester
from lrmodel.linalg.arrays import Array, squares
from lrmodel.linalg.modes import Modes, powers
from lrmodel.linalg.subspaces import Multiples, shifts
from lrmodel.models.structured.form.problem import Structured
from lrmodel.models.structured.form.shifts import Polynomials
from lrmodel.models.structured.solvers.image import EXACT, GRADUAL, Image
from lrmodel.models.structured.solvers.parametrisation import Descents

# The default search ends after so many starts without a better cost, half as many at that cost, or five times as
# many in all. It is more patient where a step is cheap.
_PATIENCE, _MOST_PATIENCE, _WORK = 6, 30, 1e4


class CommonFactors:
    """See `parametrisation.Parametrisation`."""

    def __init__(self, form: Structured, pattern: Polynomials) -> None:
        self._form, self._parts, self._degree = form, pattern.parts, pattern.degree
        self._most = min(map(len, self._parts)) - 1
        # A real factor of odd degree has a real root. One of the next degree can have complex pairs only.
        self._degrees = [self._degree + 1] if form.is_real and self._degree % 2 and self._degree < self._most else []
        self._degrees.insert(0, self._degree)
        overfixed = any(form.fixed[part].sum() > len(part) - self._degrees[-1] for part in self._parts)
        self.softnesses: Sequence[float] = GRADUAL if overfixed else EXACT

    def at(self, model: Multiples, softness: float) -> Image:
        return Image(self._form, self._parts, model, softness)

    def near(self, values: Array) -> list[Multiples]:
        return [self._by_cofactors(values, degree) for degree in self._degrees]

    def _by_cofactors(self, values: Array, degree: int) -> Multiples:
        """The factor that best goes with the cofactors in the Sylvester matrix's last singular vector."""
        given = sorted((values[part] for part in self._parts), key=lambda f: not f.any())
        given = [f / (np.linalg.norm(f) or 1) for f in given]
        vector = np.linalg.svd(sylvester(given, degree), full_matrices=False)[2][-1].conj()
        *others, first = np.split(vector, np.cumsum([len(f) - degree for f in given[1:]]))
        system = np.hstack([shifts(cofactor, degree + 1) for cofactor in (-first, *others)])
        factor = np.linalg.lstsq(system.T, np.concatenate(given))[0]
        factor[-1] += not factor.any()
        return Multiples(factor / np.linalg.norm(factor))

    def _by_roots(self, source: Array, spread: float, rng: np.random.Generator) -> Multiples:
        """The roots of `source` that are cheapest to share, one by one, with those costs blurred by `spread`."""
        form, roots = self._form, np.roots(source[::-1]).astype(complex)
        roots = np.concatenate([roots, np.full(len(source) - 1 - len(roots), 1e100)])
        roots = roots[roots.imag >= 0] if form.is_real else roots
        costs = np.zeros(len(roots))
        for part in self._parts:
            V = powers(roots, len(part))
            costs += squares(V @ form.data[part]) / (squares(V) @ (1 / form.weights[part].clip(1e-8, 1e8)))
        chosen: list[complex] = []
        for root in roots[np.argsort(costs * np.exp(spread * rng.standard_normal(len(roots))))]:
            new = [root, root.conj()] if form.is_real and root.imag else [root]
            if len(chosen) < self._degree and len(chosen) + len(new) <= self._degrees[-1]:
                chosen += new
        chosen += list(rng.standard_normal(max(self._degree - len(chosen), 0)))
        return Multiples(Modes(np.array(chosen), form.is_real, 1).recurrence())

    def starts(self, rng: np.random.Generator, found: Descents) -> Iterator[tuple[Multiples, Sequence[float]]]:
        data = self._form.data
        for model in self.near(data):
            yield model, self.softnesses
        for count, part in enumerate(itertools.cycle(self._parts)):
            rounds = count // len(self._parts)
            if rounds % 2:
                noise = rng.standard_normal(len(part)) * np.linalg.norm(data[part]) / np.sqrt(len(part))
            yield self._by_roots(data[part] + (noise if rounds % 2 else 0), min(rounds, 2), rng), self.softnesses

    def enough(self, found: Descents) -> Iterator[Enough]:
        affordable = _WORK / len(self._form.data) / self._degree
        patience = np.clip(affordable, _PATIENCE, _MOST_PATIENCE)
        yield Enough(starts=len(self._degrees) + 2, hits=patience / 2)
        yield from out_of_patience(patience)
