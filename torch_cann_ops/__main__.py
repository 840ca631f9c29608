"""python -m torch_cann_ops {info,check}"""

from __future__ import annotations

import argparse
import sys

from torch_cann_ops._cli import check as _check
from torch_cann_ops._cli import info as _info


def main() -> int:
    """Runs the command line and returns its exit status."""
    parser = argparse.ArgumentParser(prog="python -m torch_cann_ops")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="show what is loaded, and why the NPU is unavailable if it is")
    check = commands.add_parser("check", help="compare every route and dtype with a reference")
    present = _check.devices()
    check.add_argument(
        "--device", action="append", choices=present, help="by default all; may be repeated"
    )
    arguments = parser.parse_args()
    if arguments.command == "info":
        print(_info.report())
        return 0
    print(f"NPU: {_info.npu_status()}")
    return 0 if _check.run(arguments.device or present) else 1


if __name__ == "__main__":
    sys.exit(main())
