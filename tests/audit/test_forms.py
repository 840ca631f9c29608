"""A report as SARIF and as a page."""

import dataclasses
import html.parser
import json

import pytest

from tests.audit.test_baseline import LIBRARY, report_with
from tests.audit.test_report import troubled
from torch_cann_ops import Report
from torch_cann_ops._report.memory import Memory

MARKUP = '<script src="//x">{{ 1 }}</pre>\udcff'


def test_sarif_has_a_rule_for_each_result():
    sarif = json.loads(json.dumps(troubled().as_sarif()))
    (run,) = sarif["runs"]
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    levels = [result["level"] for result in run["results"]]
    assert (sarif["version"], levels) == ("2.1.0", ["error", *["warning"] * 3, "note"])
    assert rules.keys() == {result["ruleId"] for result in run["results"]}
    refusal = rules[run["results"][0]["ruleId"]]
    assert refusal["fullDescription"]["text"] == "aclnnIndex refuses this dtype"
    assert "enable() cures it" in refusal["help"]["text"]


def test_sarif_stands_at_the_users_line_below_the_working_folder():
    in_a_library = {"file": LIBRARY, "user_file": "/home/a/my net/é#.py", "user_line": 7}
    (run,) = report_with(in_a_library, complete=False).as_sarif()["runs"]
    place = run["results"][0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "my%20net/%C3%A9%23.py"
    assert (place["region"], run["invocations"][0]["executionSuccessful"]) == (
        {"startLine": 7},
        False,
    )


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text.encode().decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def with_memory(report, capacity, timeline):
    peak = max(timeline, default=[0, 0])
    lines = [{"file": MARKUP, "line": 1, "kind": "weights", "bytes": peak[0]}]
    memory = Memory(0, "npu:0", capacity, *peak, False, {"weights": peak[0]}, lines, timeline)
    return dataclasses.replace(report, memory=[memory])


@pytest.mark.parametrize("form", [Report.as_html, Report._repr_html_])
def test_a_users_text_stays_text_and_nothing_is_fetched(form):
    report = report_with({"file": MARKUP, "code": MARKUP}, remarks=[MARKUP], baseline=MARKUP)
    page = Page(form(with_memory(report, None, [])))
    assert page.text.count('<script src="//x">{{ 1 }}</pre>\\udcff') == 5
    assert not [tag for tag, named in page.tags if tag == "script" or {"src", "href"} & {*named}]
    assert (("html", {"lang": "en"}) in page.tags) == (form is Report.as_html)


@pytest.mark.parametrize(("capacity", "is_past"), [(3 << 30, True), (8 << 30, False)])
def test_the_chart_marks_the_peak_against_the_capacity(capacity, is_past):
    timeline = [[size << 30, 5 << 30] for size in (1, 2, 4, 1)]
    page = Page(with_memory(troubled(), capacity, timeline).as_html())
    (peak,) = [named for tag, named in page.tags if tag == "circle"]
    (line,) = [named["d"] for _, named in page.tags if "stroke-dasharray" in named]
    assert (float(peak["cy"]) < float(line.split()[1].partition("H")[0])) == is_past
    assert float(peak["cx"]) == 72 + (880 - 72) * 2.5 / 4
    assert ("peak 4.0 GiB" in page.text, f"capacity {capacity >> 30}.0" in page.text) == (
        True,
        True,
    )
