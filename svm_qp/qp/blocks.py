"""Names for the parts of a QP."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from svm_qp.base.arrays import Array


@dataclass(frozen=True, eq=False)
class Block:
    """A run of variables or of constraints.

    `rows` numbers its entries in reports, where they are not 0, 1, 2, ... `says` words the
    checker's tests for this block, by their names in `judge.TESTS`, and `conditions` files them
    under other conditions: α ≥ 0 constrains a dual QP, but it is the SVM's dual feasibility.
    """

    name: str
    size: int
    rows: Array | None = None
    says: Mapping[str, str] = field(default_factory=dict)
    conditions: Mapping[str, str] = field(default_factory=dict)


def laid_out(blocks: Sequence[Block]) -> Iterator[tuple[Block, slice]]:
    """Each block that is not empty, with its place in the whole vector."""
    start = 0
    for block in blocks:
        if block.size:
            yield block, slice(start, start + block.size)
        start += block.size
