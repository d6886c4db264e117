"""What npuscope raises. A check that fails is no exception: it is in the ledger."""

from npuscope._ledger import Ledger


class Error(Exception):
    """The base of npuscope's exceptions."""


class UsageError(Error, ValueError):
    """The request makes no sense."""


class InputError(Error):
    """A file or an array is missing, unreadable or not what was needed."""


class OutputError(Error, OSError):
    """An output file could not be written."""


class RunError(Error):
    """A run gave no outputs to rely on: a deadlock, a bad access, a race, or values other than the expected ones."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self.ledger = ledger


class IncompleteRunError(RunError):
    """A run met a limit, or something that is not modelled. The model need not be at fault."""
