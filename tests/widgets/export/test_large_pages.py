"""What a page leaves out of a large program, and what the Compare pane does not wait for."""

import base64
import gzip
import json
import re

from widget_programs import chain

import memlab
from harness import workloads
from memlab.widgets.export import report
from memlab.widgets.session import pipeline_model, requests


def packed(view):
    data = re.search(r'\.open\("(.*)"\)', view.to_html())[1]
    return [request for request, _ in json.loads(gzip.decompress(base64.b64decode(data)))["known"]]


def test_a_page_draws_the_first_functions_and_the_one_on_show(monkeypatch):
    monkeypatch.setattr(report, "_MOST_FUNCTIONS", 2)
    view = memlab.Workbench("".join(f"func.func @f{i}() {{ return }}\n" for i in range(5)))
    view.function = "f4"
    assert {request[3] for request in packed(view) if request[0] == "graphs"} == {"f0", "f1", "f4"}


def test_a_function_is_charged_for_its_callees(monkeypatch):
    monkeypatch.setattr(report, "_VISITS_PER_OP", 1)
    monkeypatch.setattr(report, "_SMALL", 0)
    links = (f"func.func @f{i}() {{ call @f{i + 1}() : () -> ()\n return }}\n" for i in range(9))
    view = memlab.Workbench("".join(links) + "func.func @f9() { return }")
    view.function = "f9"
    assert {request[3] for request in packed(view) if request[0] == "graphs"} == {"f0", "f9"}


def test_a_page_of_a_very_large_program_holds_the_open_panes_of_two_stages(monkeypatch):
    monkeypatch.setattr(pipeline_model, "_LARGE", 0)
    monkeypatch.setattr(report, "_MOST_OPS", 0)
    view = memlab.Workbench(chain(3), panes=["ir", "origins"])
    known, last = packed(view), len(view.trace) - 1
    assert [request[2] for request in known if request[0] == "summary"] == [0, last]
    assert {request[1] for request in known if request[0] == "graphs"} == {"origins"}
    assert ["listing", "main", 0] in known and ["verdict", "main", last] in known
    assert ["outline", "other"] not in known


def test_only_the_comparison_has_a_short_time_limit(monkeypatch):
    program = memlab.load(chain(3))
    session = memlab.Workbench(program)._session
    monkeypatch.setattr(pipeline_model, "COMPARISON_SECONDS", 0)
    assert "did not finish within 0 s" in session.answer(["outline", "other"])["refusal"]
    assert program.apply("--cse").result.functions


def test_many_alias_checks_are_proved_only_in_a_pipeline_that_the_user_gave(monkeypatch):
    monkeypatch.setattr(requests, "_MOST_ALIAS_CHECKS", 0)
    session = memlab.Workbench(workloads.program("wide", 3))._session
    theirs = session.other.subject.trace
    request = ["verdict", "other", len(theirs) - 1]
    assert session.answer(request)["label"] == "not checked"
    assert session.answer(["verdict", "other", 3])["verdict"] == "safe"
    given = memlab.widgets.Compare(session.main.subject.trace, theirs)._session
    assert given.answer(request)["verdict"] == "safe"
