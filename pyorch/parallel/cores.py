"""The cores that this process may really use."""

import math
import os
from contextlib import suppress
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """The least of its affinity, its SLURM allocation and the CPU quotas of its containers."""
    affinity = getattr(os, "sched_getaffinity", None)
    limits: list[float] = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_CPUS_PER_TASK"]))
    groups = root / "sys/fs/cgroup"
    files = [[groups / "cpu" / f"cpu.cfs_{name}_us" for name in ("quota", "period")]]
    with suppress(OSError):
        own = Path((root / "proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        files += [[groups / folder / "cpu.max"] for folder in (own, *own.parents)]
    for paths in files:
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            quota, period = map(int, " ".join(path.read_text() for path in paths).split())
            limits += [quota / period] * (quota > 0)
    return max(math.ceil(min(limits)), 1)
