"""python -m torch_cann_ops {info,check,build}"""

from __future__ import annotations

import argparse
import os
import sys


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m torch_cann_ops")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="show what is loaded, and why the NPU is unavailable if it is")

    add = commands.add_parser(
        "check", help="compare every route and dtype with a reference"
    ).add_argument
    add("--device", action="append", help="such as npu:0; by default all; may be repeated")

    add = commands.add_parser("build", help="compile ahead of time; needs no NPU").add_argument
    add("--cache", action="store_true", help="write to the cache, and not into the package")
    add("--npu-optional", action="store_true", help="succeed even if the NPU library fails")
    return parser


def main() -> int:
    """Runs the command line and returns its exit status."""
    parser = _parser()
    options = parser.parse_args()
    if options.command == "build":
        # Compiling needs no CANN, but torch would import torch_npu, which does.
        os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
        from torch_cann_ops._cli import build

        return build.run(options.cache, options.npu_optional)

    from torch_cann_ops._cli import check, info

    if options.command == "info":
        print(info.report())
        return 0
    present = check.devices()
    if absent := [device for device in options.device or [] if device not in present]:
        parser.error(f"--device must be one of {', '.join(present)}, but got {absent[0]!r}")
    print(f"NPU: {info.npu_status()}")
    return 0 if check.run(options.device or present) else 1


if __name__ == "__main__":
    sys.exit(main())
