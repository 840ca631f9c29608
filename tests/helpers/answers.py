"""CANN's own answers. tests/data/README.md gives the method."""

import json

from tests.helpers.support import ROOT

ANSWERS = [*map(json.loads, (ROOT / "tests/data/cann_answers.jsonl").read_text().splitlines())]


def engine_of(kernels):
    if kernels == "refused":
        return "refused"
    return "AI CPU" if any(kernel.endswith("@AICPU") for kernel in kernels) else "AI Core"
