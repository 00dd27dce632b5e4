"""A checked proof, and its file."""

import hashlib
import json
import os
import sys
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from pathlib import Path
from typing import Any, NoReturn
from uuid import uuid4

from lrmodel.checker import confinement, face, lifted, program
from lrmodel.checker.completion import WITNESS_KEYS, Bounds
from lrmodel.checker.exact import ProofError, decimal, require
from lrmodel.checker.fields import Fields
from lrmodel.checker.problem import PROBLEM_KEYS, Data, Problem

FORMAT = "lrmodel-proof/1"
MOST_BYTES = 1 << 29
MOST_MARKS = 1 << 23  # opening brackets and quotes: parsing turns two bytes of them into a hundred


@dataclass(frozen=True, eq=False)
class Proof:
    """Bounds on an optimum that were checked in exact arithmetic. Print it to see what they are about.

    Attributes
    ----------
    lower, upper
        The optimum lies between them. `upper` is None without an exactly feasible point; in a
        maximisation, `lower` is.
    radius
        If the proof covers uniqueness: every solution lies this close to its candidate, so 0 means that there is
        only one. Otherwise None.
    statement
        The problem, in words.
    data
        The observed entries of a completion.
    document
        The content of the file.
    """

    lower: Fraction | None
    upper: Fraction | None
    radius: Fraction | None
    statement: str
    data: Data | None = field(repr=False)
    document: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls, document: Any) -> "Proof":
        """Check the content of a proof file. Raises `ProofError` unless it shows all that it claims."""
        require(isinstance(document, dict) and "format" in document, "this is not a proof: it has no format")
        require(document["format"] == FORMAT, f"the format must be {FORMAT}: a newer lrmodel may read this file")
        fields = Fields(document, "proof", "format kind lower upper scale constant problem witness tangent face")
        kind, scale = fields.choice("kind", ("completion", "program", "lifted")), fields.fraction("scale", signed=True)
        constant = fields.fraction("constant", signed=True)
        lower, upper = (fields.fraction(key, signed=True) if fields.has(key) else None for key in ("lower", "upper"))
        require(scale != 0 and (lower, upper) != (None, None), "the proof claims nothing")
        arguments = fields.has("tangent") + fields.has("face")
        require(arguments <= (kind == "completion"), "only a completion can have an argument for uniqueness, and one")

        def reaches(least: Fraction, most: Fraction | None) -> None:
            low, high = in_objective(least, most, scale, constant)
            require(lower is None or (low is not None and lower <= low), "the witness does not show the lower bound")
            require(upper is None or (high is not None and upper >= high), "the witness does not show the upper bound")

        radius = data = None
        if kind == "completion":
            problem = Problem.read(fields.part("problem", PROBLEM_KEYS))
            bounds = Bounds.of(problem, fields.part("witness", WITNESS_KEYS))
            reaches(bounds.lower / problem.copies, bounds.upper / problem.copies)
            bounds.confirm()
            statement, data, radius = problem.statement, problem.data, _radius(fields, bounds)
        elif kind == "program":
            stated = program.ExactProgram.read(fields.part("problem", program.PROGRAM_KEYS))
            reaches(stated.lower(fields.part("witness", program.WITNESS_KEYS)), None)
            statement = stated.statement
        else:
            parts = fields.part("problem", lifted.LIFTED_KEYS), fields.part("witness", lifted.WITNESS_KEYS)
            level, statement = lifted.lower(*parts)
            reaches(level, None)
        statement += f", times {decimal(scale)}" * (scale != 1) + f", plus {decimal(constant)}" * (constant != 0)
        return cls(lower, upper, radius, statement, data, document)

    @property
    def gap(self) -> Fraction | None:
        """upper − lower, if both are known."""
        return None if self.lower is None or self.upper is None else self.upper - self.lower

    def digest(self) -> str:
        """The SHA-256 of a completion's observed entries, or of any other problem's coefficients."""
        if self.data is not None:
            return self.data.digest()
        text = json.dumps(self.document["problem"], separators=(",", ":"), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the problem and the witness to one JSON file, whole or not at all."""
        text = json.dumps(self.document, separators=(",", ":"))
        require(len(text) < MOST_BYTES, f"the proof would be larger than the limit of {MOST_BYTES >> 20} MiB")
        target = Path(path).resolve()
        draft = target.with_name(f".{uuid4().hex}.part")
        try:
            draft.write_text(text + "\n", "ascii")
            draft.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            draft.unlink(missing_ok=True)

    def __str__(self) -> str:
        lines = [f"Proved in exact arithmetic, for {self.statement}:"]
        if self.gap == 0:
            assert self.lower is not None
            exact = str(self.lower)
            lines.append(f"the optimum is exactly {exact}" + f", about {decimal(self.lower)}" * (len(exact) > 12))
        else:
            for bound, sign, rounding in ((self.lower, "≥", ROUND_FLOOR), (self.upper, "≤", ROUND_CEILING)):
                lines += [] if bound is None else [f"optimum {sign} {decimal(bound, rounding, 15)}"]
        if self.radius == 0:
            lines.append("there is exactly one solution")
        elif self.radius is not None:
            lines.append(f"every solution lies within {decimal(self.radius, ROUND_CEILING, 3)} of the file's candidate")
        about = "the problem's coefficients"
        if self.data is not None:
            (m, n), count = self.data.shape, len(self.data.rows)
            about = f"{m:,} × {n:,} with {count:,} observed entries"
        text = "\n  ".join([*lines, f"data: {about}, SHA-256 {self.digest()}"])
        try:
            text.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
        except UnicodeError:  # as on a Windows console
            return text.replace("≥", ">=").replace("≤", "<=").replace("×", "x")
        return text


def verify(path: str | os.PathLike[str]) -> Proof:
    """Check a proof file, trusting nothing in it. Raises `ProofError` if it is damaged, false or too large."""
    too_large = f"the file is larger than the limit of {MOST_BYTES >> 20} MiB"
    require(Path(path).stat().st_size <= MOST_BYTES, too_large)
    with Path(path).open("rb") as file:
        content = file.read(MOST_BYTES + 1)  # a pipe has no size
    require(len(content) <= MOST_BYTES, too_large)
    require(sum(map(content.count, b'[{"')) <= MOST_MARKS, "the file has too many lists, objects and strings")
    try:
        text = content.decode()  # json itself would accept UTF-16 too
        document = json.loads(text, parse_float=_no_float, parse_constant=_no_float, object_pairs_hook=_object)
    except (ValueError, RecursionError) as error:
        raise ProofError(f"this is not a proof: {error}") from None
    return Proof.of(document)


def in_objective(
    lower: Fraction, upper: Fraction | None, scale: Fraction, constant: Fraction
) -> tuple[Fraction | None, Fraction | None]:
    """Bounds on a minimum, as bounds on constant + scale·minimum."""
    low, high = constant + scale * lower, None if upper is None else constant + scale * upper
    return (low, high) if scale > 0 else (high, low)


def _radius(fields: Fields, bounds: Bounds) -> Fraction | None:
    if fields.has("tangent"):
        witness = fields.part("tangent", confinement.TANGENT_KEYS)
        shown = confinement.radius(bounds.problem, witness)
    elif fields.has("face"):
        witness = fields.part("face", face.FACE_KEYS)
        shown = face.radius(bounds, witness)
    else:
        return None
    require(witness.fraction("radius") >= shown, "the witness does not show the radius")
    return witness.fraction("radius")


def _no_float(text: str) -> NoReturn:
    raise ValueError(f"{text:.30} is not an integer")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a repeated key, by which two readers could see two different claims."""
    require(len(dict(pairs)) == len(pairs), "a key is repeated")
    return dict(pairs)
