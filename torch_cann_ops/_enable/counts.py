"""How many calls we have taken."""

from __future__ import annotations

import collections

from torch_cann_ops._native.load import internal

_calls_taken = internal("calls_taken")


def calls_taken(*, reset: bool = False) -> collections.Counter[str]:
    """For each of torch's ops, how many calls in this process ran our code instead of torch's.

    Args:
        reset: Start again from zero afterwards.
    """
    return +collections.Counter(_calls_taken(bool(reset)))
