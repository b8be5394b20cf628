"""Watch other processes."""

import time
from contextlib import suppress
from pathlib import Path


def eventually(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (found := condition()) and time.monotonic() < end:
        time.sleep(0.02)
    return found


def programs_under(folder):
    """The command lines of those that work inside `folder`/runs."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder / "runs"):
                found.append((process / "cmdline").read_text().replace("\0", " "))
    return found


def no_programs_under(folder):
    return eventually(lambda: not programs_under(folder), 10)


def same_tables(one, other):
    assert one.tables == other.tables
    for name in one.tables:
        assert one.table_path(name).read_text() == other.table_path(name).read_text(), name
    return one.checks == other.checks
