"""A cvxpy problem and its Lagrangian dual in LaTeX. Arrays become symbols, and no name of the user's is markup."""

import re
from numbers import Real
from typing import Any

import cvxpy as cp

from lrmodel.core.latex import NO_BOUND, number, program
from lrmodel.language import internals
from lrmodel.language.atoms import is_rank_limit
from lrmodel.language.printing import Printer, filled, notation, summed

_MOST_CONSTRAINTS = 12
_MOST_TERMS = 60  # of one expression; the rest become dots
_SETS = {
    "PSD": "positive semidefinite",
    "NSD": "negative semidefinite",
    "nonneg": "non-negative",
    "nonpos": "non-positive",
    "diag": "diagonal",
    "bounds": "bounded",
}
_DOTS = r"\cdots"


def typeset(problem: Any) -> tuple[list[str], list[str]]:
    """Paragraphs of Markdown, and lines of plain text that give the names which LaTeX cannot hold."""
    printer = _LatexPrinter()
    over = ", ".join(printer.text(variable) for variable in problem.variables()[:_MOST_CONSTRAINTS]) or r"\cdot"
    maximises = isinstance(problem.objective, cp.Maximize)
    objective = printer.text(problem.objective.args[0])
    shown = problem.constraints[:_MOST_CONSTRAINTS]
    lines = [printer.constraint(constraint) for constraint in shown]
    more = [rf"\text{{and {len(problem.constraints) - len(shown)} more}}"] * (len(shown) < len(problem.constraints))
    primal = program("Primal", "maximise" if maximises else "minimise", over, objective, lines + more)
    if not problem.objective.is_dcp():
        dual = [NO_BOUND]
    elif shown:
        dual = _dual(printer, shown, over, maximises, bool(more))
    else:
        dual = _fenchel(printer, problem.objective.args[0], over, maximises)
    return [primal, *dual, " ".join(printer.legend)], printer.names


def _dual(printer: "_LatexPrinter", constraints: list[Any], over: str, maximises: bool, more: bool) -> list[str]:
    """The Lagrangian dual, in which a rank limit enters by the convex envelope of a square."""
    plus, minus = "-+" if maximises else "+-"
    terms, charges, multipliers, cones = [], [], [], []
    for k, constraint in enumerate(constraints, 1):
        if is_rank_limit(constraint):
            A, r = printer.text(constraint.args[0].args[0]), printer.text(constraint.args[1])
            multipliers.append(L := rf"\Lambda_{{{k}}}")
            terms.append(rf"{plus} \langle {L}, {A} \rangle {minus} \tfrac{{\mu_{{{k}}}}}{{2}} \|{A}\|_F^2")
            charges.append(rf"{minus} \frac{{1}}{{2\mu_{{{k}}}}} \sum_{{i \le {r}}} \sigma_i({L})^2")
            continue
        multipliers.append(y := rf"\nu_{{{k}}}")
        kind = internals.kind(constraint)
        if kind in ("Equality", "Inequality"):
            terms.append(rf"{plus} \langle {y}, {printer.difference(*constraint.args)} \rangle")
            cones += [rf"{y} \ge 0"] * (kind == "Inequality")
        else:
            terms.append(rf"{minus} \langle {y}, {printer.vector(constraint.args)} \rangle")
            cones.append(rf"{y} \succeq 0" if kind == "PSD" else rf"{y} \in {_cone(constraint)}^*")
    lagrangian = r" \\ & \quad ".join(["f", *terms, *[r"+ \cdots"] * more]).replace(r" \\ & \quad ", " ", 1)
    inner = rf"\{'sup' if maximises else 'inf'}_{{{over}}} \Big[ {lagrangian} \Big] {' '.join(charges)}"
    heading = "Dual, a bound that may leave a gap" if charges else "Dual"
    meaning = "Here $f$ is the objective." + bool(charges) * (
        r" Each $\mu$ is as large as keeps the inner problem convex; if that is 0, its rank limit is dropped."
    )
    return [program(heading, "minimise" if maximises else "maximise", ", ".join(multipliers), inner, cones), meaning]


def _fenchel(printer: "_LatexPrinter", objective: Any, over: str, maximises: bool) -> list[str]:
    """The dual without constraints, in which each term of the objective has its own copy of the variables."""
    terms = objective.args if internals.kind(objective) == "add" else [objective]
    terms = terms if len(terms) <= _MOST_CONSTRAINTS else [objective]
    multipliers = [rf"\nu_{{{k}}}" for k in range(1, len(terms) + 1)]
    inner, point = "sup" if maximises else "inf", f"({over})" if "," in over else over
    parts = [
        rf"\{inner}_{{{over}}} \Big[ {printer.text(term)} - \langle {y}, {point} \rangle \Big]"
        for term, y in zip(terms, multipliers, strict=True)
    ]
    sense, total = "minimise" if maximises else "maximise", r" \\ & + ".join(parts)
    return [program("Dual", sense, ", ".join(multipliers), total, [" + ".join(multipliers) + " = 0"])]


def _word(thing: Any) -> str:
    return r"\,".join(re.findall("[A-Za-z0-9]+", internals.kind(thing)))


def _size(e: Any) -> str:
    return r" \times ".join(map(str, e.shape))


def _cone(constraint: Any) -> str:
    return rf"K_{{\mathrm{{{_word(constraint)}}}}}"


class _LatexPrinter(Printer):
    """Gives each array a symbol when it first meets it, and explains that in `legend`."""

    def __init__(self) -> None:
        self.legend: list[str] = []
        self.names: list[str] = []
        self._symbols: dict[int, str] = {}
        self._counts = {"x": 0, "a": 0, "C": 0, "P": 0}
        self._left = 0

    def text(self, expression: Any) -> str:
        self._left = _MOST_TERMS
        return self.write(expression)

    def difference(self, left: Any, right: Any) -> str:
        first, second = self.text(left), self.text(right)
        return first if second == "0" else f"{first} - {_bracketed(second, right)}".removeprefix("0 ")

    def vector(self, parts: list[Any]) -> str:
        return self.text(parts[0]) if len(parts) == 1 else f"({', '.join(map(self.text, parts))})"

    def constraint(self, constraint: Any) -> str:
        if (template := notation(constraint).latex) is not None:
            return filled(template, [self.text(side) for side in constraint.args])
        return rf"{self.vector(constraint.args)} \in {_cone(constraint)}"

    def whole(self, e: Any) -> str | None:
        self._left -= 1
        if self._left < 0:
            return _DOTS
        if internals.kind(e) == "partial_optimize":  # its argument is a whole problem
            return rf"\operatorname{{partial\_optimize}}({_DOTS})"
        return None if e.args else self._leaf(e)

    def leaves_out_rest(self, args: list[str]) -> bool:
        return len(args) >= 2 and args[-1] == _DOTS  # a product needs both of its sides

    def combined(self, e: Any, args: list[str]) -> str:
        kind, known, first = internals.kind(e), notation(e), args[0]
        if kind == "add":
            return summed(args).removesuffix(" - 0")
        if kind == "pick":
            return f"{self._selection(e)}({first})"
        if kind == "index":
            return f"{{{_bracketed(first, e.args[0], products=True)}}}{_subscript(e)}"
        if getattr(e, "axis", None) is not None:
            return self._function(e, args)
        if kind == "quad_over_lin" and args[1] == "1":
            return rf"\|{first}\|_{'F' if e.args[0].ndim > 1 else '2'}^2"
        if kind == "pnorm":
            return rf"\|{first}\|_{{{number(float(e.p))}}}"
        if known.latex is None:
            return self._function(e, args)
        if known.role == "product":
            template = r"# \cdot #" if _scales(e) else known.latex
            left = _bracketed(first, e.args[0])
            right = _bracketed(args[1], e.args[1], products=kind == "divide")
            return filled(template, [left, right])
        if known.role == "affix":
            first = _bracketed(first, e.args[0], products=kind == "transpose")
        return filled(known.latex, [first, *args[1:]])

    def _function(self, e: Any, args: list[str]) -> str:
        """An atom by its name, with its settings as a subscript."""
        marks = []
        for name in ("p", "M", "k"):
            setting = getattr(e, name, None)
            if isinstance(setting, cp.Expression):
                marks.append(self.write(setting))
            elif isinstance(setting, Real):
                marks.append(number(float(setting)))
        if getattr(e, "axis", None) is not None:
            marks.append(rf"\text{{axis {e.axis}}}")
        below = f"_{{{', '.join(marks)}}}" if marks else ""
        return rf"\operatorname{{{_word(e).lower()}}}{below}({', '.join(args)})"

    def _selection(self, e: Any) -> str:
        if id(e) not in self._symbols:
            self._counts["P"] += 1
            self._symbols[id(e)] = symbol = f"P_{{{self._counts['P']}}}"
            self.legend.append(
                f"${symbol}$ picks entries" + f" into an array of size ${_size(e)}$" * bool(e.ndim) + "."
            )
        return self._symbols[id(e)]

    def _leaf(self, leaf: Any) -> str:
        constant = isinstance(leaf, cp.Constant)
        if constant and leaf.ndim == 0 and leaf.is_real():
            return number(float(leaf.value))
        if id(leaf) not in self._symbols:
            letter = "C" if constant else "x" if isinstance(leaf, cp.Variable) else "a"
            name = "" if constant or re.fullmatch(r"(var|param)\d+", leaf.name()) else leaf.name()
            symbol = name if len(name) == 1 else rf"\mathit{{{name}}}"
            if not re.fullmatch("[A-Za-z][A-Za-z0-9]{0,19}", name) or symbol in ("f", *self._symbols.values()):
                self._counts[letter] += 1
                symbol = f"{letter}_{{{self._counts[letter]}}}"
                self.names += [f"{letter}{self._counts[letter]} stands for {name}"] * bool(name)
            self._symbols[id(leaf)] = symbol
            role = {"C": "data", "x": "a variable", "a": "a parameter"}[letter]
            kinds = [_SETS.get(key, key) for key, on in leaf.attributes.items() if on is not None and on is not False]
            size = _size(leaf)
            self.legend.append(", ".join([f"${symbol}$ is {role}" + f" of size ${size}$" * bool(size), *kinds]) + ".")
        return self._symbols[id(leaf)]


def _scales(e: Any) -> bool:
    """Whether an atom is a product in which one side is a number."""
    sides = [side.args[0] if internals.kind(side) == "broadcast_to" else side for side in e.args]
    return internals.kind(e) == "multiply" and any(side.size == 1 for side in sides)


def _bracketed(text: str, e: Any, products: bool = False) -> str:
    """In brackets if it is a sum or is negated, and with `products` also if it is a product."""
    while internals.kind(e) == "broadcast_to":
        e = e.args[0]
    is_sum = internals.kind(e) == "add" or text.startswith("-")
    is_product = notation(e).role == "product" or r"\cdot" in text
    return f"({text})" if is_sum or (products and is_product) else text


def _subscript(e: Any) -> str:
    """Slices as they are written in Python."""
    parts = []
    for part, size in zip(e.key, e.args[0].shape, strict=False):
        chosen = range(part.start, -1 if part.stop is None else part.stop, part.step)
        span = f"{chosen.start}:{'' if chosen.stop < 0 else chosen.stop}" + f":{chosen.step}" * (chosen.step != 1)
        span = ":" if chosen == range(size) else span
        parts.append(str(chosen[0]) if len(chosen) == 1 else span)
    return f"_{{[{', '.join(parts)}]}}"
