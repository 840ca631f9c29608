"""--steps: ends a long job after a few steps of its optimizer, and shows them meanwhile."""

from __future__ import annotations

import os
import sys
import time
import weakref
from collections.abc import Callable
from typing import Any

from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from torch_cann_ops._audit import cautions, lines, memory
from torch_cann_ops._audit.clock import StepCounter
from torch_cann_ops._pretend.patches import wrap


def end_after(most: int, is_shown: bool) -> None:
    """The job ends once each optimizer that steps is there, or one is past it."""
    counter, start = StepCounter(), time.monotonic()
    idle: weakref.WeakValueDictionary[int, Optimizer] = weakref.WeakValueDictionary()

    def build(init: Callable[..., None], optimizer: Any, *arguments: Any, **named: Any) -> None:
        init(optimizer, *arguments, **named)
        idle[id(optimizer)] = optimizer

    def count(optimizer: Any, *_arguments: Any) -> None:
        idle.pop(id(optimizer), None)
        earlier = max(counter.all(), default=0)
        if earlier < (done := counter.add(optimizer)) <= most and is_shown:
            seconds = time.monotonic() - start
            print(f"torch_cann_ops: step {done} of {most}, after {seconds:.0f} s", file=sys.stderr)
        if done > most + 1:  # the script catches everything
            sys.stdout.flush()
            os._exit(0)
        if min(counter.all()) >= most or done > most:
            # One that wraps another, as ZeRO's does, is in its first step now.
            if any(vars(each).get("optim") is not optimizer for each in [*idle.values()]):
                memory.tell(cautions.CUT_SHORT, lines.present_number(-1))
            raise SystemExit(0)

    wrap(Optimizer, "__init__", build)
    register_optimizer_step_post_hook(count)
