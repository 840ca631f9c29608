"""A report as SARIF 2.1.0, which code hosts show beside the lines of a change."""

from __future__ import annotations

import collections
import hashlib
import os
import sys
import urllib.parse
from pathlib import Path
from typing import Any

from torch_cann_ops._chip.routes import CAUTION, REFUSED
from torch_cann_ops._cli.text import printable
from torch_cann_ops._report import outline, words
from torch_cann_ops._report.baseline import portable
from torch_cann_ops._report.contents import Contents
from torch_cann_ops._report.finding import SYNC, Finding, printed_name

_LEVELS = {REFUSED: "error", CAUTION: "note", SYNC: "note"}
_FOR_A_SYNC = "where it recurs, keep the value on the device, or read it less often"


def _text(text: str) -> dict[str, str]:
    """Braces are for a message's arguments."""
    return {"text": printable(text).replace("{", "{{").replace("}", "}}")}


def _advice(f: Finding) -> str:
    cure = "torch_cann_ops.enable() cures it" * f.fixed_by_enable
    return "; ".join(filter(None, [cure, f.rewrite])) or _FOR_A_SYNC * (f.verdict == SYNC)


def _rule_id(f: Finding) -> str:
    # One op may have several cautions of one cause.
    kind = hashlib.sha256(f.kind.encode()).hexdigest()[:6] if f.kind and f.cause != "memory" else ""
    return "/".join(filter(None, [f.verdict, printed_name(f.op), f.cause, kind])).replace(" ", "-")


def _rule(f: Finding) -> dict[str, Any]:
    return {
        "id": _rule_id(f),
        "shortDescription": _text(f"{printed_name(f.op)}: {f.verdict}"),
        "fullDescription": _text(f.reason),
        "help": _text(_advice(f) or f.reason),
        "defaultConfiguration": {"level": _LEVELS.get(f.verdict, "warning")},
    }


def _location(file: str, line: int, folder: str) -> dict[str, Any]:
    path = os.path.relpath(file, folder) if os.path.isabs(file) and folder else file
    uri = urllib.parse.quote(os.fsencode(path.replace(os.sep, "/")))
    region = {"region": {"startLine": line}} if line > 0 else {}
    return {
        "physicalLocation": {"artifactLocation": {"uri": uri, "uriBaseId": "SRCROOT"}, **region}
    }


def _result(f: Finding, report: Contents, seen: collections.Counter[str]) -> dict[str, Any]:
    """It stands at the user's line, since a host shows no file of a library."""
    calls = ", ".join(filter(None, [words.count(f.calls, "call"), words.rate(f)]))
    message = f"{printed_name(f.op)} at {words.where(f, report)}, {calls}: {f.reason}."
    place = repr((_rule_id(f), portable(f.file, report.folder).parts, f.code))
    seen[place] += 1
    result: dict[str, Any] = {
        "ruleId": _rule_id(f),
        "level": _LEVELS.get(f.verdict, "warning"),
        "message": _text(message + f" Advice: {_advice(f)}." * bool(_advice(f))),
        "locations": [_location(f.user_file, f.user_line, report.folder)],
        "partialFingerprints": {
            "lineText/v1": f"{hashlib.sha256(ascii(place).encode()).hexdigest()[:16]}:{seen[place]}"
        },
    }
    if (f.file, f.line) != (f.user_file, f.user_line):
        result["relatedLocations"] = [_location(f.file, f.line, report.folder)]
    if report.baseline:
        result["baselineState"] = "unchanged" if f.in_baseline else "new"
    return result


def sarif_of(report: Contents) -> dict[str, Any]:
    """Refusals are errors, cautions and syncs are notes, and the rest are warnings."""
    found = [*report.findings, *report.cautions, *report.syncs]
    rules = {_rule_id(f): _rule(f) for f in reversed(found)}
    version = sys.modules["torch_cann_ops"].__version__
    told = [*outline.opening_of(report), *outline.footer_of(report, everything=True)]
    seen: collections.Counter[str] = collections.Counter()
    run: dict[str, Any] = {
        "tool": {
            "driver": {"name": "torch_cann_ops", "version": version, "rules": [*rules.values()]}
        },
        "invocations": [
            {
                "executionSuccessful": report.complete,
                "toolExecutionNotifications": [
                    {"level": "note", "message": _text(t)} for t in told
                ],
            }
        ],
        "results": [_result(f, report, seen) for f in found],
    }
    if os.path.isabs(report.folder):
        root = Path(report.folder).as_uri().removesuffix("/") + "/"
        run["originalUriBaseIds"] = {"SRCROOT": {"uri": root}}
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}
