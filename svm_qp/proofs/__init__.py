"""Proofs about an optimum, from the raw data, in rational and ball arithmetic.

In reading order:

    statement.py    a problem, as the user's own floats
    svm.py, qp.py   each turns its statement into the one `Program`
    program.py      that problem, on the arithmetic of `numbers.py`, `matrix.py` and `kernels.py`
    prover.py       what to prove about it, by one of the next two
    conditions.py   an exact optimum: the KKT conditions, which suffice given `convexity.py`
    bracket.py      bounds, by weak duality
    search.py       finds what `conditions.py` tests, so a fault in it cannot make a proof false
    basis.py        solves equations for the search, and in balls for the bracket
    work.py         stops a proof that would take too long

Most of them load python-flint, so import them on use; the names here do not.
"""

from svm_qp.proofs.proof import Digits, Proof
from svm_qp.proofs.statement import SVM, InnerProducts, Limit, Loss, Quadratic

__all__ = ["SVM", "Digits", "InnerProducts", "Limit", "Loss", "Proof", "Quadratic"]
