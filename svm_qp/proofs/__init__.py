"""Proofs about an optimum, from the raw data, in rational and ball arithmetic.

A problem comes in as the plain data of `statement.py`. `svm.py` and `qp.py` turn it into the one
`Program`, and `prover.py` proves what it can about that. Those modules load python-flint, so
import them on use; the names here do not.
"""

from svm_qp.proofs.proof import Digits, Proof
from svm_qp.proofs.statement import SVM, InnerProducts, Limit, Loss, Quadratic

__all__ = ["SVM", "Digits", "InnerProducts", "Limit", "Loss", "Proof", "Quadratic"]
