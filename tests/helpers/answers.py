"""CANN's own answers. tests/data/README.md gives the method."""

import json

from tests.helpers.support import ROOT

ANSWERS, MORE_ANSWERS = (
    [*map(json.loads, (ROOT / f"tests/data/{name}.jsonl").read_text().splitlines())]
    for name in ("cann_answers", "cann_answers_more")
)


def engine_of(kernels):
    if kernels == "refused":
        return "refused"
    return "AI CPU" if any(kernel.endswith("@AICPU") for kernel in kernels) else "AI Core"
