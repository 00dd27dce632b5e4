"""Whether to solve a problem in composite form or in the general one."""

import itertools
from typing import Any

from lrmodel.general.composite.reduction import Composed, compose
from lrmodel.language.internals import kind
from lrmodel.language.parts import Reading
from lrmodel.language.trees import curved_atoms

# With fewer unknowns either form takes a few milliseconds, and an interior-point method is the surer.
_LEAST_UNKNOWNS = 150
_SPECTRAL = ("normNuc", "sigma_max", "log_det")


def composed_if_faster(reading: Reading) -> Composed | None:
    """The composite form, if the problem has one and that is likely to be the faster.

    The general form pays for cones beside each decomposition, and for the matrix of each product. The composite one
    pays for the dense Gram matrix of its free variables, which is no smaller than such a product's.
    """
    if reading.space.size < _LEAST_UNKNOWNS or reading.of_kind("rank"):
        return None
    sides: list[Any] = [reading.expression, *(side for constraint in reading.constraints for side in constraint.args)]
    atoms = list(curved_atoms(sides))
    if any(kind(atom) in _SPECTRAL for atom in atoms):
        return compose(reading)
    arguments = (arg for atom in atoms for arg in atom.args if arg.is_affine())
    maps = itertools.chain((condition.of for condition in reading.conditions), map(reading.space.affine, arguments))
    return compose(reading, most_free=reading.space.size // 2) if any(of.is_lazy for of in maps) else None
