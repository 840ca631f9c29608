"""--baseline and --fail-on"""

import dataclasses
import json

import pytest
import torch

from tests.audit.test_command import command, script
from tests.helpers.support import ROOT
from torch_cann_ops import Finding, Report
from torch_cann_ops._cli.outputs import read_baseline
from torch_cann_ops._report.baseline import against
from torch_cann_ops._report.failures import failures_of, words_in

FOUND = Finding(
    "aten::index", "", 10, "refused", True, 1, 8, torch.complex64, (4,), "", "", function="f"
)
LIBRARY = "/env/lib/python3.10/site-packages/lib/model.py"


def report_with(*changes, folder="/home/a", **fields):
    found = [
        dataclasses.replace(FOUND, **{"file": f"{folder}/net/model.py", "code": "z[i]", **each})
        for each in changes
    ]
    return Report("Ascend910B1", **{"findings": found, "folder": folder, "judged": 1, **fields})


@pytest.mark.parametrize(
    ("old", "new", "is_known"),
    [
        ({}, {"line": 99}, True),
        ({}, {"shape": (8,), "function": "renamed"}, True),
        ({}, {"code": "z[ids]"}, True),
        ({}, {"code": "y[j]", "function": "g"}, False),
        ({}, {"file": "/ci/b/other/model.py"}, False),
        ({}, {"op": "aten::gather"}, False),
        ({"cause": "complex64"}, {"cause": "rank"}, False),
        ({"verdict": "AI CPU"}, {}, False),
        ({"file": LIBRARY}, {"file": "/x/dist-packages/lib/model.py", "code": "new"}, True),
        ({"file": LIBRARY}, {"file": "/x/site-packages/lib/models/moved.py"}, True),
        ({"file": LIBRARY}, {"file": "/x/site-packages/another/model.py"}, False),
    ],
)
def test_an_entry_in_another_checkout(old, new, is_known):
    report = against(report_with(new, folder="/ci/b"), report_with(old), "old.json")
    assert (report.findings[0].in_baseline, len(report.gone)) == (is_known, not is_known)
    assert [*failures_of(report, [], [])] == ["1 new refusal"] * (not is_known)
    assert ("(new)" in str(report), "Gone since" in str(report)) == (not is_known,) * 2
    assert Report.from_dict(json.loads(json.dumps(report.as_dict()))) == report


def test_an_old_entry_excuses_one_line_and_the_likeliest():
    report = report_with({"line": 5, "code": "y[j]"}, {"line": 50}, {"line": 90})
    marked = against(report, report_with({}), "old.json").findings
    assert [f.line for f in marked if f.in_baseline] == [50]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_from_windows(encoding, tmp_path):
    old = report_with({"file": "C:\\Users\\Zoë\\net\\model.py"}, folder="C:\\Users\\Zoë")
    text = json.dumps(old.as_dict(), indent=1, ensure_ascii=False)
    (path := tmp_path / "old.json").write_text(text, encoding, newline="\r\n")
    assert against(report_with({}), read_baseline(path), "old.json").findings[0].in_baseline


@pytest.mark.parametrize("name", ["format_2.json", "format_3.json"])
def test_a_baseline_of_an_earlier_release(name):
    old = read_baseline(ROOT / "tests/data" / name)
    moved = {"file": "/ci/b/model.py", "line": 70, "code": "x"}
    found = [dataclasses.replace(f, **moved) for f in old.findings]
    report = against(Report(old.soc, findings=found, folder="/ci/b"), old, name)
    assert ({f.in_baseline for f in report.findings}, report.gone) == ({True}, [])


LINELESS = json.dumps(report_with({"line": None}).as_dict())


@pytest.mark.parametrize(
    "text", [None, "", "[]", '{"runs": []}', '{"findings": 3}', "\xff", LINELESS], ids=range(7)
)
def test_what_is_no_baseline(text, tmp_path):
    if text is not None:
        (tmp_path / "old.json").write_text(text, "latin-1")
    with pytest.raises(ValueError, match=r"baseline must be a report that --json wrote.*old\.json"):
        read_baseline(tmp_path / "old.json")


@pytest.mark.parametrize(
    ("report", "word"),
    [
        (report_with({"verdict": "host"}), "host"),
        (report_with({"verdict": "AI CPU"}), "AI CPU"),
        (report_with(cautions=[dataclasses.replace(FOUND, verdict="differs")]), "cautions"),
        (report_with(not_judged_by_op={"aten::stft": 1}), "not_judged"),
        (report_with(judged=0), "not-judged"),
        (report_with(complete=False), "not-judged"),
    ],
)
def test_each_word_of_fail_on_adds_its_own_kind(report, word):
    others = {*words_in("host,ai-cpu,caution,not-judged")} - {*words_in(word)}
    assert [len([*failures_of(report, words, [])]) for words in (words_in(word), others)] == [1, 0]


def test_a_word_that_fail_on_lacks():
    with pytest.raises(ValueError, match=r"fail-on must be some of refused, host.*'host,slow'"):
        words_in("host,slow")


@pytest.mark.slow
def test_the_command(tmp_path):
    (other := tmp_path / "other").mkdir()
    assert command(tmp_path, script(tmp_path, "refused(); slow()"))[0].returncode == 1
    flags = "--baseline", tmp_path / "out.json", "--sarif=out.sarif", "--html=out.html"
    done, report = command(other, *flags, script(other, "refused(); x.real.long().cumsum(0)"))
    assert (done.returncode, [f["op"] for f in report["gone"]]) == (0, ["aten::flip"])
    results = json.loads((other / "out.sarif").read_text())["runs"][0]["results"]
    assert [result["baselineState"] for result in results] == ["unchanged", "new"]
    assert "def refused(*_): x[[0]]" in (other / "out.html").read_text()
    done, _ = command(other, *flags, "--fail-on=ai-cpu", "train.py")
    assert (done.returncode, "This fails for 1 new AI CPU finding." in done.stdout) == (1, True)
    done, kept = command(other, "--baseline=out.json", script(other, "import no_such_module"))
    assert (done.returncode, kept["complete"], len(kept["findings"])) == (1, True, 2)
