"""Here, because it takes all three libraries to tell which symbols are called."""

from tests.helpers.support import symbols
from torch_cann_ops._native import libraries, load


def test_the_libraries_export_only_what_another_of_them_calls():
    npu = load.CORE_PATH.with_name(libraries.npu(load.CORE_PATH).file_name)
    paths = [load.CORE_PATH, load.SHORTCUT.__file__, npu]

    def ours(which):
        return {name for p in paths for name in symbols("-D", which, p) if "cann_ops::" in name}

    assert ours("--defined-only") == ours("--undefined-only") != set()
