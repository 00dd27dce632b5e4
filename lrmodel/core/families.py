"""The table of families, by which the loop finds a form's solvers and its certificate.

Packages are named and not imported, since they stand above the core, and a solve should load only its own.
"""

from importlib import import_module

from lrmodel.core.certificate import Certificate
from lrmodel.core.form import Form
from lrmodel.core.solver import Solver

FAMILIES = {
    "general": "lrmodel.general",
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


def solvers_for(form: Form) -> list[Solver]:
    """The entries of its family's `SOLVERS` table that serve a form. `method="auto"` takes the first."""
    return [solver for solver in import_module(f"{FAMILIES[form.family]}.solvers").SOLVERS if solver.serves(form)]


def certificate_for(form: Form) -> Certificate:
    """The certificate of a form's family."""
    return import_module(f"{FAMILIES[form.family]}.certificate")
