"""What an identification gives: a system, or the exponentials in a series."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lrmodel.data.checks import whole_number
from lrmodel.data.labels import Labels
from lrmodel.linalg.arrays import Array
from lrmodel.linalg.modes import Modes, powers
from lrmodel.models.structured.answer import StructuredAnswer, StructuredDetails
from lrmodel.models.structured.model import read_parameters
from lrmodel.models.structured.times.indexes import require_even


@dataclass(frozen=True, eq=False)
class Records:
    """The data as they came: each record's values and container, and whether they were a list."""

    outputs: tuple[tuple[Array, Labels], ...]
    inputs: tuple[tuple[Array, Labels], ...]
    several: bool
    dt: float

    def split(self, stacked: Array) -> list[Array]:
        """Each record's rows."""
        return np.split(stacked, np.cumsum([len(values) for values, _ in self.outputs])[:-1])

    def as_given(self, items: list[Any]) -> Any:
        """The list, or its one item."""
        return items if self.several else items[0]

    def wrap(self, stacked: Array, side: tuple[tuple[Array, Labels], ...]) -> Any:
        """Rows in the shape and containers of the inputs or the outputs."""
        pairs = zip(self.split(stacked), side, strict=True)
        return self.as_given([labels.wrap(part.reshape(values.shape)) for part, (values, labels) in pairs])


def _coefficients(basis: Array, values: Array) -> Array:
    """The least-squares combination of columns, whatever their sizes."""
    sizes = abs(basis).max(axis=0, initial=0)
    sizes[sizes == 0] = 1
    return (np.linalg.lstsq(basis / sizes, values)[0].T / sizes).T


@dataclass(frozen=True, eq=False)
class SeriesDetails(StructuredDetails):
    """Series as Σ amplitude·exp(−damping·t)·cos(2π·frequency·t + phase), with exp(i…) for the cosine if complex.

    Time is 0 at each record's first sample. Where poles nearly meet, as for a straight line, their amplitudes are
    large and cancel; `smoothed` and `forecast` do not suffer from that.

    Attributes
    ----------
    frequencies, dampings
        One for each component, by frequency. A real series' pair of poles is one component.
    amplitudes, phases
        One row for each component, with a column for each channel; a list for several records.
    smoothed
        The fitted series with their gaps filled, as they were given.
    """

    frequencies: Array
    dampings: Array
    amplitudes: Any
    phases: Any
    smoothed: Any = field(repr=False)
    _records: Records = field(repr=False)
    _stacked: Array = field(repr=False)

    def forecast(self, steps: int) -> Any:
        """The next samples of each record."""
        steps, forecasts = whole_number("steps", steps), []
        assert self.poles is not None
        for part in self._records.split(self._stacked):
            modes = Modes(self.poles, not np.iscomplexobj(part), len(part))
            coefficients = _coefficients(modes.basis(len(part))[: len(self.poles)].T, part)
            with np.errstate(over="ignore", invalid="ignore"):
                forecasts.append(modes.continued(len(part), steps)[: len(self.poles)].T @ coefficients)
            if not np.isfinite(forecasts[-1]).all():
                raise ValueError(f"a component grows, and the forecast overflows within {steps:,} steps")
        return self._records.as_given(forecasts)


def describe_series(records: Records, answer: StructuredAnswer, general: StructuredDetails) -> SeriesDetails:
    """The components of fitted series."""
    stacked, poles = answer.matrix(), general.poles
    if poles is None:  # records so short that the kernel was sought directly
        assert general.kernel is not None
        poles = np.roots(general.kernel[0, ::-1]).astype(complex)
    real = not np.iscomplexobj(stacked)
    shown = np.flatnonzero(poles.imag >= 0 if real else np.ones(len(poles)))
    shown = shown[np.argsort(np.angle(poles[shown] + 0j), kind="stable")]
    found = []
    for part in records.split(stacked):
        V = powers(poles, len(part))
        found.append((_coefficients(V.T, part).T * V[:, 0] * (1 + (real & (poles.imag != 0)))).T[shown])
    with np.errstate(divide="ignore"):
        dampings = -np.log(abs(poles[shown])) / records.dt
    return SeriesDetails(
        **vars(replace(general, poles=poles)),
        frequencies=np.angle(poles[shown] + 0j) / (2 * np.pi * records.dt),
        dampings=dampings,
        amplitudes=records.as_given([abs(each) for each in found]),
        phases=records.as_given([np.angle(each) for each in found]),
        smoothed=records.wrap(stacked, records.outputs),
        _records=records,
        _stacked=stacked,
    )


@dataclass(frozen=True, eq=False)
class SystemDetails(StructuredDetails):
    """An identified system. `poles` are those of its state matrix.

    Attributes
    ----------
    P, Q
        The difference equation Σ P[k] @ y[t + k] = Σ Q[k] @ u[t + k], with the identity as the last of P.
    smoothed, smoothed_inputs
        The fitted outputs and inputs with their gaps filled, as they were given.
    """

    P: Array
    Q: Array
    smoothed: Any = field(repr=False)
    smoothed_inputs: Any = field(repr=False)
    _records: Records = field(repr=False)

    @property
    def system(self) -> Any:
        """The system as a discrete `scipy.signal.StateSpace`, in observer form."""
        import scipy.signal

        return scipy.signal.StateSpace(*_realised(self.P, self.Q), dt=self._records.dt)

    def simulate(self, inputs: Any, outputs: Any = None) -> Any:
        """The response to one record of inputs: from rest, or from the state that best fits `outputs`."""
        A, B, C, D = _realised(self.P, self.Q)
        require_even(inputs, "inputs")
        require_even(outputs, "outputs")
        u = read_parameters(inputs, "inputs")[0]
        if u.size != len(u) * B.shape[1] or not np.isfinite(u).all():
            raise ValueError(f"inputs must have {B.shape[1]} column(s) and no gaps")
        u, shape = u.reshape(len(u), -1), (len(u), *self._records.outputs[0][0].shape[1:])
        # The first column of the state follows the inputs, and the others each unit initial state.
        state = np.eye(len(A), len(A) + 1, 1, np.result_type(A, u))
        responses = np.empty((len(u), len(C), len(A) + 1), state.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            for t, push in enumerate(u @ B.T):
                responses[t], state = state[: len(C)] if len(A) else 0, A @ state
                state[:, 0] += push
        if not np.isfinite(responses).all():
            raise ValueError(f"the system is unstable, and its response overflows within {len(u):,} samples")
        y = responses[:, :, 0] + u @ D.T
        if outputs is None:
            return y.reshape(shape)
        measured, labels = read_parameters(outputs, "outputs")
        if measured.shape != shape:
            raise ValueError(f"outputs must have the shape {shape}, not {measured.shape}")
        seen = np.isfinite(error := measured.reshape(y.shape) - y)
        initial = _coefficients(responses[seen][:, 1:], error[seen])
        return labels.wrap((y + responses[:, :, 1:] @ initial).reshape(shape))

    def fit(self, inputs: Any, outputs: Any) -> float:
        """100·(1 − ‖y − ŷ‖/‖y − mean y‖) for the simulation ŷ of a record, over its observed outputs."""
        require_even(outputs, "outputs")
        y = read_parameters(outputs, "outputs")[0]
        error, spread = y - self.simulate(inputs, y), y - np.nanmean(y, axis=0)
        if not np.nansum(abs(spread)):
            raise ValueError("the outputs are constant, so the fit is not defined")
        return float(100 * (1 - np.sqrt(np.nansum(abs(error) ** 2) / np.nansum(abs(spread) ** 2))))


def _realised(P: Array, Q: Array) -> tuple[Array, Array, Array, Array]:
    """A, B, C and D in observer form."""
    outputs, order = P.shape[1], (len(P) - 1) * P.shape[1]
    feedback, C = P[:-1][::-1].reshape(order, outputs), np.eye(outputs, order)
    B = Q[:-1][::-1].reshape(order, Q.shape[2]) - feedback @ Q[-1]
    return np.eye(order, k=outputs) - feedback @ C, B, C, Q[-1]


def describe_system(records: Records, answer: StructuredAnswer, general: StructuredDetails) -> StructuredDetails:
    """The system of a kernel. One whose last outputs the rest does not decide has no such form."""
    assert general.kernel is not None
    stacked, outputs = answer.matrix(), len(general.kernel)
    count = stacked.shape[1] - outputs
    R = general.kernel.reshape(outputs, -1, stacked.shape[1]).transpose(1, 0, 2)
    try:
        R = np.linalg.solve(R[-1, :, count:], R)
    except np.linalg.LinAlgError:
        raise ValueError("the best equation does not determine the outputs from their past and the inputs") from None
    P, Q = R[:, :, count:], -R[:, :, :count]
    return SystemDetails(
        **vars(replace(general, poles=np.sort_complex(np.linalg.eigvals(_realised(P, Q)[0])))),
        P=P,
        Q=Q,
        smoothed=records.wrap(stacked[:, count:], records.outputs),
        smoothed_inputs=records.wrap(stacked[:, :count], records.inputs),
        _records=records,
    )
