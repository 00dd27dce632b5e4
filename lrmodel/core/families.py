"""The table of families, by which the loop finds a form's solvers and its certificate.

Packages are named and not imported, since they stand above the core, and a solve should load only its own.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from lrmodel.core.certificate import Certificate
from lrmodel.core.form import Form
from lrmodel.core.solver import Solver

FAMILIES = {
    "general": "lrmodel.general",
    "composite": "lrmodel.general.composite",
    "completion": "lrmodel.models.completion",
    "unitary": "lrmodel.models.approximation.unitary",
    "weighted": "lrmodel.models.approximation.weighted",
    "entrywise": "lrmodel.models.approximation.entrywise",
    "structured": "lrmodel.models.structured",
    "categorical": "lrmodel.models.categorical",
    "surrogate": "lrmodel.models.surrogate",
    "algebraic": "lrmodel.models.algebraic",
}
"""For each `Form.family`, the package that holds its modules `solvers` and `certificate`."""

RECOGNISERS = (
    "lrmodel.models.completion.recognise",
    "lrmodel.models.approximation.recognise",
    "lrmodel.models.structured.recognise",
)
"""The modules that know a family's problems when a user writes them by hand, in the order in which they are asked."""

STRUCTURES = ("lrmodel.models.structured.recurrences",)
"""The modules that know a structure whose rank a small singular value does not show."""


def solvers_for(form: Form) -> list[Solver]:
    """The entries of its family's `SOLVERS` table that serve a form. `method="auto"` takes the first."""
    return [solver for solver in import_module(f"{FAMILIES[form.family]}.solvers").SOLVERS if solver.serves(form)]


def certificate_for(form: Form) -> Certificate:
    """The certificate of a form's family."""
    return import_module(f"{FAMILIES[form.family]}.certificate")


def recognisers() -> list[Callable[..., Any]]:
    """Each takes a reading, and gives a `Recognition`, which is a `Reduction` to its family's form, or None."""
    return [import_module(name).recognise for name in RECOGNISERS]


def structure_finders() -> list[Callable[..., Any]]:
    """Each takes the map, the offset, the shape and the rank of a limited matrix, and gives a `Structure` or None."""
    return [import_module(name).find for name in STRUCTURES]
