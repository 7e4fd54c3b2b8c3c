"""What a run was given reaches evaluation and resuming whole, and its files stay sound."""

import errno
import io
import json
import shutil
import signal
import sys
import tomllib

import gymnasium as gym
import numpy as np
import pytest
from helpers import SINGLE, SUMO, WALKER, files_of
from record import SAVED

import evergym
from evergym.algorithms.evolution.es import ES
from evergym.evaluation.suites import find_suite
from evergym.registry import plugins
from evergym.reports.pooling import seed_groups
from evergym.runs.bundled import open_run
from evergym.runs.configure import configure
from evergym.runs.folder import RunFolder
from evergym.storage.json_files import read_json, to_json

QUIET = {"threads": 1, "progress": False, "report": False}
SHORT, LONG, PLAIN = "test/Short-v0", "test/Long-v0", "test/Plain-v0"


class Counter(gym.Env):
    """Never ends by itself. Each step pays `pay`, plus the action times `bonus`."""

    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, pay=1.0, bonus=0.0, extra="unused", render_mode=None):
        self.pay = -1.0 if pay is None else pay
        self.bonus = bonus
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self.pay + self.bonus * int(action), False, False, {}

    def render(self):
        return np.zeros((4, 4, 3), np.uint8)


@pytest.fixture(autouse=True)
def _ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gym.register(SHORT, Counter, max_episode_steps=3)
    gym.register(LONG, Counter, max_episode_steps=8)
    gym.register(PLAIN, lambda pay=1.0: Counter(pay), max_episode_steps=2)
    yield
    for env_id in SHORT, LONG, PLAIN:
        gym.registry.pop(env_id, None)


def train(out="run", env=SHORT, **settings):
    return evergym.train("es", env, out, **{"steps": 1, "population": 2} | QUIET | settings)


def saved_config(algorithm, env, **settings):
    """A config, as it is read back from a run's folder."""
    folder = RunFolder("config")
    folder.path.mkdir()
    folder.create(configure(algorithm, env, None, settings))
    return folder.read_config()


def old_run(name):
    return evergym.Run(shutil.copytree(SAVED / "format-1" / name, name))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(("given", "length"), [(None, 8), (5, 5), (3, 3)])
def test_only_a_limit_that_was_given_holds_on_another_id(given, length):
    run = train(max_episode_steps=given)
    assert evergym.evaluate(run, 1, env=LONG)["mean_length"] == length
    assert evergym.evaluate(run, 1, env=LONG, max_episode_steps=6)["mean_length"] == 6


@pytest.mark.parametrize(("written", "length"), [(3, 8), (5, 5)])
def test_an_older_runs_limit_counts_as_given_unless_it_is_its_ids(written, length):
    run = train(max_episode_steps=written)
    run.folder.manifest.write_text('{"format": 1}')
    assert evergym.evaluate("run", 1)["mean_length"] == written
    assert evergym.evaluate("run", 1, env=LONG)["mean_length"] == length


def test_a_long_bout_is_played_out_unless_a_limit_was_given():
    assert saved_config("ppo", SUMO, bout_steps=600).environment().max_steps == 600
    given = configure("ppo", SUMO, None, {"bout_steps": 600, "max_episode_steps": 500})
    assert given.environment().max_steps == 500
    assert open_run(SUMO).preview(bout_steps=700).max_steps == 700


def test_a_drift_towards_longer_bouts_is_played_out():
    growing = "drift(bout_steps=linear(20, 520, 2))"
    env = evergym.environment(SUMO, task={"opponent": "still"}, wrap=growing)
    rollout = evergym.Rollout(env, threads=1)
    network = evergym.Network(rollout.observation_space, rollout.action_space, ())
    still = evergym.Policy(network, [0.0] * network.num_weights)
    scores = rollout.run([evergym.Job(still, env.task, seed) for seed in (0, 1)])
    assert scores.lengths.tolist() == [20, 520]


def test_start_from_sets_the_network_over_the_preset_and_under_the_caller(monkeypatch):
    def settings_for(policy, settings):
        return {"hidden": policy.network.hidden, "sigma": 0.7}

    train(env=WALKER, hidden=[3], max_episode_steps=2)
    monkeypatch.setattr(ES, "settings_for", settings_for)
    config = configure("es", WALKER, None, {"preset": "paper", "start_from": "run", "sigma": 0.2})
    assert (config.settings["hidden"], config.settings["sigma"]) == ((3,), 0.2)


def test_another_id_gets_the_options_that_it_takes():
    run = train(options={"pay": 4, "extra": 1})
    assert evergym.evaluate(run, 1, env=LONG)["mean"] == 4 * 8
    assert run.environment(env=PLAIN).options == {"pay": 4}


def test_none_and_tuples_survive_the_config_file():
    options = {"pay": None, "extra": {"a": None, "b": [1, None], "c": (2, (3, None))}}
    run = train(options=options)
    assert run.config.options == options
    assert evergym.evaluate(run, 1)["mean"] == run.summary["score"] == -3
    assert train("again", config=run.folder.config).config.options == options


def test_none_is_written_only_where_it_is_not_the_default():
    config = saved_config("poet", WALKER, optimiser_settings={"sigma": None})
    assert config.settings["optimiser_settings"] == {"sigma": None}
    assert "layout_seed" not in tomllib.loads(config.to_toml().decode())["task"]


@pytest.mark.parametrize("wrap", [None, "none", ["none"]])
def test_none_removes_a_presets_wrappers(wrap):
    assert configure("rl2", SINGLE, None, {}).wrap
    assert configure("rl2", SINGLE, None, {"wrap": wrap}).wrap == ()


def test_a_run_names_the_module_that_registers_its_id_and_never_imports_it(tmp_path, monkeypatch):
    source = "import gymnasium\nspec = gymnasium.spec('test/Short-v0')\n"
    source += "gymnasium.register('Mine-v0', spec.entry_point, max_episode_steps=4)\n"
    (tmp_path / "my_ids.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    train(env="my_ids:Mine-v0", options={"pay": 2})
    del sys.modules["my_ids"], gym.registry["Mine-v0"]
    for command in evergym.evaluate, evergym.watch, evergym.resume, evergym.report:
        with pytest.raises(evergym.EvergymError, match=r"import my_ids.*--env my_ids:Mine-v0"):
            command("run")
    assert "my_ids" not in sys.modules
    assert evergym.evaluate("run", 1, env="my_ids:Mine-v0")["mean"] == 8
    del sys.modules["my_ids"], gym.registry["Mine-v0"]


def test_greedy_evaluation_takes_the_likeliest_action(monkeypatch):
    run = train(options={"pay": 0, "bonus": 1})
    network = evergym.Network(Counter.observation_space, Counter.action_space, (), samples=True)
    evergym.Policy(network, np.float32([0, 0, 0, 0.2])).save(run.folder.policy("mine"))
    sampled = evergym.evaluate(run, 200, policy="mine")["mean"]
    assert sampled == pytest.approx(3 / (1 + np.exp(-0.2)), abs=0.25)
    assert evergym.evaluate(run, 20, policy="mine", deterministic=True)["returns"] == [3] * 20

    actions, step = [], Counter.step
    monkeypatch.setattr(Counter, "step", lambda env, a: actions.append(a) or step(env, a))
    monkeypatch.setattr(Counter, "metadata", {"render_modes": ["rgb_array"], "render_fps": 10})
    evergym.watch(run, "a.gif", policy="mine", deterministic=True, max_episode_steps=30)
    assert actions == [1] * 30


def test_json_holds_nothing_that_a_reader_of_doubles_changes(tmp_path):
    data = {"seed": 2**53 - 1, "task": {"layout_seed": 2**63 - 1}, "loss": [np.nan, np.inf]}
    text = to_json(data)
    assert json.loads(text, parse_int=float) == {
        "seed": 2**53 - 1,
        "task": {"layout_seed": "9223372036854775807"},
        "loss": [None, None],
    }
    (tmp_path / "a.json").write_text(text)
    assert read_json(tmp_path / "a.json")["task"] == data["task"]


def test_an_exported_suite_keeps_its_layouts_and_a_rounded_one_is_refused():
    run = old_run("poet")
    tasks = [run.environment(name).task for name in run.summary["ranking"]]
    assert tasks[0].layout_seed > 2**53
    path = evergym.export_suite(run, unsolved=True)
    path.write_text(json.dumps(json.loads(path.read_text(), parse_int=float)))
    assert find_suite(path, tasks[0]).tasks == tasks
    edit(path, f'"{tasks[0].layout_seed}"', str(tasks[0].layout_seed))
    assert find_suite(path, tasks[0]).tasks == tasks
    edit(path, str(tasks[0].layout_seed), str(float(tasks[0].layout_seed)))
    with pytest.raises(evergym.EvergymError, match="rounded its layout_seed"):
        find_suite(path, tasks[0])


@pytest.mark.parametrize("is_terminal", [False, True])
@pytest.mark.parametrize("error", [BrokenPipeError(), OSError(errno.EIO, ""), ValueError("closed")])
def test_a_broken_stderr_costs_nothing(monkeypatch, error, is_terminal):
    class Broken(io.StringIO):
        def write(self, text):
            raise error

        def isatty(self):
            return is_terminal

    monkeypatch.setattr(sys, "stderr", Broken())
    assert json.loads(train(progress=True).folder.summary.read_text())["score"] == 3


def test_no_output_replaces_a_runs_file_or_an_input(tmp_path):
    run, other = old_run("poet"), train()
    run.folder.report.write_text("the report")
    (tmp_path / "link").symlink_to(run.path)
    evergym.load_policy(SUMO).save("agent.html")
    before = files_of(tmp_path)
    for command in (
        lambda: evergym.export_suite(run, run.folder.summary, unsolved=True),
        lambda: evergym.export_suite(run, "link/manifest.json", unsolved=True),
        lambda: evergym.export_suite(run, "poet/../run/summary.json", unsolved=True),
        lambda: evergym.report(other, out=run.folder.report),
        lambda: evergym.report(run, other, out=run.folder.report),
        lambda: evergym.tournament("bundled", out=run.folder.report),
        lambda: evergym.tournament("bundled", "agent.*", out="agent.html"),
        lambda: evergym.watch(run, run.folder.policies / "a.gif"),
        lambda: evergym.landscape(run, run.folder.tensorboard / "a.png"),
        lambda: evergym.controls(run, out=run.folder.policies),
        lambda: train(run.folder.policies),
    ):
        with pytest.raises(evergym.EvergymError, match="choose another path"):
            command()
    assert files_of(tmp_path) == before


@pytest.mark.parametrize("default", ["mean", "best"])
def test_the_score_is_that_of_whichever_policy_is_saved_as_the_default(default):
    run = evergym.train(
        "cma-es", "DoubleCartPole-v0", "run", steps=1, max_episode_steps=200, **QUIET
    )
    scores = {name: evergym.evaluate(run, 1, policy=name)["mean"] for name in ("mean", "best")}
    assert scores["mean"] != scores["best"]
    shutil.copy(run.folder.policy(default), run.folder.policy("default"))
    for _ in "with summary.json", "without":
        summary = evergym.Run("run").summary
        assert (summary["policy"], summary["score"]) == (default, pytest.approx(scores[default]))
        run.folder.summary.unlink(missing_ok=True)


def test_a_metric_that_is_not_finite_is_written_as_null(monkeypatch):
    iterate = ES.iterate
    monkeypatch.setattr(ES, "iterate", lambda self: iterate(self) | {"loss": np.float32("nan")})
    assert '"loss": null' in train().folder.metrics.read_text()


def test_weights_that_are_not_finite_leave_the_last_good_files(tmp_path, monkeypatch):
    run = train(steps=1000, callbacks=[lambda _: False])
    before = files_of(tmp_path)
    iterate = ES.iterate

    def diverge(self):
        metrics = iterate(self)
        self.agent_state.weights[0] = np.nan
        return metrics

    monkeypatch.setattr(ES, "iterate", diverge)
    with pytest.raises(evergym.EvergymError, match="weights are not finite"):
        evergym.resume(run, callbacks=[lambda _: False], **QUIET)
    assert files_of(tmp_path) == before


class Diverging(evergym.Algorithm):
    """A plugin that checks nothing itself. Its weights become NaN in the third iteration."""

    class Config(evergym.Settings):
        keeps_policy: bool = False

    def __init__(self, config, rollout, rng):
        super().__init__(config, rollout, rng)
        self.network = evergym.Network(rollout.observation_space, rollout.action_space, ())
        self.weights = np.zeros(self.network.num_weights, np.float32)
        self.first_policy = evergym.Policy(self.network, self.weights)

    def iterate(self):
        self.weights += 1 if self.weights[0] < 2 else np.nan
        return {}

    def agents(self):
        policy = self.first_policy  # its weights change in place
        if not self.config.keeps_policy:
            policy = evergym.Policy(self.network, self.weights.copy())
        return {"best": evergym.Agent(policy, self.rollout.env.task)}

    def state(self):
        return {"weights": self.weights}

    def restore(self, state):
        self.weights[:] = state["weights"]


@pytest.mark.parametrize("keeps_policy", [False, True])
def test_a_plugin_that_diverges_leaves_its_last_good_checkpoint(monkeypatch, keeps_policy):
    load = plugins.load
    monkeypatch.setattr(
        plugins, "load", lambda group, name: Diverging if name == "es" else load(group, name)
    )
    monkeypatch.setattr("evergym.runs.loop.CHECKPOINT_SECONDS", 0)
    callbacks = [lambda row: row["iteration"] < 3]
    with pytest.raises(evergym.EvergymError, match="weights are not finite"):
        evergym.train("es", SHORT, "run", keeps_policy=keeps_policy, callbacks=callbacks, **QUIET)
    run = evergym.Run("run")
    assert [row["iteration"] for row in run.metrics] == [1, 2]
    assert (run.folder.read_checkpoint()["algorithm"]["weights"] == 2).all()
    assert (run.policy().weights == 2).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_score_that_is_not_finite_is_refused():
    with pytest.raises(evergym.EvergymError, match="finite"):
        evergym.evaluate(train(), 2, options={"pay": 1e308})


@pytest.mark.parametrize("way", ["resume", "again"])
def test_an_interrupted_series_goes_on(way):
    def series(out, **settings):
        settings = {"steps": 18, "population": 2, "options": {"bonus": 1}} | QUIET | settings
        return evergym.train_seeds("es", SHORT, out, [2, 10, 11], **settings)

    rows = []

    def interrupt(row):
        rows.append(row)
        if len(rows) == 4:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt, match='evergym resume "broken"'):
        series("broken", callbacks=[interrupt])
    runs = evergym.resume("broken", **QUIET) if way == "resume" else series("broken")
    for run, whole in zip(runs, series("whole"), strict=True):
        assert run.written_summary() | {"seconds": 0} == whole.summary | {"seconds": 0}
        assert (run.policy().weights == whole.policy().weights).all()
    with pytest.raises(evergym.EvergymError, match="a run with other settings"):
        series("broken", sigma=0.5)
    with pytest.raises(evergym.EvergymError, match="already taken 18 steps"):
        evergym.resume("broken", steps=6, **QUIET)
    longer = evergym.resume("broken", steps=30, **QUIET)
    assert [run.summary["steps"] for run in longer] == [30, 30, 30]


def test_seeds_are_pooled_whatever_constants_they_hid():
    settings = {"steps": 1, "population": 2, "max_episode_steps": 5} | QUIET
    small = evergym.train_seeds("es", SINGLE, "small", [0, 1], hide=0.1, **settings)
    large = evergym.train_seeds("es", SINGLE, "large", [2, 3], hide=0.3, **settings)
    assert small[0].config.task != small[1].config.task
    assert seed_groups(small + large) == {"small": small, "large": large}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    8,", "    9,", r"does not fit its checkpoint \(hidden was \[8\]"),
        ("population = 2", "population = 'two'", r"config\.toml: setting population = 'two'"),
        ("population = 2", "populace = 2", r"config\.toml: .*did you mean 'population'"),
        ("seed = 0", "seed = -1", r"config\.toml: setting seed"),
        ('"es"', '"ez"', r"config\.toml: unknown algorithm"),
        ("[task]", "[task", r"config\.toml is not a UTF-8 TOML file"),
    ],
)
def test_a_bad_edit_to_the_config_is_named(tmp_path, old, new, message):
    edit(train(hidden=[8]).folder.config, old, new)
    before = files_of(tmp_path)
    with pytest.raises(evergym.EvergymError, match=message):
        evergym.resume("run", steps=100, **QUIET)
    assert files_of(tmp_path) == before


def test_a_harmless_edit_to_the_config_takes_effect():
    edit(train().folder.config, "population = 2", "population = 4")
    assert evergym.resume("run", steps=7, **QUIET).summary["steps"] == 2 * 3 + 4 * 3
