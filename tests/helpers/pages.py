"""The code in the README and the docs."""

import os
import re

from tests.helpers.support import COMPILER, ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A block may be followed by its output.
BLOCK = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.S)
NEEDS_NPU = "import torch_npu"


def blocks(page, npu):
    return [block for block in BLOCK.findall(page.read_text()) if (NEEDS_NPU in block[0]) == npu]


def check_blocks(found, folder):
    """A page's blocks share their names, as for a reader who types them in turn."""
    marker = "-- end of block --\n"
    code = "".join(f"{source}print({marker!r}, end='')\n" for source, _ in found)
    (folder / "demo.py").write_text(code)
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    done = run_python(None, "demo.py", env=env, cwd=folder, after=COMPILER)
    *outputs, _ = done.stdout.split(marker)
    for output, (_, promised) in zip(outputs, found, strict=True):
        assert not promised or output == promised
