"""Notes, warnings and errors, each one line of printable text on standard error."""

import sys
from typing import NoReturn

from svm_qp.base.display import cell


def say(message: str) -> None:
    """Print the message."""
    print(cell(" ".join(message.splitlines())), file=sys.stderr)


def fail(message: object, code: int) -> NoReturn:
    """Print the error, and exit."""
    say(f"Error: {message}")
    sys.exit(code)
