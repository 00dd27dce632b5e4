"""The test of an atom's cones: a small instance, a random point in its domain, and a solve for its value there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from lrmodel.general.form.blocks import Block
from lrmodel.general.form.program import Part, Program
from lrmodel.general.form.standard import StandardForm
from lrmodel.language import internals
from lrmodel.language.internals import kind, wraps
from lrmodel.language.trees import apply
from lrmodel.linalg.arrays import Array, dense
from lrmodel.linalg.layouts import Layout

ACCURACY = 1e-5  # of a value near 1 from an interior-point method, also where that ends short of its own tolerance
_SMALL_ENTRIES, _SMALL_SIDE = 36, 3  # an argument that is taken as it is, and the sides to which a larger one is cut
_MODERATE = 30  # the factor by which a value may differ from 1


@dataclass(frozen=True)
class Input:
    """What cvxpy must know of an argument to reduce an atom."""

    shape: tuple[int, ...]
    is_complex: bool
    is_hermitian: bool
    is_nonneg: bool

    @classmethod
    def of(cls, arg: Any, is_complex: bool) -> "Input":
        """What cvxpy knows of this argument."""
        square = arg.ndim == 2 and arg.shape[0] == arg.shape[1]
        hermitian = square and bool(arg.is_hermitian())
        # One wrapper hides another, and no atom asks for both.
        return cls(arg.shape, is_complex, hermitian, bool(arg.is_nonneg()) and not (is_complex or hermitian))

    @property
    def layout(self) -> Layout:
        """The argument as a real vector."""
        return Layout(self.shape, self.is_complex)

    def expression(self, vector: Any) -> Any:
        """The argument, from a cvxpy expression for that vector."""
        flat = vector[0::2] + 1j * vector[1::2] if self.is_complex else vector
        array = cp.reshape(flat, self.shape, order="C")
        if self.is_hermitian:
            array = (wraps.hermitian_wrap if self.is_complex else wraps.symmetric_wrap)(array)
        return wraps.nonneg_wrap(array) if self.is_nonneg else array


def arguments(inputs: list[Input]) -> list[Any]:
    """Expressions in new variables that are like these inputs."""
    return [each.expression(cp.Variable(each.layout.size)) for each in inputs]


def reshaped(inputs: list[Input], shape: tuple[int, ...]) -> list[Input]:
    """The inputs of an entrywise atom in another shape. Scalars stay scalars."""
    return [replace(each, shape=each.shape and shape, is_hermitian=False) for each in inputs]


def small_instance(atom: Any, inputs: list[Input]) -> tuple[Any, list[Input]]:
    """The same atom with few entries, and with any data of its own near 1."""
    large = any(math.prod(each.shape) > _SMALL_ENTRIES for each in inputs)
    if large:
        inputs = [replace(each, shape=tuple(min(side, _SMALL_SIDE) for side in each.shape)) for each in inputs]
    args = arguments(inputs)
    name, settings = kind(atom), internals.settings(atom)
    if name == "huber":  # the threshold, which has the data's unit
        settings = [1.0]
    elif name == "dotsort":
        args.append(np.linspace(-1, 2, min(atom.args[1].size, args[0].size)))
    elif large and name in ("sum_largest", "lambda_sum_largest"):  # their number
        settings = [min(settings[0], 1 + settings[0] % 1), *settings[1:]]
    elif large and name == "geo_mean":  # the weights
        settings = [None, *settings[1:]]
    return internals.rebuilt(atom, args, settings), inputs


def point_in_domain(atom: Any, inputs: list[Input]) -> tuple[Array, Array]:
    """Random inputs at which an atom is defined and of moderate size, and cvxpy's flat value there."""
    rng, spread = np.random.default_rng(0), 0.5
    demands = internals.domain(atom)
    constants = [dense(arg.value) for arg in atom.args[len(inputs) :]]
    while True:
        args = [_draw(rng, each, arg, demands, spread) for each, arg in zip(inputs, atom.args, strict=False)]
        with np.errstate(all="ignore"):
            value = apply(atom, [*args, *constants]).real.ravel()
        # A high power is far from 1 unless its argument is very near.
        if kind(atom) != "power" or (np.abs(np.log(value)) <= np.log(_MODERATE)).all():
            return np.concatenate([each.layout.pack(arg) for each, arg in zip(inputs, args, strict=True)]), value
        spread /= 4


def points_outside(atom: Any, inputs: list[Input], point: Array) -> Iterator[Array]:
    """That point, with each input in turn made negative if the atom's domain forbids that."""
    demands, first = internals.domain(atom), 0
    for each, arg in zip(inputs, atom.args, strict=False):
        last = first + each.layout.size
        if "Inequality" in _demanded_of(arg, demands) and not each.is_nonneg:
            yield np.concatenate([point[:first], -1 - point[first:last], point[last:]])
        first = last


def _demanded_of(arg: Any, demands: list[Any]) -> set[str]:
    """The kinds of the constraints that hold this argument."""
    (variable,) = arg.variables()
    return {kind(c) for c in demands if any(other is variable for other in c.variables())}


def _draw(rng: np.random.Generator, each: Input, arg: Any, demands: list[Any], spread: float) -> Array:
    """A value with entries near ±1, as general as the constraints on this argument allow."""
    own = _demanded_of(arg, demands)
    value = 1 + spread * rng.uniform(-1, 1, each.shape)
    if not (each.is_nonneg or "Inequality" in own):  # every such domain holds the positive numbers
        turns = rng.random(each.shape)
        value = value * (np.exp(2j * np.pi * turns) if each.is_complex else np.sign(turns - 0.5))
    if "Equality" in own or each.is_hermitian:
        value = (value + value.conj().mT) / 2
    if "PSD" in own:
        value = np.eye(len(value)) + value / (2 * len(value))
    return np.asarray(value)


def minimiser(cost: Array, A: Any, b: Array, blocks: list[tuple[Block, int]]) -> Array | None:
    """The t of least cost with A t + b in the blocks' cones, by Clarabel; None if it finds none."""
    ends = np.cumsum([0, *(count for _, count in blocks)]).tolist()
    parts = tuple(
        Part(slice(first, last), block) for (block, _), first, last in zip(blocks, ends, ends[1:], strict=False)
    )
    solution = StandardForm(Program(cost, A, b, np.zeros(len(b)), parts)).solve()
    return solution.x if solution.converged else None
