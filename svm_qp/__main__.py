"""`python -m svm_qp` is the `svm-qp` command."""

from svm_qp.cli import main

if __name__ == "__main__":
    main()
