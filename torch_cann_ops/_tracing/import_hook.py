"""Imports one module right after another."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Follower:
    def __init__(self, leader: str, follower: str) -> None:
        self._leader = leader
        self._follower = follower
        self._searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._leader or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_then_follow(module: ModuleType) -> None:
            execute(module)
            importlib.import_module(self._follower)

        spec.loader.exec_module = execute_then_follow
        return spec  # type: ignore[no-any-return]


def import_after(leader: str, follower: str) -> None:
    """Imports `follower` once `leader` has been imported, which may be now."""
    if leader in sys.modules:
        importlib.import_module(follower)
    else:
        sys.meta_path.insert(0, _Follower(leader, follower))
