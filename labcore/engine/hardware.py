"""What this machine is, as far as it can change a score's bits or its speed."""

import ctypes
import gc
import math
import os
import platform
from functools import cache
from pathlib import Path

_VECTOR_UNITS = ("avx512f", "avx2", "avx", "sve", "asimd")
_limit: int | None = None


def limit_cores(count: int) -> None:
    """For a process whose own threads share out the cores."""
    global _limit
    _limit = count


def cores(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use. In a container that is its quota, not the host's count."""
    if _limit:
        return _limit
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    version_2, version_1 = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]
    for names in (version_2, version_1):
        if (cgroups / names[0]).exists():
            quota, period = " ".join((cgroups / name).read_text().strip() for name in names).split()
            if quota not in ("max", "-1"):
                return min(allowed, math.ceil(int(quota) / int(period)))
    return allowed


def collect_garbage_seldom() -> None:
    """For a process of our own. By default, a third of importing torch goes on searching objects that never die."""
    gc.set_threshold(200_000)


def release_memory() -> None:
    """After a model is dropped. glibc keeps freed memory by thread, where the next model would not find it."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@cache
def cpu_flags() -> frozenset[str]:
    return frozenset((_cpu_info().get("flags") or _cpu_info().get("Features", "")).split())


def has_bf16() -> bool:
    return bool(cpu_flags() & {"avx512_bf16", "amx_bf16"})


@cache
def cpu_family() -> str:
    """Machines of one family run the same kernels, and so give the same bits."""
    info = _cpu_info()
    maker = [info[key] for key in ("vendor_id", "cpu family", "CPU implementer", "CPU part") if key in info]
    vectors = [unit for unit in _VECTOR_UNITS if unit in cpu_flags()][:1]
    return " ".join([platform.system(), platform.machine(), *(maker or [platform.processor()]), *vectors])


@cache
def _cpu_info() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    first_core = path.read_text().split("\n\n")[0] if path.exists() else ""
    fields = (line.partition(":") for line in first_core.splitlines())
    return {key.strip(): value.strip() for key, _, value in fields}
