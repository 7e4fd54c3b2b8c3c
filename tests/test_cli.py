import json
import shlex

import imageio_ffmpeg
import pytest
from helpers import files_of
from PIL import Image

import evergym
from evergym.cli.main import main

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
    own, other, foreign = (
        json.loads(cli(f"eval 'a é' --episodes 3 --json {flags}"))
        for flags in [
            "",
            "--engine box2d --roughness 4",
            "--env BipedalWalker-v3 --max-episode-steps 5",
        ]
    )
    assert own["mean"] == pytest.approx(sum(own["returns"]) / 3)
    assert (other["task"], other["options"]) == ({"roughness": 4}, {"engine": "box2d"})
    assert (foreign["env"], foreign["mean_length"]) == ("BipedalWalker-v3", 5)
    assert f"mean return {own['mean']:.1f}" in cli("eval 'a é' --episodes 3")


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
