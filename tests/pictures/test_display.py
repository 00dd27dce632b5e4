"""What notebooks show."""

import html
import re
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import lrmodel as lr

B = [[4, 2], [2, None]]
M = np.random.default_rng(0).random((5, 4))
LABEL = "<b>$5 & *up*</b>"

READY = {
    "exact": (lambda: lr.completion(B), [r"X_{ij} = B_{ij}", r"\|Y\|_2 \le 1"]),
    "penalised": (lambda: lr.completion(B, penalty=2e-9), [r"\|Y\|_2 \le \lambda", r"\lambda = 2 \cdot 10^{-9}"]),
    "auto": (lambda: lr.completion(M, penalty="auto", center="columns"), ["held-out", "column means"]),
    "weighted": (lambda: lr.completion(M, penalty=1, weights=M), ["w_{ij} |X", "|^2 / w_{ij}"]),
    "ball": (lambda: lr.completion(1j * M, max_residual=1), [r"\le \delta^2", r"\operatorname{Re}"]),
    "SVT": (lambda: lr.completion(B, surrogate=lr.SVT(3)), [r"\max(\sigma_k(Y) - \tau, 0)^2", r"\tau = 3"]),
    "log-det": (lambda: lr.completion(B, surrogate=lr.LogDet()), [r"\log\det", "No dual"]),
    "rank": (lambda: lr.completion(B, rank=1), [r"X \le 1", "No dual"]),
    "ridge": (lambda: lr.completion(B, rank=1, ridge=0.5), [r"0.5 \, \|X\|_F^2", r"\sigma_k(\Lambda)^2"]),
    "Frobenius": (lambda: lr.approximation(M, 2), [r"\sum_{k = 3} \sigma_k(B)^{2}"]),
    "spectral": (lambda: lr.approximation(M, 2, norm="spectral"), [r"\sigma_{1}(B - X)", r"\sigma_{3}(B)"]),
    "Ky Fan": (lambda: lr.approximation(M, 1, norm=("kyfan", 2)), [r"\sum_{k = 2}^{3} \sigma_k(B)"]),
    "Schatten": (lambda: lr.approximation(M, 1, norm=("schatten", 3)), [r"\Big)^{1/3}"]),
    "max": (lambda: lr.approximation(M, 1, norm="max"), [r"\max_{\Omega}"]),
    "series": (lambda: lr.identify(M.ravel(), lag=2), [r"S(\hat p) \le 2", r"3 \times 18"]),
    "levels": (lambda: lr.categorical_completion(M > 0.5), [r"\log P", r"\|Y\|_2 \le \lambda"]),
    "curve": (lambda: lr.algebraic_fit(M[:, :2], sphere=True), ["sphere", "The only bound is 0"]),
}


def _is_balanced(text):
    return text.count("$") % 2 == 0 and text.count("{") == text.count("}")


@pytest.mark.parametrize(("build", "parts"), READY.values(), ids=READY)
def test_a_ready_model_shows_its_mathematics_without_solving(build, parts, monkeypatch):
    monkeypatch.delattr(lr.Model, "solve")
    model = build()
    text = model._repr_markdown_()
    assert [part for part in ["**Primal**", *parts] if part not in text] == []
    assert _is_balanced(text) and not {"problem", "variable"} & set(vars(model))


def test_showing_a_huge_model_loads_neither_cvxpy_nor_matplotlib():
    code = (
        "import sys, lrmodel as lr; lr.completion(([0], [0], [1.0]), shape=(10**6, 10**6))._repr_markdown_();"
        "assert not {'cvxpy', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("sense", "sign", "inner"), [(cp.Minimize, "+", r"\inf"), (cp.Maximize, "-", r"\sup")])
def test_a_written_model_shows_its_lagrangian(sense, sign, inner):
    X, cap = cp.Variable(M.shape, name="X"), cp.Parameter(name="cap")
    fit = cp.sum_squares(X - M)
    problem = cp.Problem(sense(fit if sign == "+" else -fit), [X[0, 1:] <= cap, lr.rank(X) <= 2])
    text = lr.Model(problem)._repr_markdown_()
    assert r"\|X - C_{1}\|_F^2" in text and r"\operatorname{rank}(X) \le 2" in text and inner in text
    assert rf"{sign} \langle \nu_{{1}}, {{X}}_{{[0, 1:4]}} - \mathit{{cap}} \rangle" in text
    assert r"\nu_{1} \ge 0" in text and _is_balanced(text)


def test_brackets_keep_the_meaning():
    x, y = cp.Variable(name="x"), cp.Variable(name="y")
    text = lr.Model(cp.Problem(cp.Minimize(2 * (x + y) - (x - y)), [x <= y + 1]))._repr_markdown_()
    assert r"2 \cdot (x + y) - (x - y)" in text and "x - (y + 1)" in text


def test_a_product_in_a_denominator_is_bracketed():
    x, a = cp.Variable(name="x"), cp.Parameter(name="a", pos=True)
    assert r"x / (2 \cdot a)" in lr.Model(cp.Problem(cp.Minimize(x / (2 * a))))._repr_markdown_()


def test_a_large_written_model_is_cut_short():
    x = cp.Variable(300)
    problem = cp.Problem(cp.Minimize(sum(cp.abs(x[k]) for k in range(300))), [x[k] >= k for k in range(300)])
    text = lr.Model(problem)._repr_markdown_()
    assert "and 288 more" in text and r"\cdots" in text and len(text) < 4000


def test_a_variables_name_stays_text():
    text = lr.Model(cp.Problem(cp.Minimize(cp.norm1(cp.Variable(2, name=LABEL)))))._repr_markdown_()
    assert "<b>" not in text and "$5" not in text and "*up*" not in text
    assert f"x1 stands for {LABEL}" in html.unescape(text)


def test_a_result_shows_what_is_proved_and_escapes_labels():
    text = (
        lr.completion(pd.DataFrame([[4, 2, np.nan], [2, 1, np.nan]], columns=["a", "b", LABEL])).solve()._repr_html_()
    )
    assert ">optimal<" in text and "evidence: float" in text and "not established" in text
    assert LABEL not in text and html.escape(LABEL) in text


def test_a_result_without_a_point_shows_no_number():
    X = cp.Variable((2, 2))
    text = lr.solve(cp.Problem(cp.Minimize(cp.normNuc(X)), [X >= 1, X <= 0]))._repr_html_()
    assert ">infeasible<" in text and not re.search(r"\b(nan|inf|None)\b", text)


def test_verdicts_and_cross_checks():
    model = lr.completion(B)
    assert ">suboptimal<" in model.check([[4, 2], [2, 2]])._repr_html_()
    assert ">violation<" in model.check(np.ones((2, 2)))._repr_html_()
    text = model.cross_check(["factored", "accelerated"])._repr_html_()
    assert ">agree<" in text and text.count("<tr>") == 3
