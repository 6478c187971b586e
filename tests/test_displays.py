"""Displays show the right things, keep labels as text, and stay small."""

import re
import tracemalloc
from html import unescape

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from sklearn.svm import SVC

import svm_qp as sq
from svm_qp.base.display import Table, cell
from svm_qp.kernels.embedding import Embedding

LABEL = "<img src=x> & $a$ \\(b\\) *c* \x1b[31m\n\n# d"
PRINTED = r"<img src=x> & $a$ \(b\) *c* \x1b[31m\n\n# d"
OUR_TAGS = {"div", "p", "strong", "table", "thead", "tbody", "tr", "th", "td", "span"}


def shown(subject):
    """What Jupyter receives: the plain text, and the one rich form."""
    bundle = DisplayFormatter().format(subject)[0]
    text = bundle.pop("text/plain")
    (rich,) = bundle.values()
    return text, rich


@pytest.fixture(scope="module")
def labelled(moons):
    """Everything that displays a name of the user's choosing."""
    X, y = moons[0], np.array([LABEL, "plain"])[moons[1]]
    problem = sq.SoftMarginPrimal(X, y)
    constrained = problem.subject_to(**{LABEL: sq.WeightConstraint(np.eye(2), lower=0)})
    own = sq.QP([[1]], [0], lb=1, variables=[sq.Block(LABEL, 1)])
    with pytest.raises(sq.NotSeparableError) as caught:
        sq.HardMarginPrimal(X, y).solve()
    # Only a few rows are listed, so there must be only a few.
    few = sq.WolfeDual([[0], [1], [2], [3]], [LABEL, LABEL, "plain", "plain"])
    return {
        "formulation": problem,
        "solution": constrained.solve(),
        "qp": own,
        "qp solution": own.solve(),
        "witness": caught.value.witness,
        "leave one out": few.solve().leave_one_out(),
    }


@pytest.mark.parametrize(
    "name", ["formulation", "solution", "qp", "qp solution", "witness", "leave one out"]
)
def test_labels_stay_text(name, labelled):
    text, rich = shown(labelled[name])
    assert PRINTED in text and "\x1b" not in text
    html, _, latex = rich.partition("\n\n")
    assert PRINTED in unescape(re.sub(r"<[^>]*>", "", html))
    assert set(re.findall(r"<(\w+)", html)) <= OUR_TAGS
    assert "$a$" not in html and r"\(" not in html  # MathJax would typeset these
    assert "\n" not in html  # Markdown would resume after a blank line
    assert "img" not in latex


def test_cells():
    values = None, -0.0, 1 / 3, np.arange(100), (), "a\tb"
    assert [*map(cell, values)] == ["-", "0", "0.3333333", "0, 1, 2, 3, 4, 5, …", "-", r"a\tb"]


def test_a_table_is_aligned_as_text_and_takes_the_themes_colours_as_html():
    table = Table("Title", [("a", 1.5), ("long", None)], ("key", "value"), ["Note."])
    assert table.text() == "Title\n  key   value\n  a     1.5\n  long  -\nNote."
    assert not re.search("color|background|<style", table.html())


def test_a_formulation_shows_its_sizes_and_mathematics(moons):
    text, markdown = shown(sq.KernelDual(*moons, kernel=sq.RBF(gamma=2)))
    assert "80 rows × 2 columns" in text and "variables: 80" in markdown
    _, latex, _ = markdown.split("$$")
    assert r"\max_{\alpha}" in latex and r"K(x, z) = \exp" in latex
    assert latex.count("{") == latex.count("}")


def test_a_qp_shows_its_numbers_only_when_small(moons):
    tiny = repr(sq.HardMarginPrimal([[1], [3], [5]], [-1, 1, 1]).qp)
    assert re.search(r"margin\[2\] +-5 +-1 +≤ -1", tiny)
    large = repr(sq.SoftMarginPrimal(*moons).qp)
    assert re.search(r"slack +variables +80", large) and "margin[0]" not in large


def test_verdicts_lead_and_failures_are_named(moons):
    dual = sq.WolfeDual(*moons)
    s = dual.solve()
    with pytest.raises(sq.NotConvergedError) as caught:
        dual.solve("smo", max_iter=1, polish=False)
    for subject, verdict in [
        (s, "Wolfe dual: verified"),
        (caught.value.solution, "Wolfe dual: NOT verified"),
        (dual.check(alpha=s.alpha, b=s.b + 1), "KKT report: not optimal"),
        (sq.compare(dual, backends=["smo", "cvxopt"]), "Comparison: the optima agree"),
        (sq.audit(SVC().fit(*moons), *moons, tol=1e-12), "Audit of SVC: NOT optimal"),
    ]:
        text, html = shown(subject)
        assert text.startswith(verdict) and f"<strong>{verdict}" in html


def test_no_display_computes_or_prints_anything_large(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50_000, 8))
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    primal, kernel_dual = sq.SoftMarginPrimal(X, y), sq.KernelDual(X, y, kernel=sq.RBF(gamma=1))
    s = primal.solve()
    wrong = primal.check(w=s.w + 1, b=s.b)
    path = sq.WolfeDual(X[:100], y[:100]).path()

    def forbidden(*_, **__):
        pytest.fail("A display asked for a matrix, a product with the kernel or a solve.")

    for name in "gram", "apply", "self_apply":
        monkeypatch.setattr(Embedding, name, forbidden)
    monkeypatch.setattr(sq.QP, "matrices", forbidden)
    monkeypatch.setattr(sq.Formulation, "solve", forbidden)
    tracemalloc.start()
    try:
        for subject in primal, primal.qp, kernel_dual, kernel_dual.qp, s, s.kkt, wrong, path:
            text, rich = shown(subject)
            assert len(text) < 2_000 and len(rich) < 5_000
        assert tracemalloc.get_traced_memory()[1] < 10 * X.nbytes
    finally:
        tracemalloc.stop()
