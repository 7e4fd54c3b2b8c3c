"""The example package, really installed, and used in fresh interpreters outside the checkout."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import evergym

EXAMPLE = Path(__file__).parents[1] / "examples" / "puck"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.fixture(scope="module")
def python(tmp_path_factory, folder):
    site = tmp_path_factory.mktemp("site")
    search_path = os.pathsep.join(filter(None, [str(site), os.getenv("PYTHONPATH")]))

    def call(*words):
        process = subprocess.run(
            [sys.executable, *words],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": search_path},
            capture_output=True,
            text=True,
        )
        assert process.returncode == 0, process.stdout + process.stderr
        assert "skips plugin" not in process.stderr
        return process.stdout

    call("-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", site, EXAMPLE)
    return call


@pytest.fixture(scope="module")
def run_folder(python, folder):
    """A run of the example's algorithm on its environment, after one iteration."""
    python("-m", "evergym", "train", "cem", "example/Puck-v0", "--out=a", "--steps=1", "--elite=.2")
    return folder / "a"


def test_it_uses_only_public_names():
    for path in EXAMPLE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.module.partition(".")[0] != "evergym"
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "evergym":
                assert node.attr in evergym.__all__


def test_its_own_tests_pass(python):
    out = python("-m", "pytest", "-q", "-p", "no:cacheprovider", EXAMPLE / "test_puck.py")
    assert "24 passed, 1 skipped" in out


@pytest.mark.parametrize("first", ["evergym", "evergym_puck.puck"])
def test_its_id_is_registered_whichever_is_imported_first(python, first):
    program = f"import {first}, gymnasium as gym; print(gym.make('example/Puck-v0').unwrapped.task)"
    assert python("-c", program) == "wind=0.3 goal=0.3\n"


def test_its_algorithm_has_flags_resumes_learns_and_reports(python, run_folder):
    assert "--elite 0.25" in python("-m", "evergym", "train", "cem", "example/Puck-v0", "--help")
    assert "report: a/report.html" in python("-m", "evergym", "resume", "a", "--steps", "5e5")
    assert "100% succeeded" in python("-m", "evergym", "eval", "a")

    page = (run_folder / "report.html").read_text("utf-8")
    headings = re.findall("<h2>(.*?)</h2>", page)
    assert headings == ["The agent", "The search", "Paths of the puck", "Learning curves"]
    last_spread = evergym.Run(run_folder).metrics[-1]["spread"]
    assert f"<td>{last_spread:.4g}</td>" in page
    assert "The puck came home in 8 of 8 episodes" in page
    assert page.count('alt="figure 1"') == 1


def test_a_report_of_its_run_outlives_the_package(run_folder, tmp_path):
    """The package is installed only for the interpreters that `python` starts."""
    with pytest.warns(UserWarning, match="could not be shown"):
        page = evergym.report(run_folder, out=tmp_path / "page.html").read_text("utf-8")
    assert "The sections of cem could not be shown: no installed package has" in page
    assert "The sections of example/Puck-v0 could not be shown: that id is not registered" in page
    assert 'alt="mean return"' in page


def test_its_parts_meet_evergyms(python):
    program = """
import gymnasium as gym, evergym
PUCK = "example/Puck-v0"
poet = evergym.train("poet", PUCK, steps=1.5e6, report=False).summary
assert poet["solved"] >= 2, poet

env = gym.make(PUCK, wrap=[evergym.drift(wind=[0, 0.5]), "delay(2)"])
assert [env.reset(seed=s) and env.unwrapped.task.wind for s in (0, None)] == [0, 0.5]
env.reset(seed=0)
assert [env.step([1, 0])[0][2] > 0 for _ in range(3)] == [False, False, True]

arguments = dict(bonus="counts", bonus_settings={"bits": 4}, num_envs=8, report=False)
run = evergym.resume(evergym.train("ppo", PUCK, steps=1, **arguments), steps=1000, report=False)
assert run.metrics[1]["model_error"] < run.metrics[0]["model_error"] / 2
print(evergym.catalogue()["bonuses"][-1].package)
"""
    assert python("-c", program) == "evergym-puck\n"
