"""The walk and the table of atoms by which an expression is printed, as plain text or in LaTeX."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from lrmodel.language.internals import kind
from lrmodel.linalg.limits import spend


class Notation(NamedTuple):
    """How an atom is written, with # for each argument in turn. None means by its name, like a function.

    Attributes
    ----------
    role
        "product" and "affix" bind tightly, so their arguments may need brackets.
    """

    text: str | None
    latex: str | None
    role: str = "function"


_NOTATIONS = {
    "multiply": Notation("# * #", r"# \circ #", "product"),
    "matmul": Notation("# @ #", r"# \, #", "product"),
    "divide": Notation("# / #", "# / #", "product"),
    "negate": Notation("-#", "-#", "affix"),
    "transpose": Notation("#.T", r"{#}^\top", "affix"),
    "pick": Notation("#[…]", None, "affix"),
    "broadcast_to": Notation("#", "#"),
    "wrap": Notation("#", None),
    "normNuc": Notation(None, r"\|#\|_*"),
    "sigma_max": Notation(None, r"\|#\|_2"),
    "norm1": Notation(None, r"\|#\|_1"),
    "abs": Notation(None, "|#|"),
    "trace": Notation(None, r"\operatorname{tr}(#)"),
    "diag": Notation(None, r"\operatorname{diag}(#)"),
    "spectral": Notation(None, r"\varphi(\sigma(#))"),
    "Equality": Notation("# == #", "# = #"),
    "Inequality": Notation("# <= #", r"# \le #"),
    "Zero": Notation("# == 0", None),
    "NonNeg": Notation("# >= 0", None),
    "NonPos": Notation("# <= 0", None),
    "PSD": Notation("# >> 0", r"# \succeq 0"),
    "Minimize": Notation("minimize #", None),
    "Maximize": Notation("maximize #", None),
}


def notation(node: Any) -> Notation:
    """The table's entry for an atom, a constraint or an objective."""
    return _NOTATIONS.get(kind(node), Notation(None, None))


def filled(template: str, args: list[str]) -> str:
    """A template with its arguments in place. They may themselves contain #."""
    first, *pieces = template.split("#")
    return first + "".join(arg + piece for arg, piece in zip(args, pieces, strict=False))


def summed(terms: list[str]) -> str:
    """A sum, in which a negated term is subtracted."""
    return " + ".join(terms).replace("+ -", "- ")


class Printer(ABC):
    """Writes an expression from left to right. It does not recurse, since one built in a loop can be thousands deep."""

    @abstractmethod
    def whole(self, node: Any) -> str | None:
        """The text of a node that is not to be entered, such as a leaf; None for any other."""

    @abstractmethod
    def combined(self, node: Any, args: list[str]) -> str:
        """The text of a node, given that of its arguments."""

    def leaves_out_rest(self, args: list[str]) -> bool:
        """Whether a node's further arguments are left out after these."""
        return False

    def write(self, root: Any) -> str:
        """The text of a whole expression."""
        if (text := self.whole(root)) is not None:
            return text
        entered: list[tuple[Any, list[str]]] = [(root, [])]
        while True:
            node, args = entered[-1]
            if len(args) < len(node.args) and not self.leaves_out_rest(args):
                following = node.args[len(args)]
                if (text := self.whole(following)) is None:
                    spend()
                    entered.append((following, []))
                else:
                    args.append(text)
                continue
            text = self.combined(*entered.pop())
            if not entered:
                return text
            entered[-1][1].append(text)
