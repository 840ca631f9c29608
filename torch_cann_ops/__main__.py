"""python -m torch_cann_ops {audit,check,info,build}"""

from __future__ import annotations

import argparse
import functools
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path


class _Once(argparse.Action):
    """For a flag that may not be repeated. The last value counts."""

    def __call__(
        self, _parser: object, options: argparse.Namespace, value: object, flag: str | None = None
    ) -> None:
        if (earlier := getattr(options, self.dest)) not in (None, value):
            print(
                f"warning: {flag} takes one value, so {earlier} is dropped for {value}",
                file=sys.stderr,
            )
        setattr(options, self.dest, value)


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"must be above 0, but got {text!r}")
        return kind(text)

    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m torch_cann_ops")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="show what is loaded, and why the NPU is unavailable if it is")

    add = commands.add_parser(
        "check", help="compare every route and dtype with a reference"
    ).add_argument
    add("--device", action="append", help="such as npu:0; by default all; may be repeated")
    add(
        "--limits",
        nargs="*",
        metavar="WORD",
        help="instead, try the audit's limits on an NPU: all, or those with one of the words",
    )

    add = commands.add_parser(
        "audit", help="run a script, and list what a chip would refuse, run slowly or wait for"
    ).add_argument
    once = functools.partial(add, action=_Once)
    once("--soc", help="such as A2 or Ascend310P3; by default this machine's chip, or an A2")
    once("--s", dest="soc", help=argparse.SUPPRESS)  # it was short for --soc
    add("--pretend-npu", action="store_true", help='run code that asks for "npu" on this CPU')
    add("--dry-run", action="store_true", help="on a pretend NPU, compute nothing large")
    once("--ranks", type=_positive(int), metavar="N", help="play one rank of N in a dry run")
    once("--rank", type=int, help="which one; by default 0")
    once("--steps", type=_positive(int), metavar="N", help="end after N optimizer steps")
    once("--memory", type=_positive(float), metavar="GIB", help="a pretend NPU's capacity")
    add("--all", action="store_true", help="print everything, with nothing folded or cut")
    for form in ("JSON", "SARIF", "HTML"):
        once(f"--{form.lower()}", type=Path, metavar="FILE", help=f"also write it as {form}")
    once("--baseline", type=Path, metavar="FILE", help="an earlier --json; only what is new fails")
    add("--fail-on", action="append", metavar="WHAT", help="host, ai-cpu, caution or not-judged")
    add("--ignore", action="append", metavar="WHAT", help="an op or a file:line glob; may repeat")
    add("-m", dest="module", nargs=argparse.REMAINDER, help="a module to run, and its arguments")
    add("program", nargs=argparse.REMAINDER, metavar="script ...", help="and its arguments")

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

    if options.command == "audit":
        from torch_cann_ops._cli import audit

        return audit.run(parser, options)

    from torch_cann_ops._cli import check, info, limits

    if options.command == "info":
        print(info.report())
        return 0
    present = check.devices()
    if absent := [device for device in options.device or [] if device not in present]:
        parser.error(f"--device must be one of {', '.join(present)}, but got {absent[0]!r}")
    if options.limits is not None:
        npus = [device for device in options.device or present if device.startswith("npu")]
        if not npus:
            parser.error(f"--limits needs an NPU: {info.why_no_npu() or '--device names none'}")
        try:
            return 0 if limits.run(npus[0], options.limits) else 1
        except ValueError as error:
            parser.error(str(error))
    return 0 if check.run(options.device) else 1


if __name__ == "__main__":
    sys.exit(main())
