import pytest

from tests.test_docs import PAGES, blocks, check_blocks


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, True)], ids=lambda p: p.name)
def test_code_for_the_npu(page, tmp_path):
    check_blocks(blocks(page, npu=True), tmp_path)
