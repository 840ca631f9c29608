import pytest

from tests.test_docs import PAGES, blocks, check_blocks


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, True)], ids=lambda p: p.name)
def test_code_for_the_npu(page, tmp_path):
    without_graph_engine = "from tests.npu.test_torchair import mock_binary\nmock_binary()\n"
    check_blocks([(without_graph_engine, ""), *blocks(page, npu=True)], tmp_path)
