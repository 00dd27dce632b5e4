"""Altered proofs are refused, or still true."""

import copy
import json
from contextlib import nullcontext, suppress
from fractions import Fraction
from functools import cache, reduce
from operator import getitem

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lrmodel as lr
from lrmodel.checker import proof as proof_file
from lrmodel.checker.exact import Vector, root
from lrmodel.checker.semidefinite import ExactSemidefinite
from lrmodel.core.rationals import floats

_ = np.nan
DATA = np.array([[4.1, 2, 1], [2, _, 0.7], [-1, 0.3, _]])
COMPLETIONS = ["exact", "float", "weighted", "ball", "SVT", "complex", "face"]
NAMES = [*COMPLETIONS, "rank", "semidefinite", "nuclear", "coupled", "lifted"]


@cache
def valid(name):
    weights, X, S = [[1, 2, np.inf], [3, 1, 1], [1, 0.5, 1]], cp.Variable((3, 3)), cp.Variable((3, 3), PSD=True)
    M = np.nan_to_num(DATA)

    def written(objective, *constraints):
        return lr.solve(cp.Problem(cp.Minimize(objective), constraints)).prove()

    def lifted():
        result = lr.structured([3, 4, 2, 1, 5, 6, 7, 1, 2], lambda p: lr.hankel(p, 4), 3).solve()
        return result.prove()

    return {
        "exact": lambda: lr.completion([[4, 2], [2, _]]).solve().uniqueness().prove(),
        "float": lambda: lr.completion(DATA, penalty=2).solve().uniqueness().prove(),
        "weighted": lambda: lr.completion(DATA, penalty=0.5, weights=weights, center="columns").solve().prove(),
        "ball": lambda: lr.completion(DATA, max_residual=0.5, weights=weights).solve().prove(),
        "SVT": lambda: lr.completion(DATA, surrogate=lr.SVT(2)).solve().prove(),
        "complex": lambda: lr.completion([[4, 2j], [2.5, _]], penalty=1, center="mean").solve().prove(),
        "face": lambda: lr.completion(DATA, max_residual=0.1).solve().uniqueness().prove(),
        "rank": lambda: written(cp.sum_squares(X - M), X >= 0, lr.rank(X) <= 1),
        "semidefinite": lambda: written(cp.sum_squares(S - M), cp.diag(S) == 1, lr.rank(S) <= 1),
        "nuclear": lambda: written(cp.normNuc(X) + 0.5 * cp.norm1(X - M), X + X.T >> np.eye(3)),
        "coupled": lambda: written(cp.sum_squares((np.eye(3) + 0.1 * M) @ X - M), lr.rank(X) <= 1),
        "lifted": lifted,
    }[name]().document


def places(node, path=()):
    """Every field, and the first and last entries of every list."""
    yield path
    if isinstance(node, list | dict):
        long = isinstance(node, list) and len(node) > 4
        for key in node if isinstance(node, dict) else (0, len(node) - 1) if long else range(len(node)):
            yield from places(node[key], (*path, key))


def altered(document, path, value):
    document = copy.deepcopy(document)
    reduce(getitem, path[:-1], document)[path[-1]] = value
    return document


def changes(value):
    yield from (None, [], "0", 1.5)
    if isinstance(value, int):
        yield from (value + 1, value - 1, -value, 2 * value, 0, True)
    elif isinstance(value, str):
        yield from ("exact", "penalised", "noise ball", "SVT", "complex", "real", "zero", "rank", "1/2", "1")
        with suppress(ValueError):
            yield from (
                str(Fraction(value) * k) for k in (-1, 2, Fraction(1, 2), Fraction(1001, 1000), Fraction(999, 1000))
            )
    elif isinstance(value, list):
        yield from (value[1:], value[::-1], value + value[:1], [0] * len(value))


def stated_model(problem):
    """The problem that a file states, read without the checker."""
    data, dtype = problem["data"], complex if problem["data"]["field"] == "complex" else float
    rows, cols, parameter = data["rows"], np.array(data["cols"]), float(Fraction(problem["parameter"]))
    values = floats(data["values"]).view(dtype)
    if problem["offset"]:
        values = values - np.broadcast_to(floats(problem["offset"]).view(dtype), data["shape"][1])[cols]
    weights = floats(problem["weights"]) if problem["weights"] else np.ones(len(rows))
    weights[problem["fixed"]] = np.inf
    option = {"penalised": "penalty", "noise ball": "max_residual", "SVT": "surrogate"}.get(problem["model"])
    options = {option: lr.SVT(parameter) if option == "surrogate" else parameter} if option else {}
    return lr.completion((rows, cols, values), shape=data["shape"], weights=weights, **options)


def stated_value(problem):
    """The value of a feasible point of the program that a file states, read without the checker."""
    x, terms, constraints = cp.Variable(len(problem["linear"]["integers"])), [], []
    for term in problem["terms"]:
        b, kind, parameter = floats(term["offset"]), term["kind"], Fraction(term["parameter"])
        A = np.zeros((len(b), x.size))
        np.add.at(A, (term["rows"], term["cols"]), floats(term["values"]))
        Z = cp.reshape(A @ x + b, term["shape"], order="C")
        if kind == "squares":
            terms.append(floats(term["weights"]) @ cp.square(A @ x + b))
        elif kind.endswith("norm"):
            terms.append(float(parameter) * (cp.normNuc(Z) if kind == "nuclear norm" else cp.norm1(Z)))
        constraints += [Z == 0] if kind == "zero" else [Z >= 0] if kind == "nonnegative" else []
        constraints += [Z >> 0] if "semidefinite" in kind else []
        constraints += [lr.rank(Z) <= int(parameter)] if "rank" in kind else []
    value = lr.solve(cp.Problem(cp.Minimize(floats(problem["linear"]) @ x + sum(terms)), constraints), restarts=0).value
    return value ** float(Fraction(problem["power"]))


@cache
def truth(kind, problem):
    problem = json.loads(problem)
    if kind == "completion":
        result = stated_model(problem).solve(tol=1e-9)
        return result.bound, result.value
    if kind == "program":
        return -np.inf, stated_value(problem)
    count, m, n = problem["shape"]
    slices, W = floats(problem["slices"]).reshape(count, m, n), floats(problem["cost"]).reshape(count, count)
    p = np.array([3, 4, 2, 1, 5, 6, 7, 1, 2.0])
    z = lr.structured(p, lambda p: lr.hankel(p, 4), 3).solve().details.kernel[0]
    G = (z @ slices).T  # with this kernel, the least change solves G·(1, v) = 0
    system = np.block([[W[1:, 1:] + W[1:, 1:].T, G[:, 1:].T], [G[:, 1:], np.zeros((n, n))]])
    a = np.append(1, np.linalg.solve(system, np.append(-W[0, 1:] - W[1:, 0], -G[:, 0]))[: count - 1])
    return -np.inf, a @ W @ a


def assert_refused_or_true(document):
    """Returns whether it was refused."""
    try:
        proof = lr.Proof.of(document)
    except lr.ProofError:
        return True
    scale, constant = Fraction(document["scale"]), Fraction(document["constant"])
    low, high = sorted(constant + scale * x for x in truth(document["kind"], json.dumps(document["problem"])))
    assert proof.lower is None or proof.lower <= high + 1e-7 * abs(high)
    assert proof.upper is None or proof.upper >= low - 1e-7 * abs(low)
    assert str(proof)
    return False


@pytest.mark.filterwarnings("ignore::lrmodel.StoppedWarning")
@pytest.mark.parametrize("name", NAMES)
def test_every_field(name):
    document = valid(name)
    assert not assert_refused_or_true(document)
    refused = [
        assert_refused_or_true(altered(document, path, value))
        for path in list(places(document))[1:]
        for value in changes(reduce(getitem, path, document))
    ]
    assert sum(refused) > 0.7 * len(refused)


@pytest.mark.parametrize("name", NAMES)
def test_a_claim_just_past_the_optimum_is_refused(name):
    document = valid(name)
    low, high = (Fraction(document["scale"]) * x for x in truth(document["kind"], json.dumps(document["problem"])))
    for key, claim in (("lower", high * (1 + 1e-7)), ("upper", low * (1 - 1e-7) if low > 0 else 1e9)):
        with pytest.raises(lr.ProofError, match=f"does not show the {key} bound"):
            lr.Proof.of(document | {key: str(Fraction(claim))})


@pytest.mark.parametrize("name", ["float", "weighted", "ball", "complex"])
def test_a_dual_point_past_its_limit_is_refused_though_its_value_is_as_claimed(name):
    document = valid(name) | {"lower": "-1", "tangent": None}
    unit = Fraction(document["witness"]["dual"]["unit"]) * Fraction(1_000_001, 1_000_000)
    for factor in (None, document["witness"]["factor"]):
        with pytest.raises(lr.ProofError, match="spectral norm"):
            lr.Proof.of(
                altered(altered(document, ("witness", "dual", "unit"), str(unit)), ("witness", "factor"), factor)
            )


@pytest.mark.parametrize(("name", "section"), [("exact", "tangent"), ("float", "tangent"), ("face", "face")])
def test_false_uniqueness_is_refused(name, section):
    document = valid(name)
    for key, factor in (("eta", Fraction(9, 10)), ("injectivity", 2), ("radius", Fraction(1, 2))):
        if value := Fraction(document[section][key]):
            with pytest.raises(lr.ProofError):
                lr.Proof.of(altered(document, (section, key), str(value * factor)))


def test_a_witness_for_one_solution_does_not_cover_a_segment():
    document = lr.completion([[1, _], [_, 1]]).solve().prove().document
    witness = {key: document["witness"][key] for key in ("point", "dual")}
    tangent = {"radius": "0", "eta": "0", "lift": "2", "injectivity": "1/1000000000"} | witness
    with pytest.raises(lr.ProofError, match="determine every tangent direction"):
        lr.Proof.of(document | {"tangent": tangent | {"eta_factor": None, "injectivity_factor": None}})


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.fractions().map(str),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["unit", "integers"]), inner),
    max_leaves=5,
)


@pytest.mark.filterwarnings("ignore::lrmodel.StoppedWarning")
@settings(max_examples=200)
@given(st.sampled_from(NAMES), st.integers(0, 10**6), JSON)
def test_any_value_in_any_field(name, pick, value):
    paths = list(places(valid(name)))[1:]
    assert_refused_or_true(altered(valid(name), paths[pick % len(paths)], value))


@pytest.mark.filterwarnings("ignore::lrmodel.StoppedWarning")
@settings(max_examples=200)
@given(
    st.sampled_from(NAMES),
    st.integers(0, 10**6),
    st.integers(0, 3),
    st.binary(max_size=2) | st.sampled_from([b"9", b"-", b"e9"]),
)
def test_any_damage_to_the_bytes(tmp_path_factory, name, place, cut, inserted):
    content, path = json.dumps(valid(name)).encode(), tmp_path_factory.getbasetemp() / "damaged.json"
    place %= len(content)
    path.write_bytes(content[:place] + inserted + content[place + cut :])
    with suppress(lr.ProofError):
        assert not assert_refused_or_true(lr.verify(path).document)


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b"\xff\xfe\x00", b"[" * 100_000, b"9" * 100_000, b'{"format": NaN}', b'{"format": 1, "format": 2}'],
    ids=range(7),
)
def test_not_a_proof(content, tmp_path):
    (tmp_path / "proof.json").write_bytes(content)
    with pytest.raises(lr.ProofError):
        lr.verify(tmp_path / "proof.json")


def test_absurd_sizes(tmp_path):
    path, document, index = tmp_path / "proof.json", valid("exact"), list(range(3000))
    with path.open("wb") as file:
        file.truncate(proof_file.MOST_BYTES + 1)
    with pytest.raises(lr.ProofError, match="larger than the limit"):
        lr.verify(path)
    ones = {"unit": "1", "integers": [1] * 3000}
    diagonal = {"shape": [3000, 3000], "rows": index, "cols": index, "field": "real", "values": ones}
    for changed, cause in [
        (altered(document, ("problem", "data", "shape"), [10**18, 2]), "must lie between"),
        (document | {"lower": "1e999999999"}, "must be a fraction"),
        (altered(document, ("witness", "dual", "integers", 0), 1 << 10_000), "at most 8192 bits"),
        (altered(altered(document, ("problem", "data"), diagonal), ("witness", "dual"), ones), "must be given"),
    ]:
        with pytest.raises(lr.ProofError, match=cause):
            lr.Proof.of(changed)


def test_a_short_file_cannot_ask_for_much_work(tmp_path):
    def tiny(k, count=1):
        return {"unit": f"1/{10**3999 + k}", "integers": [1] * count}

    program, m = valid("rank"), 5000
    one = {"kind": "squares", "shape": [1, 1], "rows": [], "cols": [], "values": tiny(0, 0), "weights": tiny(0)}
    terms = [program["problem"]["terms"][0] | one | {"offset": tiny(k)} for k in range(200)]
    program = altered(program, ("problem", "terms"), terms)
    program["witness"]["terms"] = [dict.fromkeys(program["witness"]["terms"][0])] * len(terms)
    data = {"shape": [m, 1], "rows": list(range(m)), "cols": [0] * m, "field": "real", "values": tiny(1, m)}
    completion = altered(valid("exact"), ("problem", "data"), data)
    completion["witness"] |= {"point": {"left": tiny(3, m), "scales": tiny(7), "right": tiny(9)}, "dual": tiny(0, m)}
    for document in (program, completion):
        with pytest.raises(lr.ProofError, match="too many long numbers"):
            lr.Proof.of(document)
    (tmp_path / "proof.json").write_bytes(b"[" + b"[]," * proof_file.MOST_MARKS + b"0]")
    with pytest.raises(lr.ProofError, match="too many lists"):
        lr.verify(tmp_path / "proof.json")


def test_only_utf8_is_read(tmp_path):
    (tmp_path / "proof.json").write_text(json.dumps(valid("exact")), "utf-16")
    with pytest.raises(lr.ProofError, match="not a proof"):
        lr.verify(tmp_path / "proof.json")


def test_an_empty_face_does_not_cover_a_segment():
    document = lr.completion([[1, _], [_, 1]]).solve().prove().document
    face = {"radius": "0", "right": {"unit": "1", "integers": []}, "eta": "999/1000", "injectivity": "1"}
    with pytest.raises(lr.ProofError, match="eta bounds the dual point"):
        lr.Proof.of(document | {"face": face | {"eta_factor": None, "injectivity_factor": None}})


@given(st.fractions(min_value=0))
def test_roots_round_up(x):
    assert root(x * x) == x
    assert x <= root(x) ** 2 <= x * (1 + Fraction(1, 2**120))


@given(st.lists(st.integers(-3, 3), min_size=6, max_size=6), st.integers(-1, 1))
def test_the_direct_test_of_semidefiniteness(entries, shift):
    F = np.reshape(entries, (3, 2))
    S = Vector(Fraction(1), ((10**9 * F @ F.T) + shift * np.eye(3, dtype=int)).ravel().tolist()).matrix(3, 3)
    with pytest.raises(lr.ProofError) if shift < 0 else nullcontext():
        ExactSemidefinite(3, None).confirm(S, "it is")
