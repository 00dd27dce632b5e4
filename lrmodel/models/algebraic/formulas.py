"""The problem and its dual or bound, as a notebook shows them."""

from lrmodel.core.latex import program


def formulas(degree: int, sphere: bool) -> list[str]:
    """The primal, the dual or the bound, and what their symbols stand for."""
    polynomial = "the equation of a sphere or a plane" if sphere else f"a polynomial of degree at most {degree}"
    constraints = [r"q(\hat p_i) = 0 \text{ for all } i", r"q \ne 0"]
    return [
        program("Primal", "minimise", r"\hat p, q", r"\sum_i \|\hat p_i - p_i\|^2", constraints),
        "**No dual.** " + ("The SVD gives the optimum." if degree == 1 else "The only bound is 0."),
        f"$p$ holds the points, and $q$ is {polynomial}.",
    ]
