"""Checking a partial answer that is given in the user's own rows and units."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from svm_qp.base.arrays import ROUNDING, Array
from svm_qp.qp import Checker, KKTReport
from svm_qp.qp.completion import completed_svm, weights_of
from svm_qp.qp.judge import rounding_of_input

if TYPE_CHECKING:
    from svm_qp.formulations.formulation import Formulation


@np.errstate(all="ignore")  # a wild point fails; it does not warn
def check_partial(
    formulation: "Formulation",
    alpha: Array | None,
    w: Array | None,
    b: float | None,
    slack: Array | None,
    tol: float,
) -> KKTReport:
    """The report on these numbers. `alpha` is in the QP's order, and `slack` in that of X."""
    space, view = formulation._space, formulation._view
    checker, vectors = Checker(view.qp, tol), view.vectors
    derived = w is None
    if alpha is not None and derived:
        w = weights_of(view, alpha)

    y, max_shift = np.zeros(len(view.A)), np.full(len(view.A), np.inf)
    if b is not None:  # on far-off rows, b holds fewer digits of the margins than w does
        y[0], max_shift[0] = b + space.offset(w), ROUNDING * space.offset_size(w)
        if derived and w is not None:
            max_shift[0] += ROUNDING * space.offset_size(vectors.weights_size(np.asarray(alpha)))
    point = completed_svm(checker, alpha, w, y, max_shift)
    alpha, y, w = view.read(point)

    if slack is not None:  # a row's ξ belongs to the side on which it falls short
        assert w is not None
        rows = np.arange(len(alpha)) if vectors.rows is None else vectors.rows
        surplus = view.surplus(y, vectors.margins(w))
        least = np.full(len(vectors.points), np.inf)
        np.minimum.at(least, rows, surplus)
        slack = np.pad(slack, (0, len(least) - len(slack)))[rows] * (surplus == least[rows])
        point = view.write(alpha, y, w, slack)
    report = checker(point)
    if b is None or not max_shift[0]:
        return report
    rounding = rounding_of_input("b", "f(x) = wᵀx + b", max_shift[0] / view.margin(y), tol)
    return replace(report, findings=(*report.findings, rounding))
