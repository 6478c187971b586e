"""Results as records, for --json, and as tables."""

from typing import Any

from svm_qp.base.display import Table, small
from svm_qp.formulations import Solution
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
