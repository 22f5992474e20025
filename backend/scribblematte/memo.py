"""Keeps the latest result of each stage."""

from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Memo:
    def __init__(self) -> None:
        self._results: dict[str, tuple[object, Any]] = {}

    def has(self, name: str, key: object) -> bool:
        return name in self._results and self._results[name][0] == key

    def get(self, name: str, key: object, compute: Callable[[], Result]) -> Result:
        """Computes only if `key`, which stands for the stage's inputs, has changed."""
        if not self.has(name, key):
            self._results.pop(name, None)  # a large result goes before the next is made
            self._results[name] = key, compute()
        return self._results[name][1]
