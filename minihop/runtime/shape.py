"""The settings that every kind of engine takes."""

import os

from minihop.protocol.limits import MOST_WORKERS

# With the interpreter and its libraries, this keeps a worker near 400 MB.
DEFAULT_MEMORY = 320 << 20
_LEAST_MEMORY = 4096


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def deal_workers(workers: int, trackers: int, memory: int) -> list[int]:
    """Check the settings, and return how many workers each tasktracker gets."""
    if not 1 <= trackers <= workers <= MOST_WORKERS:
        raise ValueError(
            f"an engine has 1 to {MOST_WORKERS} workers, and at least one for each tasktracker; "
            f"not {workers} for {trackers}"
        )
    if memory < _LEAST_MEMORY:
        raise ValueError(f"memory is in bytes, and {memory} is too few")
    return [len(range(number, workers, trackers)) for number in range(trackers)]
