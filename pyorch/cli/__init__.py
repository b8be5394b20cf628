"""The command line. Each command is one call to a public Python function."""

import atexit
import errno
import gc
import os
import signal
import sys

from cyclopts import CycloptsError

from pyorch.cli.commands import app
from pyorch.errors import ComputationError, InputError


def main(arguments: list[str] | None = None) -> None:
    # A scheduler's polite kill then stops Stan and tidies up, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The libraries' million objects are never garbage, and searching them costs a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # NumPy's idle threads would spin. All parallel work goes through Workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        status = app(arguments, exit_on_error=False)
    except CycloptsError:  # already explained
        status = 2
    except (InputError, ComputationError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            print("Free some space. The same command then takes up from here.", file=sys.stderr)
        status = 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print(
            "Stopped. No finished run was changed. The same command takes up from here.",
            file=sys.stderr,
        )
        status = 130
    sys.exit(status or 0)
