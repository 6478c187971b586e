"""The blocks of the SVMs' QPs, each with the textbook's words for its conditions."""

from svm_qp.base.arrays import Array
from svm_qp.qp import Block
from svm_qp.qp.report import DUAL, PRIMAL, STATIONARITY

MARGIN = "yᵢf(xᵢ) ≥ 1 − ξᵢ"
TIGHT = "αᵢ [yᵢf(xᵢ) − 1 + ξᵢ] = 0"
NO_SLACK_BELOW_CAP = "(Cᵢ − αᵢ) ξᵢ = 0"
BALANCE = "Σ αᵢyᵢ = 0"

# A dual has its primal's conditions under other names, and is reported under the primal's.
IN_A_DUAL = {
    "lower": DUAL,
    "upper": DUAL,
    "equals": STATIONARITY,
    "stationary": PRIMAL,
    "box_sign": PRIMAL,
}


def multipliers(name: str, size: int, margin: str = MARGIN, symbol: str = "αᵢ") -> Block:
    """A dual's variables, one for each constraint `margin` of the primal."""
    says = {
        "lower": f"{symbol} ≥ 0",
        "upper": f"{symbol} ≤ Cᵢ",
        "stationary": margin,
        "box_sign": margin.removesuffix(" − ξᵢ"),
        "tight_lower": TIGHT if margin == MARGIN else f"{symbol} = 0 unless {margin} is tight",
        "tight_upper": f"(Cᵢ − {symbol}) ξᵢ = 0",
    }
    return Block(name, size, says=says, conditions=IN_A_DUAL)


def margins(name: str, size: int, rows: Array | None, margin: str = MARGIN) -> Block:
    """A primal's constraints."""
    tight = TIGHT if margin == MARGIN else f"αᵢ = 0 unless {margin} is tight"
    return Block(name, size, rows, {"holds": margin, "sign": "αᵢ ≥ 0", "tight": tight})


def hyperplane(width: int) -> tuple[Block, Block]:
    """A primal's w and b."""
    return (
        Block("w", width, says={"stationary": "w = Σ αᵢyᵢφ(xᵢ)"}),
        Block("b", 1, says={"stationary": BALANCE}),
    )


def slacks(name: str, size: int, rows: Array | None) -> Block:
    """A primal's ξ."""
    says = {
        "lower": "ξᵢ ≥ 0",
        "stationary": "βᵢ = Cᵢ − αᵢ",
        "box_sign": "αᵢ ≤ Cᵢ",
        "tight_lower": NO_SLACK_BELOW_CAP,
    }
    return Block(name, size, rows, says)


def total(name: str = "balance", statement: str = BALANCE) -> Block:
    """One equality of a dual."""
    return Block(name, 1, says={"equals": statement}, conditions=IN_A_DUAL)
