"""Child programs that cannot outlive this one, however it ends."""

import os
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

Outcome = tuple[int, list[str]]  # the exit status, negative for a signal, and the last lines

# A shell runs the program, and beside it waits for its input to close. Only this process holds
# the other end, so that happens even on a kill, and the shell then kills its whole group.
_WATCH = """
exec 3<&0 2>/dev/null
"$@" </dev/null 2>&1 3<&- &
program=$!
(read -r _ <&3; kill -KILL 0) >/dev/null &
watcher=$!
wait $program
status=$?
kill -KILL $watcher
wait $watcher
exit $status
"""


class Child:
    def __init__(
        self, command: Sequence[str], folder: Path, environment: Mapping[str, str]
    ) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WATCH, "pyorch", *command],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            errors="replace",
            process_group=0,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._process.__exit__(None, None, None)

    def finish(self, on_line: Callable[[str], None] | None = None) -> Outcome:
        lines: deque[str] = deque(maxlen=40)
        for line in self._process.stdout or ():
            lines.append(line.rstrip())
            if on_line:
                on_line(line)
        status = self._process.wait()
        # The shell reports a signal as 128 more than its number.
        by_signal = 128 < status < 128 + signal.NSIG
        return 128 - status if by_signal else status, [line for line in lines if line]

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
