"""Questions that take more than one solve: compare, audit, the path, leave-one-out."""
