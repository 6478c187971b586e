"""Results as records, for --json, and as tables."""

from decimal import Decimal
from fractions import Fraction
from typing import Any

from svm_qp.base.display import Table, small
from svm_qp.formulations import Solution
from svm_qp.proofs import Proof
from svm_qp.qp import KKTReport


def kkt_record(kkt: KKTReport) -> dict[str, Any]:
    """The checker's verdict, for --json."""
    return {"verified": kkt.ok, "tol": kkt.tol, "gap": kkt.gap, "residual": kkt.residual}


def solution_record(solution: Solution) -> dict[str, Any]:
    """One solution."""
    return {
        "status": solution.status,
        **kkt_record(solution.kkt),
        "objective": solution.objective,
        "b": solution.b,
        "margin_width": solution.margin_width,
        "support": len(solution.support),
        "free_support": len(solution.free_support),
        "bounded_support": len(solution.bounded_support),
        "backend": solution.stats.backend,
        "iterations": solution.stats.iterations,
        "solve_time": solution.stats.solve_time,
        "check_time": solution.stats.check_time,
        "w": solution.w,
    }


def proof_record(proof: Proof) -> dict[str, Any]:
    """One proof. An exact number is the text "p/q", since JSON's numbers would round it."""
    names = ("objective", "b", "w") if proof.weights is None else ("weights", "point")
    exact = {name: _ratios(getattr(proof, name)) for name in names}
    bounds = {"lower": proof.lower, "upper": proof.upper}
    return {**bounds, "exact": proof.exact, **exact, "note": proof.note or None}


def proofs_table(proofs: dict[str, Proof]) -> str:
    """The proof of each pair of classes."""
    rows = [
        (name, repr(proof.lower), repr(proof.upper), "yes" if proof.exact else "no")
        for name, proof in proofs.items()
    ]
    notes = list(dict.fromkeys(proof.note for proof in proofs.values() if proof.note))
    title = "Proof: each pair's optimal value lies between these bounds."
    return Table(title, rows, ("pair", "lower", "upper", "exact"), notes).text()


def pairs_report(model: Any, records: dict[str, dict[str, Any]]) -> tuple[dict[str, Any], str]:
    """The record and the table of a classifier, from the record of each pair of its classes."""
    pairs = [{"pair": name, **record} for name, record in records.items()]
    summed = "objective", "iterations", "solve_time", "check_time"
    record = {
        "status": "optimal" if all(p["status"] == "optimal" for p in pairs) else "stationary",
        **kkt_record(model.kkt_),
        **{name: sum(pair[name] for pair in pairs) for name in summed},
        "b": [pair["b"] for pair in pairs],
        "support": len(model.support_),
        "backend": ", ".join(sorted({pair["backend"] for pair in pairs})),
        "pairs": pairs,
    }
    rows = [
        (
            *(p["pair"], p["objective"], p["b"], small(p["gap"]), small(p["residual"])),
            *(f"{p['free_support']}+{p['bounded_support']}", p["backend"]),
        )
        for p in pairs
    ]
    title = f"{len(model.classes_)} classes, one against one: {model.kkt_.verdict}"
    header = "pair", "objective", "b", "gap", "residual", "free+bounded", "backend"
    notes = [f"{record['support']:,} support vectors; {record['solve_time']:.3g} s to solve."]
    if record["status"] == "stationary":
        notes.append("The kernel may be indefinite, so these KKT points need not be the optima.")
    return record, Table(title, rows, header, notes).text()


def _ratios(value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, Fraction):  # `str` refuses integers of over 4,300 digits
        return f"{Decimal(value.numerator)}/{Decimal(value.denominator)}"
    return list(map(_ratios, value))
