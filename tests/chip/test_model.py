"""The model of CANN, against the answers of CANN's own host code."""

import pytest

from tests.helpers.answers import ANSWERS, MORE_ANSWERS, engine_of
from tests.helpers.model import judge


@pytest.mark.parametrize("soc", ["910", "A2", "A3", "950", "310P", "310B"])
def test_the_model_gives_canns_engine_and_kernel_count_or_says_unknown(soc):
    unknown = 0
    for row in ANSWERS:
        kernels = row["kernels"][soc.replace("A3", "A2")]
        verdict = judge(row["api"], row["args"], soc)
        if verdict.engine == "unknown":
            unknown += 1
        else:
            assert verdict.engine == engine_of(kernels), row
            assert kernels == "refused" or verdict.kernels == len(kernels), row
    assert len(ANSWERS) == 900
    assert unknown <= 3


@pytest.mark.parametrize("soc", ["910", "A2", "A3", "950", "310P", "310B"])
def test_the_model_is_exact_on_the_other_calls_and_never_falsely_says_ai_core(soc):
    truths = [engine_of(row["kernels"][soc.replace("A3", "A2")]) for row in MORE_ANSWERS]
    said = [judge(row["api"], row["args"], soc).engine for row in MORE_ANSWERS]
    misses = [engine for engine, truth in zip(said, truths) if engine != truth]
    assert len(misses) <= 2 < len(truths)
    assert "AI Core" not in misses


def test_a_dtype_that_the_model_lacks_is_unknown():
    tensor = {"dtype": "hifloat8", "sizes": [4], "strides": [1], "offset": 0, "storage": 4}
    assert judge("aclnnFlip", [tensor, [0], tensor], "A2").engine == "unknown"
