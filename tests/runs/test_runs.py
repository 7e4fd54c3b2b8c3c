"""Run folders: reproducibility, resuming, configs, and what is refused."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import TINY_POET, WALKER, files_of
from tiny_runs import ALGORITHMS, SETTINGS, train

import evergym
from evergym.conformance.algorithms import outcome
from evergym.runs.folder import RunFolder


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_conformance(algorithm):
    settings = {"env": WALKER, "steps": 600 if algorithm == "self-play" else 60_000}
    for check in evergym.checks(algorithm, **settings | SETTINGS[algorithm]):
        if str(check) != "report":  # other tests look into each kind
            check()
    *_, before, last = check.subject.whole.metrics
    assert before["steps"] < settings["steps"] <= last["steps"]
    assert last["steps"] == check.subject.whole.summary["steps"]


@pytest.mark.parametrize(
    "settings",
    [
        {"optimiser": "cma-es", "optimiser_settings": {"population": 8}},
        {
            "optimiser": "ppo",
            "optimiser_settings": {"num_envs": 8, "n_steps": 16, "batch_size": 128},
        },
    ],
)
def test_breaks_do_not_change_poet_with_another_optimiser(tmp_path, settings):
    settings = settings | {k: v for k, v in TINY_POET.items() if k not in ("population", "hidden")}
    for name, steps in ("whole", 15_000), ("broken", 6000):
        evergym.train(
            "poet", WALKER, tmp_path / name, steps=steps, threads=1, report=False, **settings
        )
    resumed = evergym.resume(tmp_path / "broken", steps=15_000, threads=1, report=False)
    assert outcome(resumed) == outcome(evergym.Run(tmp_path / "whole"))
    assert len(resumed.summary["courses"]) > 2


# The runner handles signals alike for all, so these stand for the rest.
@pytest.mark.parametrize("algorithm", ["es", "poet", "cma-es", "byol-hindsight"])
def test_signals_at_any_moment_lose_nothing(tmp_path, algorithm):
    # The six processes do at most 27 iterations between them.
    arguments = {"callbacks": [lambda row: row["iteration"] < 30], "report": False}
    settings = {"steps": 10**9}
    if algorithm == "byol-hindsight":
        settings |= {"num_envs": 16, "batch_size": 256, "bonus_batch": 256}
    whole = train(algorithm, tmp_path / "whole", **arguments, **settings)

    out = tmp_path / "signalled"
    signals = ["SIGKILL", "SIGINT", "SIGKILL", "SIGTERM", "SIGKILL", "SIGKILL"]
    script = Path(__file__).with_name("signal_runs.py")
    result = subprocess.run(
        [sys.executable, script, whole.path, out, *signals], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    for name, line in zip(signals, result.stdout.splitlines(), strict=True):
        ending = json.loads(line)
        assert ending["trained"], ending["errors"]
        assert ending["exit_code"] != 0
        assert name == "SIGKILL" or "evergym resume" in ending["errors"]
    assert outcome(evergym.resume(out, **arguments)) == outcome(whole)


def test_metrics_logged_after_the_last_checkpoint_are_dropped(tmp_path):
    whole, broken = (
        train("es", tmp_path / "a", steps=40_000),
        train("es", tmp_path / "b", steps=20_000),
    )
    with broken.folder.metrics.open("a") as log:
        log.write('{"iteration": 99}\n{"iter')
    assert outcome(evergym.resume(broken, steps=40_000, report=False)) == outcome(whole)


def test_a_run_on_an_environment_with_hidden_state_resumes_exactly(tmp_path):
    def run(name, steps):
        return evergym.train(
            "es",
            "BipedalWalkerHardcore-v3",
            tmp_path / name,
            steps=steps,
            population=2,
            max_episode_steps=40,
            report=False,
        )

    assert outcome(evergym.resume(run("broken", 100), steps=300, report=False)) == outcome(
        run("whole", 300)
    )


def test_callbacks_see_metrics_and_can_end_a_run(tmp_path):
    rows = []
    run = train("es", tmp_path, callbacks=[rows.append, lambda row: row["iteration"] < 3])
    assert rows == run.metrics
    assert ["eval_return" in row for row in rows] == [False, True, False]
    assert {"algorithm", "env", "steps", "seconds", "score"} <= json.loads(
        run.folder.summary.read_text()
    ).keys()


def test_tensorboard_events_hold_each_iteration_once(tmp_path):
    from tensorboardX.proto.event_pb2 import Event

    run = evergym.resume(train("es", tmp_path, steps=20_000), steps=40_000, report=False)
    [data], logged = files_of(run.folder.tensorboard).values(), []
    while data:  # a length, its checksum, the event, and its checksum
        size = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        logged += [
            (event.step, v.simple_value) for v in event.summary.value if v.tag == "mean_return"
        ]
    assert logged == [(row["steps"], pytest.approx(row["mean_return"])) for row in run.metrics]


def test_the_caller_overrides_the_file_and_the_file_the_preset(tmp_path):
    text = 'preset = "paper"\nminutes = 5\nsigma = 0.2\npopulation = 6\n[task]\ngap = [1, 2]\n'
    file = tmp_path / "my é config.toml"
    file.write_text(text, "utf-8-sig", newline="\r\n")
    config = evergym.train(
        "es", WALKER, tmp_path / "a", config=file, population=2, steps=1e1, report=False
    ).config
    assert [config.settings[name] for name in ("learning_rate", "sigma", "population")] == [
        0.01,
        0.2,
        2,
    ]
    assert (config.minutes, config.steps, config.task["gap"], config.task["roughness"]) == (
        None,
        10,
        [1, 2],
        1,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[settings]\nsigm = 1", "did you mean 'sigma'"),
        ("algorithm = 'poet'", "is for algorithm 'poet'"),
        ("sigma = = 1", "not a UTF-8 TOML file.*line 1"),
        ("a = " + "[" * 10_000, "nested more than 32 deep"),
        ("a = " + "[" * 40 + "]" * 40, "nested more than 32 deep"),
        ("a." * 400_000 + "a = 1", "nested more than 32 deep"),
        ("#" * 1_000_001, "too large"),
        ("task = 3", "must be a table"),
    ],
    ids=range(8),
)
def test_a_bad_config_file_is_named(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(evergym.EvergymError, match=message):
        evergym.train("es", WALKER, tmp_path / "run", config=tmp_path / "c.toml")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("checkpoint.safetensors", b"\0" * 20, "checkpoint.safetensors is damaged"),
        ("manifest.json", b'{"format": 2}', "upgrade evergym"),
        ("metrics.jsonl", b"", "metrics.jsonl is damaged"),
    ],
)
def test_a_damaged_or_newer_run_is_refused_and_left_alone(tmp_path, name, content, message):
    train("es", tmp_path, steps=1)
    (tmp_path / name).write_bytes(content)
    before = files_of(tmp_path)
    with pytest.raises(evergym.EvergymError, match=message):
        evergym.resume(tmp_path, steps=20_000)
    assert files_of(tmp_path) == before


def test_a_run_goes_on_from_the_checkpoint_before_a_truncated_one(tmp_path):
    whole = train("es", tmp_path / "whole", steps=60_000)
    evergym.resume(train("es", tmp_path / "cut", steps=20_000), steps=60_000, report=False)
    checkpoint = tmp_path / "cut" / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    with pytest.raises(evergym.EvergymError, match="delete it to go on from the checkpoint before"):
        evergym.resume(tmp_path / "cut")
    checkpoint.unlink()
    assert 20_000 <= evergym.Run(tmp_path / "cut").summary["steps"] < 40_000
    assert outcome(evergym.resume(tmp_path / "cut", report=False)) == outcome(whole)


@pytest.mark.parametrize("room", [700, 3000])  # for no more metrics, or for no checkpoint
def test_a_full_disk_is_named_and_loses_no_checkpoint(tmp_path, room):
    resource = pytest.importorskip("resource")
    whole, out = train("es", tmp_path / "whole", steps=60_000), tmp_path / "full"
    train("es", out, steps=60_000, callbacks=[lambda row: row["iteration"] < 2])
    full = subprocess.run(
        [sys.executable, "-B", "-m", "evergym", "resume", out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    name = "metrics.jsonl" if room == 700 else "checkpoint.safetensors"
    assert full.returncode == 2
    assert f"could not write: '{out / name}'; the last checkpoint is whole" in full.stderr
    assert outcome(evergym.resume(out, report=False)) == outcome(whole)


def test_one_process_holds_a_folder(tmp_path):
    train("es", tmp_path, steps=1)
    with RunFolder(tmp_path).locked(), pytest.raises(evergym.EvergymError, match="another process"):
        evergym.resume(tmp_path)


def test_a_users_own_files_are_never_overwritten(tmp_path):
    (tmp_path / "config.toml").write_text("sigma = 0.2")
    with pytest.raises(evergym.EvergymError, match=r"already holds config\.toml"):
        train("es", tmp_path, steps=1)
    assert files_of(tmp_path) == {tmp_path / "config.toml": b"sigma = 0.2"}
