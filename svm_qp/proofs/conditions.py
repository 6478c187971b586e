"""The exact tests on which every exact claim rests. They know nothing of how v was found."""

from flint import fmpq

from svm_qp.base.arrays import Array
from svm_qp.proofs.program import Program


def value_if_kkt(program: Program, v: Array) -> fmpq | None:
    """f(x) if v meets the KKT conditions exactly, and otherwise `None`."""
    box = program.box
    if box.is_empty or (box.clip(v) != v).any():
        return None
    can_fall = ~box.has_lower | (v != box.lower)
    can_rise = ~box.has_upper | (v != box.upper)
    g, denominator = program.scaled_gradient(v)
    if (can_rise & (g < 0)).any() or (can_fall & (g > 0)).any():
        return None
    return program.objective(v * denominator, g, program.c * denominator) / denominator**2


def is_ray(program: Program, d: Array) -> bool:
    """Whether no constraint stops the direction d, along which Hd = 0 and qᵀd < 0."""
    n, box = program.n, program.box
    stopped = (box.has_upper[:n] & (d > 0)) | (box.has_lower[:n] & (d < 0))
    change = program.C @ d
    broken = (change > 0) | (~box.has_lower[n:] & (change < 0))
    flat = (program.H @ d == 0).all()
    return bool(flat and not stopped.any() and not broken.any() and program.c[:n] @ d < 0)


def is_contradiction(program: Program, y: Array) -> bool:
    """Whether yᵀCx ≤ yᵀr, which follows from the rows, fails for every x within the bounds."""
    n, box = program.n, program.box
    slopes = program.C.T @ y
    rising, falling = slopes > 0, slopes < 0
    endless = (rising & ~box.has_lower[:n]) | (falling & ~box.has_upper[:n])
    if endless.any() or (box.has_lower[n:] & (y < 0)).any():
        return False
    least = (slopes * box.lower[:n])[rising].sum() + (slopes * box.upper[:n])[falling].sum()
    return bool(least > (y * program.c[n:]).sum())
