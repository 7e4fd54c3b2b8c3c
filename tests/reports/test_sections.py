"""The sections that families and algorithms add to a report."""

import base64
import dataclasses
import re
import shutil
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder
from helpers import SINGLE
from matplotlib.figure import Figure

import evergym
from evergym import Section
from evergym.algorithms.poet.report import choose_filmed_courses, describe_numbers
from evergym.registry import plugins
from evergym.runs.config import algorithm_type

ROOT = Path(__file__).parents[2]
SAVED = ROOT / "tests" / "saved" / "format-1"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return evergym.train("es", SINGLE, folder, steps=1, max_episode_steps=5, report=False)


@pytest.fixture
def report_with(run, tmp_path, monkeypatch):
    """Return a function that writes the run's report with these hooks, and returns the page."""

    def write(algorithm=lambda run: [], family=lambda run: []):
        hooks = types.SimpleNamespace(algorithm=algorithm, family=family, __spec__=None)
        monkeypatch.setitem(sys.modules, "report_hooks", hooks)
        monkeypatch.setattr(algorithm_type("es"), "report", "report_hooks:algorithm")
        declared, package = plugins.families()[SINGLE]
        with_hook = dataclasses.replace(declared, report="report_hooks:family")
        monkeypatch.setitem(plugins.families(), SINGLE, (with_hook, package))
        return page_of(run, tmp_path)

    return write


def page_of(run, folder):
    return evergym.report(run, out=folder / "page.html").read_text("utf-8")


def headings(page):
    return re.findall("<h2>(.*?)</h2>", page)


def problems(page):
    return re.findall('<p class="problem">(.*?)</p>', page)


def test_sections_show_their_parts_in_order(report_with):
    figure = Figure()
    figure.subplots().set_gid("my-axes")
    table = [{"wind": np.float32(0.25), "steps": 12000}, {"wind": 1 / 3, "home": True}]
    page = report_with(
        algorithm=lambda run: [
            Section("Appendix", f"Seed {run.config.seed}.", after_curves=True),
            Section("Nothing to show", tiles={"restarts": 1234}),
            Section("Search", "One.\n\nTwo.", table=table, note="Small print."),
        ],
        family=lambda run: [Section("Paths", figures=[figure])],
    )
    assert headings(page) == ["The agent", "Search", "Paths", "Learning curves", "Appendix"]
    assert "<b>1,234</b>restarts" in page
    assert "<p>Seed 0.</p>" in page
    assert (
        '<h2>Search</h2><p>One.</p><p>Two.</p><div class="scroll"><table>'
        "<tr><th>wind</th><th>steps</th><th>home</th></tr>"
        "<tr><td>0.25</td><td>12,000</td><td></td></tr>"
        "<tr><td>0.3333</td><td></td><td>True</td></tr>"
        '</table></div><p class="quiet">Small print.</p>'
    ) in re.sub(r">\s+<", "><", page)
    [svg] = re.findall(r'base64,([^"]*)" alt="figure 1"', page)
    assert b'id="my-axes"' in base64.b64decode(svg)


def test_a_sections_films_replace_the_default_one(report_with):
    page = report_with(family=lambda run: [Section("Both", films=["default", "absent"])])
    assert headings(page) == ["Both", "Learning curves"]
    assert page.count("<video") == 1
    assert "No animation: unknown policy &#39;absent&#39;" in page


class ClaimsToBeHtml(str):
    def __html__(self):
        return self


@pytest.mark.parametrize(
    "text", ["<i>{{ 6 * 7 }}", ClaimsToBeHtml("<i>{{ 6 * 7 }}")], ids=["text", "markup"]
)
def test_all_text_is_escaped(report_with, text):
    parts = {"table": [{text: text}], "note": text, "tiles": {text: text}, "score_label": text}
    page = report_with(family=lambda run: [Section(text, text, **parts)])
    assert "<i>" not in page
    assert page.count("&lt;i&gt;{{ 6 * 7 }}") == 8


def test_a_template_includes_its_neighbours_and_escapes_its_values(report_with, tmp_path):
    (tmp_path / "main.html").write_text('<ol>{% include "item.html" %}</ol>')
    (tmp_path / "item.html").write_text("<li>{{ name }}: {{ note }}</li>")
    section = Section("Mine", note="a&b", template=tmp_path / "main.html", values={"name": "<i>"})
    assert "<ol><li>&lt;i&gt;: a&amp;b</li></ol>" in report_with(family=lambda run: [section])


def raise_markup(run):
    raise RuntimeError("<i>")


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        (raise_markup, "RuntimeError: &lt;i&gt;"),
        (lambda run: Section("Alone"), "report_hooks:algorithm must return a list of"),
    ],
)
def test_a_function_that_fails_costs_only_its_sections(report_with, hook, cause):
    with pytest.warns(UserWarning, match="The sections of es could not be shown"):
        page = report_with(algorithm=hook, family=lambda run: [Section("Fine", "Text.")])
    assert headings(page) == ["The agent", "Fine", "Learning curves"]
    [problem] = problems(page)
    assert cause in problem


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"table": [(1, 2)]}, "each row of a table must be a dict"),
        ({"template": ROOT / "absent.html"}, "absent.html"),
    ],
)
def test_a_section_that_fails_costs_only_itself(report_with, parts, cause):
    sections = [Section("Bad", **parts), Section("Fine", "Text.")]
    with pytest.warns(UserWarning, match="The section “Bad” of es"):
        page = report_with(algorithm=lambda run: sections)
    assert headings(page) == ["The agent", "Fine", "Learning curves"]
    [problem] = problems(page)
    assert cause in problem


def test_a_module_that_is_missing_is_named(run, tmp_path, monkeypatch):
    monkeypatch.setattr(algorithm_type("es"), "report", "absent_module:sections")
    with pytest.warns(UserWarning, match="No module named 'absent_module'"):
        page = page_of(run, tmp_path)
    assert headings(page) == ["The agent", "Learning curves"]


def test_under_a_drift_a_missing_algorithm_costs_only_its_strategies(tmp_path):
    settings = {"steps": 1, "max_episode_steps": 5, "report": False}
    name = evergym.SinglePoleTask.constants[0]
    run = evergym.train("es", SINGLE, tmp_path, wrap=[evergym.drift(**{name: [1, 2]})], **settings)
    config = run.folder.config
    config.write_text(config.read_text().replace('algorithm = "es"', 'algorithm = "removed"'))
    with pytest.warns(UserWarning, match="The sections of removed"):
        page = evergym.report(run).read_text("utf-8")
    assert headings(page) == ["Adaptation", "Learning curves"]
    assert "The strategies could not be compared: unknown algorithm" in problems(page)[-1]


def test_poets_report_has_a_card_for_each_course(tmp_path):
    run = evergym.Run(shutil.copytree(SAVED / "poet", tmp_path / "run"))
    page = page_of(run, tmp_path)
    assert headings(page) == [
        "The best agents",
        "What was solved",
        "Family tree",
        "Transfers",
        "Learning curves",
        "Courses",
    ]
    assert re.findall('<section class="card" id="(.*?)"', page) == run.summary["ranking"]
    assert f"mean return on {run.summary['policy']}" in page


def test_poet_films_the_default_course_then_record_holders_then_the_hardest():
    contents = {"a": (2, 2), "b": (1, 1), "c": (1, 0), "d": (0, 3), "e": (0, 0), "open": (9, 9)}
    courses = {
        name: {"solved": name != "open", "contains": {"gap_high": gap, "stump_high": stump}}
        for name, (gap, stump) in contents.items()
    }
    summary = {"policy": "a", "ranking": list(contents), "courses": courses}
    assert choose_filmed_courses(summary) == ["a", "d", "b", "c"]


def test_a_courses_numbers_are_put_into_words():
    numbers = {"roughness": 3.004, "gap_low": 1.0, "gap_high": 2.5, "stair_steps": 0}
    assert describe_numbers(numbers) == "roughness 3, gap 1–2.5"
    assert describe_numbers(numbers, ranges=False) == "roughness 3, gap 2.5"
    assert describe_numbers({"roughness": 0}) == "the simplest task"


def test_estimation_explorations_report_has_a_row_for_each_constant(tmp_path):
    run = evergym.Run(shutil.copytree(SAVED / "estimation-exploration", tmp_path / "run"))
    page = page_of(run, tmp_path)
    assert headings(page) == ["The agent", "The hidden constants", "Learning curves"]
    nominal_task = evergym.environment(run.config.env).task
    for name, estimate in run.summary["estimates"].items():
        values = getattr(nominal_task, name), estimate, run.config.task[name]
        assert f"<td>{name}</td>" + "".join(f"<td>{value:.4g}</td>" for value in values) in page


def test_every_template_is_in_the_wheel():
    packaged = {Path(file.path) for file in WheelBuilder(str(ROOT)).recurse_included_files()}
    templates = set((ROOT / "evergym").glob("**/templates/*"))
    assert {path.parents[1].name for path in templates} >= {"rendering", "reports", "poet"}
    assert templates <= packaged
