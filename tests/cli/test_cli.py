import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import imageio_ffmpeg
import pytest
from helpers import files_of
from PIL import Image

import evergym
from evergym.cli import parsing
from evergym.cli.arguments import COMMANDS
from evergym.cli.main import main
from evergym.runs.configure import configure

ROOT = Path(__file__).parents[2]
QUICK = "--steps 2e2 --population 4 --max-episode-steps 30"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    def call(line, status=0):
        capsys.readouterr()
        assert main(shlex.split(line)) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    monkeypatch.chdir(tmp_path)
    call(f"train es BipedalWalker-v0 --out 'a é' {QUICK} --no-report")
    return call


def test_list_and_help(cli):
    assert all(name in cli("list") for name in ["evergym/BipedalWalkerHardcore-v0", "poet"])
    shown = cli("train poet BipedalWalker-v0 --help")
    assert all(
        flag in shown for flag in ["--hidden 40 40", "--engine fast", "--stump", "--max-pairs"]
    )


def test_flags_reach_their_settings(cli):
    flags = "--gap 1 3 --stump=0.5,1 --hidden 5 --recurrent --no-normalise --engine box2d --seed 4"
    cli(f"train es evergym/BipedalWalker-v0 --out b {QUICK} {flags} --no-report")
    config = evergym.Run("b").config
    assert (config.task["gap"], config.task["stump"], config.options) == (
        [1, 3],
        [0.5, 1],
        {"engine": "box2d"},
    )
    assert [config.settings[name] for name in ("hidden", "recurrent", "normalise")] == [
        [5],
        True,
        False,
    ]
    assert (config.seed, config.steps) == (4, 200)


def test_eval_takes_another_task_engine_or_id(cli):
    same, other, foreign = (
        json.loads(cli(f"eval 'a é' --episodes 3 --json {flags}"))
        for flags in [
            "",
            "--engine box2d --roughness 4",
            "--env BipedalWalker-v3 --max-episode-steps 5",
        ]
    )
    assert same["mean"] == pytest.approx(sum(same["returns"]) / 3)
    assert (other["task"], other["options"]) == ({"roughness": 4}, {"engine": "box2d"})
    assert (foreign["env"], foreign["mean_length"]) == ("BipedalWalker-v3", 5)
    assert f"mean return {same['mean']:.1f}" in cli("eval 'a é' --episodes 3")


def test_watch_writes_films_and_opens_a_window(cli, monkeypatch):
    cli("watch 'a é' --out films/a.gif"), cli("watch 'a é' --out a.mp4"), cli("watch 'a é'")
    with Image.open("films/a.gif") as gif:
        assert (gif.n_frames, gif.size) == (16, (600, 400))
    assert imageio_ffmpeg.count_frames_and_secs("a.mp4")[0] == 16
    monkeypatch.setattr("pygame.display.get_driver", lambda: "offscreen")
    monkeypatch.delenv("SDL_VIDEODRIVER")
    assert "--out FILE.gif" in cli("watch 'a é'", 2)


def test_demo_resume_seeds_and_reports(cli, tmp_path):
    assert "runs/demo/report.html" in cli(f"demo {QUICK}")
    assert "runs/demo-2" in cli(f"demo {QUICK} --no-report")
    cli("resume runs/demo --steps 1000 --no-report")
    assert evergym.Run("runs/demo").summary["steps"] >= 1000
    cli(f"train es CartPole-v1 --out '<script>$x^$' --seeds 3..4 {QUICK} --no-report")
    cli("report '<script>$x^$/seed-3' '<script>$x^$/seed-4' 'a é'")
    page = (tmp_path / "comparison.html").read_text("utf-8")
    assert "&lt;script&gt;$x^$/seed-4" in page
    assert "<script>" not in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train es BipedalWalker-v0 --out 'a é'", "already holds a run"),
        ("train es BipedalWalkr-v0", "did you mean 'BipedalWalker-v0'"),
        ("train pot BipedalWalker-v0", "did you mean 'poet'"),
        ("train es BipedalWalker-v0 --populaton 4", "did you mean 'population'"),
        ("train es BipedalWalker-v0 --population 5", "must be even"),
        ("train es BipedalWalker-v0 --gap 3 1", "reversed"),
        ("train es BipedalWalker-v0 --roughness 11", "roughness = 11"),
        ("train es BipedalWalker-v0 --preset papr", "did you mean 'paper'"),
        ("train es BipedalWalker-v0 --hidden 5000 5000", "the limit is"),
        ("train es BipedalWalker-v0 --threads 0", "threads must be"),
        ("train es BipedalWalker-v0 --steps 0", "steps = 0"),
        ("train es BipedalWalker-v0 --seeds 5..1", "rising range"),
        ("train es BipedalWalker-v0 --wrap drfit", "unknown wrapper 'drfit'"),
        ("train es BipedalWalker-v0 --config absent.toml", "absent.toml"),
        ("train poet CartPole-v1", "needs tasks to mutate"),
        ("train poet BipedalWalker-v0 --mutate gaps", "did you mean 'gap'"),
        ("train es", "required: env"),
        ("trian", "did you mean 'train'"),
        ("resume nowhere", "holds no run"),
        ("resume 'a é' --steps 5", "the budget is the new total"),
        ("resume 'a é' --step 5", "did you mean '--steps'"),
        ("eval 'a é' --policy defalt", "did you mean 'default'"),
        ("eval 'a é' --stumps 1", "did you mean 'stump'"),
        ("eval 'a é' --env CartPole-v1", "observations have 24 numbers"),
        ("watch 'a é' --out a.avi", "must end in .gif or .mp4"),
        ("report 'a é' --out 'a é/config.toml'", "must end in .html"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(cli, tmp_path, line, message):
    before = files_of(tmp_path), sorted(tmp_path.rglob("*"))
    [error] = cli(line, 2).splitlines()
    assert message in error
    assert (files_of(tmp_path), sorted(tmp_path.rglob("*"))) == before


def parsed(line):
    name, *words = shlex.split(line, comments=True)
    return parsing.parse(COMMANDS[name], words)


WALKER = "train poet BipedalWalker-v0"
SUMO = "eval RoboSumo-v0"
MEANINGS = [
    (WALKER, "--gap 1 3", {"gap": [1, 3]}),
    (WALKER, "--gap 1,3", {"gap": [1, 3]}),
    (WALKER, "--gap=[1,3]", {"gap": [1, 3]}),
    (WALKER, "--gap '(1, 3)'", {"gap": [1, 3]}),
    (WALKER, "--gap 2", {"gap": 2}),
    (WALKER, "--steps 20e6 --minutes .5", {"steps": 20_000_000, "minutes": 0.5}),
    (WALKER, "--seed 9223372036854775807", {"seed": 2**63 - 1}),
    (WALKER, "--profile -1 -2.5e-1 .5", {"profile": [-1, -0.25, 0.5]}),
    (WALKER, "--layout-seed None --start-from none", {"layout_seed": None, "start_from": None}),
    (WALKER, "--preset none --start-from 123", {"preset": "none", "start_from": "123"}),
    (WALKER, "--start-from runs/a=1,b=2", {"start_from": "runs/a=1,b=2"}),
    (WALKER, "--hidden []", {"hidden": []}),
    (WALKER, "--hidden 4 4 --hidden 8 --seed 1 --seed 2", {"hidden": [8], "seed": 2}),
    (WALKER, "--recurrent --no-biases", {"recurrent": True, "biases": False}),
    (WALKER, "--no-recurrent --recurrent --biases=False", {"recurrent": True, "biases": False}),
    (WALKER, "--max_episode_steps 5", {"max_episode_steps": 5}),
    (WALKER, "--mutate gap,stump", {"mutate": ["gap", "stump"]}),
    (WALKER, "--boxes 1,2,3,4", {"boxes": [[1, 2, 3, 4]]}),
    (WALKER, "--boxes [[1,2,3,4],[5,6,7,8]]", {"boxes": [[1, 2, 3, 4], [5, 6, 7, 8]]}),
    (
        WALKER,
        """--optimiser-settings '{"n_steps": 256}'""",
        {"optimiser_settings": {"n_steps": 256}},
    ),
    (WALKER, "--wrap a,b 'c(1, x=[2])' --wrap d", {"wrap": ["a", "b", "c(1, x=[2])", "d"]}),
    (WALKER, "--wrap a --wrap none", {"wrap": []}),
    ("train es Pendulum-v1", """--options '{"g": 3}'""", {"options": {"g": 3}}),
    (SUMO, "--player 1 --opponent 123", {"player": 1, "opponent": ["123"]}),
    (SUMO, "--opponent a.safetensors,b", {"opponent": ["a.safetensors", "b"]}),
    (SUMO, "--opponent a,b.safetensors a,b.*", {"opponent": ["a,b.safetensors", "a,b.*"]}),
    ("tournament bundled", "--masses paper", {"masses": "paper"}),
    ("watch", "--gap 1 3 --deterministic", {"gap": [1, 3], "deterministic": True}),
    ("play", "--size 32", {"size": 32}),
    ("thinning", "--seed 1", {"seed": 1}),
    ("track", "--peaks 3 --order 2", {"peaks": 3, "order": 2}),
    ("check Pendulum-v1", "--g 3 --no-wind", {"g": 3, "wind": False}),
    ("check es", "--hidden 4 --gap 1 3", {"hidden": [4], "gap": [1, 3]}),
]


@pytest.mark.parametrize(("start", "flags", "expected"), MEANINGS, ids=[row[1] for row in MEANINGS])
def test_what_flags_mean(tmp_path, monkeypatch, start, flags, expected):
    monkeypatch.chdir(tmp_path)
    Path("a,b.safetensors").touch()
    assert parsed(f"{start} {flags}") == parsed(start) | expected


@pytest.mark.parametrize(
    ("command", "flags", "positionals"),
    [
        ("train", "--out a --steps 5", "es DoubleCartPole-v0"),
        ("train", "--no-velocities --seed 3", "es DoubleCartPole-v0"),
        ("train", "--sigma=1 --recurrent", "es DoubleCartPole-v0"),
        ("watch", "--roughness 3", "BipedalWalkerHardcore-v0"),
        ("watch", "--size 32", "Minecraft2D-v0"),
        ("play", "--no-velocities", "DoubleCartPole-v0"),
    ],
)
def test_flags_may_come_first(command, flags, positionals):
    arguments = parsed(f"{command} {flags} {positionals}")
    assert arguments == parsed(f"{command} {positionals} {flags}")
    assert positionals.split()[-1] in arguments.values()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("eval BipedalWalker-v0 --roughness", "--roughness: expected one argument"),
        (f"{WALKER} --hidden --seed 1", "--hidden: expected at least one"),
        (f"{WALKER} --hidden ''", "--hidden: a value is empty"),
        (f"{WALKER} --wrap", "--wrap: expected at least one"),
        (f"{WALKER} --start-from", "--start-from: expected one"),
        (f"{WALKER} --seed true", "--seed: 'true' is not a number"),
        (f"{WALKER} --hidden 4,1.5", "--hidden: '1.5' is not a whole number"),
        (f"{WALKER} --steps inf", "--steps: 'inf' is not a whole number"),
        (f"{WALKER} --recurrent maybe", "--recurrent: 'maybe' is neither"),
        (f"{WALKER} --engine box2", "--engine: .*meant 'box2d'"),
        (f"{WALKER} --optimiser-settings {{a:1}}", "--optimiser-settings: write JSON"),
        (f"{WALKER} --roughness 1 2", "unexpected argument '2'"),
        (f"{WALKER} --no-roughness", "unknown setting 'no-roughness'"),
        (f"{WALKER} --thread 1", "did you mean 'threads'"),
        (f"{WALKER} --callbacks x", "unknown setting 'callbacks'"),
        ("watch --stumps 1", "did you mean 'stump'"),
        ("check Pendulum-v1 --g", "--g: expected at least one"),
        ("check Pendulum-v1 --name x", "unknown setting 'name'"),
    ],
)
def test_bad_flags_are_refused_by_name(line, message):
    with pytest.raises(evergym.EvergymError, match=message):
        parsed(line)


def documented_lines():
    """The commands in the docs' code blocks, and those in their text that have flags."""
    placeholders = {
        "$short": "RoboSumo-v0 --creatures ant --steps 4e5",
        "CREATURE": "ant",
        "landscape --size": "landscape DIR --size",
        "ALGORITHM": "es",
        " ENV": " BipedalWalker-v0",
        # The example plugin is installed only in its own test.
        "cem ": "es ",
        "example/Puck-v0": "BipedalWalker-v0",
        "--bonus counts": "--bonus rnd",
    }
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text("utf-8").replace("\\\n", " ")
        blocks = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
        lines = re.findall(r"(?:^\s*|&& |run )evergym (.*)", "".join(blocks), re.MULTILINE)
        for line in lines + re.findall(r"`evergym ([a-z][^`]* --[^`]*)`", text):
            for placeholder, value in placeholders.items():
                line = line.replace(placeholder, value)
            yield line


def test_every_command_in_the_docs_parses(monkeypatch):
    # In place of the runs, the environment that each `--out` was trained on.
    trained = {"runs/ant-meta": "RoboSumo-v0"}

    def open_run(name):
        env = evergym.environment(trained.get(name, "BipedalWalker-v0")).id
        return SimpleNamespace(config=SimpleNamespace(env=env))

    monkeypatch.setattr("evergym.runs.bundled.open_run", open_run)
    monkeypatch.setattr("evergym.tournaments.entrants.find_agent_paths", lambda name: [])
    lines = list(documented_lines())
    assert len(lines) > 60
    for line in lines:
        if "--help" in line:
            assert main(shlex.split(line, comments=True)) == 0
            continue
        arguments = parsed(line)
        if line.startswith("train "):
            algorithm = arguments.pop("algorithm")
            env = trained[arguments.pop("out", None)] = arguments.pop("env")
            for name in "threads", "ray", "seeds", "report", "config":
                arguments.pop(name, None)
            assert configure(algorithm, env, None, arguments).algorithm == algorithm


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(capsys, command):
    assert main([command, "--help"]) == 0
    page = " ".join(capsys.readouterr().out.split())
    assert all(flag in page for flag in COMMANDS[command].arguments if flag.startswith("--"))
    assert COMMANDS[command].summary in page


def test_help_shows_the_values_that_the_flags_lead_to(capsys):
    assert main(["train", "cma-es", "DoubleCartPole-v0", "--no-velocities", "--help"]) == 0
    assert "--recurrent true" in capsys.readouterr().out
    assert main(["eval", "BipedalWalker-v0", "--help"]) == 0
    assert "--roughness X" in capsys.readouterr().out


def test_wrap_none_removes_the_wrappers_of_a_config(cli):
    Path("wrapped.toml").write_text('wrap = ["trial(2)"]')
    cli(f"train es CartPole-v1 --out b {QUICK} --config wrapped.toml --wrap none --no-report")
    assert evergym.Run("b").config.wrap == ()


def test_resume_prints_each_seed(cli):
    cli(f"train es CartPole-v1 --out b --seeds 3,5 {QUICK} --no-report")
    printed = cli("resume b --steps 500 --no-report")
    assert re.findall(r"run: +(.*)", printed) == [str(Path("b/seed-3")), str(Path("b/seed-5"))]


def test_output_that_is_not_utf8(monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", output)
    assert main(["train", "meta-ppo", "BipedalWalker-v0", "--help"]) == 0
    assert main(["eval", "BipedalWalker-v0", "--episodes", "2", "--max-episode-steps", "5"]) == 0
    print("θ → é \udcff", flush=True)
    assert re.search(rb"mean return \S+ \+/- ", output.buffer.getvalue())
    assert output.buffer.getvalue().splitlines()[-1] == b"theta -> \\xe9 \xff"


def test_a_module_in_the_working_directory_is_found_last(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    Path("nearby_module.py").write_text("")
    Path("sched.py").write_text("raise AssertionError('it hid the standard library')")
    monkeypatch.delitem(sys.modules, "sched", raising=False)
    parsed("train es CartPole-v1")
    assert str(Path.cwd()) not in sys.path
    parsed("train es nearby_module:CartPole-v1")
    parsed("train es sched:CartPole-v1")
    assert Path(sys.modules.pop("nearby_module").__file__).parent == Path.cwd()
    assert hasattr(sys.modules["sched"], "scheduler")


@pytest.mark.parametrize(("closed", "word"), [("stdout", "--help"), ("stderr", "trian")])
def test_a_closed_pipe_ends_quietly(closed, word):
    reader, writer = os.pipe()
    os.close(reader)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, closed: writer}
    result = subprocess.run([sys.executable, "-E", "-m", "evergym", word], cwd=ROOT, **pipes)
    os.close(writer)
    assert result.returncode == 141
    assert not result.stdout
    assert not result.stderr


def test_help_and_list_load_neither_numba_nor_torch():
    program = """
import sys
from evergym.cli.main import main
main([]), main(["train", "--help"])
assert "pydantic" not in sys.modules
main(["list"])
assert "numba" not in sys.modules and "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, cwd=ROOT)
    assert result.returncode == 0, result.stderr
