"""The `npuscope` command."""

import signal
import sys

from npuscope import _native


def main() -> int:
    # Python's own handler would only run after the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["npuscope", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
