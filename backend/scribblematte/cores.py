"""Spreads many small jobs over the CPU's cores.

Torch's own threads split each operation, and on a tile they mostly wait for one another.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST = 8  # each holds a batch in memory, and past this they queue for the interpreter


def _keep_to_one_core() -> None:
    torch.get_num_threads()  # a thread's first call sets its count, and would undo the limit
    threadpool_limits(1, "openmp")  # unlike torch's own setting, this holds for this thread alone


@cache
def _workers(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "core", _keep_to_one_core)


def mapped(
    device: torch.device, work: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[Result]:
    """The results in order. Dropping the iterator drops the jobs that have not begun."""
    count = min(torch.get_num_threads(), MOST) if device.type == "cpu" else 1
    return _workers(count).map(work, jobs) if count > 1 else map(work, jobs)
