"""Landscapes and state graphs."""

import random
import runpy
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import DOUBLE, files_of
from PIL import Image

import evergym
from evergym.cli.main import main

REBER = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "reber.py"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return evergym.train("cma-es", DOUBLE, folder, velocities=False, report=False)


def plain_return(policy):
    env = gym.make(DOUBLE, velocities=False, max_episode_steps=150)
    observation, _ = env.reset()
    total = 0
    state = None
    ended = False
    while not ended:
        action, state = policy.predict(observation, state)
        observation, reward, *ends, _ = env.step(action)
        total += reward
        ended = any(ends)
    return total


def test_each_point_is_that_policys_return(run):
    changes = {"reward": "survival", "max_episode_steps": 150}
    landscape = evergym.landscape(
        run, weights=(2, 0, 3), span=(3, 1, 0.5), size=5, frames=3, **changes
    )
    policy = run.policy()
    assert landscape.fitness.shape == (3, 5, 5)
    assert landscape.fitness[1, 2, 2] == 150 > landscape.fitness.min()
    for (k, j, i), fitness in np.ndenumerate(landscape.fitness):
        weights = policy.weights.astype(float)
        weights[[2, 0, 3]] += [1.5 * (i - 2), 0.5 * (j - 2), 0.5 * (k - 1)]
        assert fitness == plain_return(replace(policy, weights=weights))
    assert [name.partition(": ")[2] for name in landscape.names] == [
        "angle_2 → h1.0",
        "x → h1.0",
        "last h1.0 → h1.0",
    ]


def test_the_commands_write_pictures(run, tmp_path, capsys):
    folder = str(run.path)
    assert main(["landscape", folder, "--size", "700", "--max-episode-steps", "5"]) == 0
    film = [
        "--weights",
        "1",
        "2",
        "4",
        "--size",
        "20",
        "--frames",
        "4",
        "--out",
        f"{tmp_path}/a.gif",
    ]
    assert main(["landscape", folder, *film]) == 0
    assert main(["state-graph", folder, "--states", "5", "--episodes", "2"]) == 0
    assert main(["eval", folder, "--suite", "generalisation"]) == 0
    assert main(["track", "--generations", "5", "--order", "3"]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("6 states", "generalisation passed", "offline error"))
    with (
        Image.open(run.path / "landscape-0-1.png") as still,
        Image.open(tmp_path / "a.gif") as film,
    ):
        assert min(still.size) > 700
        assert film.n_frames == 4
    assert (run.path / "state-graph.png").stat().st_size > 10_000


def test_a_state_graph_counts_every_step(run):
    graph = evergym.state_graph(run, episodes=3, states=6, max_episode_steps=200)
    assert (graph.num_states, graph.moves.total(), graph.visits[0]) == (7, 600, 3)
    smaller = evergym.state_graph(run, episodes=3, states=6, max_episode_steps=200, minimise=True)
    assert smaller.moves.total() == 600


@pytest.mark.parametrize("env", ["FrozenLake-v1", "BipedalWalker-v0"])
def test_any_recurrent_policy_has_a_graph_and_a_landscape(tmp_path, env):
    settings = {"recurrent": True, "hidden": [3, 2], "max_episode_steps": 20, "population": 2}
    run = evergym.train("es", env, tmp_path, steps=1, report=False, **settings)
    graph = evergym.state_graph(run, tmp_path / "graph.svg", episodes=2)
    assert graph.centres.shape == (graph.num_states, 5)
    assert evergym.landscape(run, tmp_path / "flat.png", size=3).fitness.shape == (3, 3)


def test_refusals_come_before_any_work(run, tmp_path, monkeypatch):
    forgetful = evergym.train("cma-es", DOUBLE, tmp_path, steps=1, report=False)
    before = files_of(run.path), files_of(tmp_path)
    monkeypatch.delattr(evergym.Rollout, "_play")
    for call, cause in [
        (lambda: evergym.landscape(run, True, weights=(0, 5)), "5 is out of range.*from 0 to 4"),
        (lambda: evergym.landscape(run, True, weights=(0, -1)), "-1 is out of range"),
        (lambda: evergym.landscape(run, True, weights=(1, 1)), "must differ"),
        (lambda: evergym.landscape(run, True, size=10**5), "size = 100000"),
        (lambda: evergym.landscape(run, tmp_path / "a.gif"), r"must end in \.png"),
        (lambda: evergym.landscape(run, tmp_path / "a.png", weights=(0, 1, 2)), r"end in \.gif"),
        (lambda: evergym.state_graph(forgetful, True), "has no memory"),
        (lambda: evergym.state_graph(run, True, states=0), "states = 0"),
        (lambda: evergym.evaluate(run, 5, suite="balance"), "its own episodes"),
    ]:
        with pytest.raises(evergym.EvergymError, match=cause):
            call()
    assert (files_of(run.path), files_of(tmp_path)) == before


def test_a_counter_minimises_to_its_parity():
    strings = np.random.default_rng(0).integers(2, size=(50, 12))
    hidden = [np.cumsum(string)[:, None] % 6 for string in strings]
    graph = evergym.StateGraph.from_sequences(
        hidden, strings, [counts[:, 0] % 2 for counts in hidden]
    )
    small = graph.minimised()
    transitions = {
        (small.outputs[s], x): small.outputs[t] for (s, x), t in small.transitions().items()
    }
    assert (graph.num_states, small.num_states) == (7, 3)
    assert transitions == {
        (s, x): str(int((s == "1") != (x == "1"))) for s in ("start", *"01") for x in "01"
    }


def test_the_reber_network_has_become_the_minimal_automaton():
    graph = REBER["learn_graph"](0).minimised()
    transitions = graph.transitions()
    rng = random.Random(1)
    visited = {"T": set(), "P": set()}
    for string in (REBER["embedded_string"](rng) for _ in range(300)):
        state = 0
        for position, symbol in enumerate(string):
            assert state == 0 or symbol in graph.outputs[state]
            state = transitions[state, symbol]
            if 1 <= position < len(string) - 2:
                visited[string[1]].add(state)
        assert graph.outputs[state] == "end"
    assert (graph.num_states, len(graph.moves)) == (20, 30)
    assert len(visited["T"]) == len(visited["P"]) == 8
    assert not visited["T"] & visited["P"]
