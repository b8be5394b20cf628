"""The time that each stage of a run takes."""

import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager

Timings = dict[str, dict[str, float]]


def cpu_seconds() -> float:
    """Of this process, and of the child programs that have ended."""
    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, whose))


@contextmanager
def timed(timings: Timings, stage: str) -> Iterator[None]:
    """Add to a stage's wall and CPU time, if it finishes. Stages within it are left out."""

    def unrecorded() -> dict[str, float]:
        now = {"wall_s": time.perf_counter(), "cpu_s": cpu_seconds()}
        return {key: now[key] - sum(own[key] for own in timings.values()) for key in now}

    before = unrecorded()
    yield
    after, earlier = unrecorded(), timings.get(stage, {})
    timings[stage] = {
        key: round(earlier.get(key, 0) + max(after[key] - before[key], 0), 3) for key in after
    }
