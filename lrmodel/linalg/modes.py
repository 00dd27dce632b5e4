"""The series that obey a linear recurrence, described by its poles.

The recurrence's coefficients cannot hold close poles in floating point: twenty within a narrow band move by more
than their spacing when one coefficient is rounded. Plain powers λᵗ fail where poles meet. So poles are grouped
into clusters, and each cluster contributes the divided differences of λᵗ, which are the states of x ← Jx for a
bidiagonal J. A cluster outside the unit circle runs backwards from the end, so that nothing overflows.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numba
import numpy as np

from lrmodel.linalg.arrays import Array
from lrmodel.linalg.compensated import impulse_response
from lrmodel.linalg.kernels import compiled
from lrmodel.linalg.subspaces import Subspaces

_NEAR = 0.25  # poles closer than this in the pseudo-hyperbolic distance share a cluster
_TINY = 1e-100  # stands for the inverse of a pole at infinity


@numba.njit(inline="always")
def _flushed(x: complex) -> complex:
    """Subnormal numbers are slow, and a decaying mode would stay among them."""
    return x if abs(x.real) + abs(x.imag) > 1e-150 else 0j


@partial(compiled, nogil=True, fastmath={"contract"})
def _fill(
    diagonal: Array, above: Array, starts: Array, backward: Array, first: float, inputs: Array, out: Array
) -> None:
    length = out.shape[1]
    x = np.zeros(len(diagonal) + 1, np.complex128)
    for c in range(len(starts) - 1):
        head, row = starts[c], inputs[c % len(inputs)]
        times = range(length - 1, -1, -1) if backward[c] else range(0, length, 1)
        if starts[c + 1] == head + 1:  # the usual case, whose state can stay in a register
            state, pole = complex(first), diagonal[head]
            for t in times:
                out[head, t], state = state, pole * state + row[t]
                if t % 64 == 0:
                    state = _flushed(state)
            continue
        x[head] = first
        for t in times:
            feed = row[t]
            for j in range(head, starts[c + 1]):
                out[j, t] = x[j]
                x[j], feed = _flushed(diagonal[j] * x[j] + above[j] * x[j + 1] + feed), x[j]


def _states(diagonal: Array, above: Array, starts: Array, backward: Array, first: float, inputs: Array) -> Array:
    """For each cluster c, the states of x ← Jx + e₁·inputs[c] from x = first·e₁. One row of inputs serves all."""
    out = np.empty((len(diagonal), inputs.shape[1]), complex)
    _fill(diagonal, above, starts, backward, first, inputs, out)
    return out


@compiled
def _clusters(poles: Array, length: int) -> Array:
    """For each pole, the least index in its cluster."""
    label = np.arange(len(poles))
    for i in range(len(poles)):
        for j in range(i):
            reach = max(abs(1 - poles[i] * np.conj(poles[j])), 2 / length)
            if label[i] != label[j] and abs(poles[i] - poles[j]) < _NEAR * reach:
                low, high = min(label[i], label[j]), max(label[i], label[j])
                for k in range(len(poles)):
                    if label[k] == high:
                        label[k] = low
    return label


@dataclass(frozen=True, eq=False)
class Modes(Subspaces):
    """Sums of exponentials with these poles, and their limits where poles meet.

    Attributes
    ----------
    poles
        If `real`, the complex ones come in exact conjugate pairs.
    horizon
        The length of the longest series, which decides what poles count as close.
    """

    poles: Array
    real: bool
    horizon: int

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array, Array, Array]:
        """J's diagonal and superdiagonal, where clusters start, which run backwards, and which states are complex.

        Of two conjugate clusters one is kept. Within a real cluster, α ± iβ is the block [[α, −β²], [1, α]].
        """
        poles = self.poles.astype(complex)
        if self.real and not np.array_equal(np.sort(poles), np.sort(poles.conj())):
            raise ValueError("the poles of a real series must come in conjugate pairs")
        groups: dict[int, list[complex]] = {}
        for label, pole in zip(_clusters(poles, self.horizon).tolist(), poles.tolist(), strict=True):
            groups.setdefault(label, []).append(pole)
        states: list[tuple[complex, float, bool]] = []
        starts, backward = [0], []
        for group in groups.values():
            if self.real and all(pole.imag < 0 for pole in group):
                continue
            paired = not self.real or all(pole.imag > 0 for pole in group)
            backward.append(min(map(abs, group)) > 1)
            for pole in (1 / pole for pole in group) if backward[-1] else group:
                if paired or not pole.imag:
                    states.append((pole, 0.0, paired))
                elif pole.imag > 0:
                    states += [(pole.real, -(pole.imag**2), False), (pole.real, 0.0, False)]
            starts.append(len(states))
        diagonal, above, is_paired = np.array(states, complex).reshape(-1, 3).T
        return diagonal.copy(), above.real.copy(), np.array(starts), np.array(backward, bool), is_paired != 0

    def _run(self, first: float, inputs: Array, reverse: bool = False) -> Array:
        diagonal, above, starts, backward, _ = self._layout
        return _states(diagonal, above, starts, backward ^ reverse, first, inputs)

    def _impulse(self, length: int) -> Array:
        return self._run(1.0, np.zeros((1, length), complex))

    def _rows(self, states: Array) -> Array:
        """Complex rows as rows for real coefficients."""
        if not self.real:
            return np.concatenate([states, 1j * states])
        paired = np.flatnonzero(self._layout[4])
        rows = np.empty((len(states) + len(paired), states.shape[1]))
        rows[: len(states)] = states.real
        for row, k in zip(rows[len(states) :], paired, strict=True):
            np.negative(states[k].imag, out=row)
        return rows

    def _complex(self, reals: Array) -> Array:
        """The inverse, for coefficients."""
        paired = self._layout[4]
        joined = reals[: len(paired)].astype(complex)
        joined[paired] += 1j * reals[len(paired) :]
        return joined

    def basis(self, length: int) -> Array:
        return self._rows(self._impulse(length))

    def accurate_basis(self, length: int) -> Array:
        diagonal, above, starts, backward, _ = self._layout
        states = np.empty((len(diagonal), length), complex)
        for c, runs_backward in enumerate(backward):
            part = slice(starts[c], starts[c + 1])
            states[part] = impulse_response(diagonal[part], above[part], length)[:, :: -1 if runs_backward else 1]
        return self._rows(states)

    def continued(self, length: int, steps: int) -> Array:
        """The `steps` samples that follow `basis(length)`. Those of a growing mode may overflow."""
        diagonal, above, starts, backward, _ = self._layout
        later = np.empty((len(diagonal), steps), complex)
        state = self._impulse(length)[:, -1]
        J = np.diag(diagonal) + np.diag(above[:-1], 1) + np.eye(len(diagonal), k=-1)
        J[starts[1:-1], starts[1:-1] - 1] = 0
        for c in np.flatnonzero(backward):
            part = slice(starts[c], starts[c + 1])
            J[part, part] = np.linalg.inv(J[part, part])
        for t in range(steps):
            later[:, t] = state = J @ state
        return self._rows(later)

    def derivatives(self, coefficients: Array, pull: Array) -> tuple[Array, Array, Array]:
        # A step s changes J to J + e₁sᵀ. That divides a cluster's signal by 1 − sᵀF, where F is its filter.
        _, _, starts, _, paired = self._layout
        states = self._impulse(len(pull))
        cluster = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        members = np.arange(len(starts) - 1)[:, None] == cluster
        tangent = self._run(0.0, (members * self._complex(coefficients)) @ states)
        pulled = self._run(0.0, pull.conj().astype(complex)[None], reverse=True)
        place = np.concatenate([np.arange(len(paired)), np.flatnonzero(paired)])
        phase = np.where(np.arange(len(place)) < len(paired), 1, 1j)
        factor = np.outer(phase, phase) * (cluster[place][:, None] == cluster[place])
        cross, second = ((factor * (rows @ pulled.T)[place][:, place]).real for rows in (states, tangent))
        return self._rows(tangent), cross, second + second.T

    def moved(self, step: Array) -> "Modes":
        diagonal, above, starts, backward, paired = self._layout
        change, sizes = self._complex(step), np.diff(starts)
        poles = diagonal + change
        for c in np.flatnonzero(sizes > 1):
            part = slice(starts[c], starts[c + 1])
            centre = diagonal[part].mean() if paired[starts[c]] else diagonal[part].real.mean()
            J = np.diag(diagonal[part] - centre) + np.diag(above[part][:-1], 1) + np.eye(sizes[c], k=-1)
            J[0] += change[part]
            poles[part] = centre + np.linalg.eigvals(J if paired[starts[c]] else J.real)
        inverse = np.repeat(backward, sizes)
        poles[inverse] = 1 / np.where(abs(poles[inverse]) < _TINY, _TINY, poles[inverse])
        return Modes(np.concatenate([poles, poles[paired].conj()]) if self.real else poles, self.real, self.horizon)

    def recurrence(self) -> Array:
        """The unit vector a with Σ aₖ·y[t + k] = 0, rounded to floating point."""
        a = np.ones(1, complex)
        # Taken by angle, partial products would grow exponentially and cancel; the golden ratio spreads them out.
        spread = np.argsort(np.arange(len(self.poles)) * 0.6180339887498949 % 1)
        for pole in self.poles[np.argsort(np.angle(self.poles))][spread]:
            a = np.convolve(a, [-pole, 1])
            a /= np.linalg.norm(a)
        return a.real if self.real else a


def powers(poles: Array, length: int) -> Array:
    """λᵗ as one row for each pole, divided by its last entry if |λ| > 1."""
    outside, count = abs(poles) > 1, len(poles)
    ratios = np.where(outside, 1 / np.where(outside, poles, 1), poles).astype(complex)
    return _states(ratios, np.zeros(count), np.arange(count + 1), outside, 1.0, np.zeros((1, length), complex))
