"""Stopwatches, for a call and for a whole process."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import psutil

Row = tuple[str, str]  # what was measured, and the figure


def seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def typical(call: Callable[[], Any], prepare: Callable[[int], Any] = lambda _: None) -> float:
    """The median of five calls, or of fewer once they have taken 2 s. `prepare` is not timed."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        prepare(len(times))
        times.append(seconds(call))
    return statistics.median(times)


def shown(duration: float | Iterable[float]) -> str:
    value = duration if isinstance(duration, float) else statistics.median(duration)
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.1f} s"


def process(command: list[Any], **options: Any) -> tuple[float, float]:
    """Seconds, and peak resident gigabytes, sampled every 10 ms."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.01)
    if child.returncode:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, peak / 1e9
