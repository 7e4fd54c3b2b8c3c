"""Games in which both players adapt, ratings, and population evolution."""

import json

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from helpers import SUMO, WALKER, WALKING_POLICY
from hypothesis import given
from hypothesis import strategies as st

import evergym
from evergym.cli.main import main
from evergym.registry.environments import game_environment
from evergym.rollout.matches import Contestant, GameBatch, game_results, play_games
from evergym.tournaments import evolution
from evergym.tournaments.ratings import rate_agents

BODIES = {"ant": (120, 8), "bug": (164, 12), "spider": (208, 16)}
SHORT = {"games": 2, "rounds": 2, "bouts": 1, "progress": False}


def constant_policy(body, action=0):
    """A policy whose every action is the same."""
    network = evergym.Network(*(gym.spaces.Box(-1, 1, (n,)) for n in BODIES[body]), [])
    weights = np.zeros(network.num_weights)
    weights[-network.num_actions :] = action
    return evergym.Policy(network, weights)


class Recorder(evergym.Frozen):
    """A strategy that keeps the episodes that it is given to learn from."""

    needs_steps = True

    def __init__(self, policy):
        super().__init__(policy)
        self.episodes = []

    def learn(self, episodes):
        self.episodes.append(episodes)


def test_a_batch_of_games_is_the_same_bouts_as_pettingzoos():
    policies = [constant_policy("ant"), constant_policy("ant", 0.5), constant_policy("spider")]
    recorders = [Recorder(policy) for policy in policies]
    contestants = {
        index: Contestant(recorder, recorder.policy.network)
        for index, recorder in enumerate(recorders)
    }
    arguments = {"creatures": ("ant", "spider"), "task": {"bout_steps": 90}}
    pairs = np.array([[1, 2], [0, 2], [1, 2]])
    wins = play_games(
        1, GameBatch(game_environment(SUMO, **arguments), contestants, pairs, 2, 2, 7)
    )
    assert [episodes.ends_round for episodes in recorders[2].episodes] == [False, True] * 2
    seeds = np.random.default_rng(7).integers(2**63, size=3).tolist()
    for lane, (first, _) in enumerate(pairs):
        single, won = pettingzoo.make("parallel", SUMO, **arguments), []
        for bout in range(4):
            observations, total = single.reset(seed=None if bout else seeds[lane])[0], np.zeros(2)
            while single.agents:
                both = zip(observations.items(), (policies[first], policies[2]), strict=True)
                observations, rewards, *_, infos = single.step(
                    {n: p.predict(x)[0] for (n, x), p in both}
                )
                total += [*rewards.values()]
            won.append([info["is_success"] for info in infos.values()])
            assert recorders[first].episodes[bout].returns[lane // 2] == pytest.approx(total[0])
            episodes = recorders[2].episodes[bout]
            assert episodes.returns[lane] == pytest.approx(total[1])
            assert (
                episodes.observations[lane, episodes.lengths[lane]] == observations["player_1"]
            ).all()
        assert wins[lane].tolist() == np.reshape(won, (2, 2, 2)).sum(1).tolist()
    assert wins.any()


def test_most_bouts_win_a_round_and_most_rounds_the_game():
    games = [[[3, 0], [1, 2], [0, 1]], [[1, 1], [0, 0], [1, 0]], [[2, 1], [0, 3], [1, 1]]]
    assert game_results(np.array(games)).tolist() == [-1, 1, 0]


def test_ratings_recover_hidden_skills():
    rng, skills = np.random.default_rng(0), np.array([1, 3, 0, 2.0])
    pairs = np.array([rng.choice(4, 2, replace=False) for _ in range(600)])
    outcomes = np.sign(skills[pairs] @ [1, -1] + rng.normal(size=600)).astype(int)
    ratings = rate_agents(4, pairs, outcomes)
    assert ratings[:, 0].argsort().tolist() == skills.argsort().tolist()
    assert np.ptp(rate_agents(2, np.array([[0, 1]] * 5), np.zeros(5, int))[:, 0]) < 1e-9


@given(st.integers(2, 5), st.integers(5, 40), st.integers(0, 99))
def test_evolution_keeps_its_size_and_never_revives_a_type(types, size, seed):
    rng = np.random.default_rng(seed)
    history = evolution.evolve(types, size, 6, 20, lambda *_: int(rng.integers(-1, 2)), rng)
    assert (history.sum(1) == size).all()
    assert np.ptp(history[0]) <= 1
    assert not history[1:][history[:-1] == 0].any()


@pytest.mark.parametrize("play_all", [False, True])
def test_evolution_follows_the_replicator_equation(play_all):
    rng, played = np.random.default_rng(0), []

    def play(pairs):
        """Type 1 wins three games in four."""
        played.append(len(pairs))
        return np.where(rng.random(len(pairs)) < 0.75, 1, -1) * (pairs[:, 0] - pairs[:, 1])

    pairs = np.array([[0, 1], [1, 0]] * 2000)
    referee = (
        evolution.playing_referee(play, 10_000, rng)
        if play_all
        else evolution.resampling_referee(pairs, play(pairs), rng)
    )
    shares = evolution.evolve(2, 10_000, 2, 10_000, referee, rng)[:, 1] / 10_000
    assert shares == pytest.approx(1 / (1 + np.exp(-np.arange(3))), abs=0.025)
    if play_all:  # each game of unlike types is played, and few more
        assert 7000 < sum(played) < 8200


def test_a_still_spider_comes_last_and_dies_out(tmp_path, capsys):
    for name, body in ("a", "ant"), ("<b>", "spider"), ("c", "bug"):
        constant_policy(body).save(tmp_path / f"{name}.safetensors")
    flags = "--games 2 --rounds 1 --bouts 1 --bout-steps 250 --evolve --population 30 --json"
    page = tmp_path / "t.html"
    assert (
        main(["tournament", str(tmp_path / "*.safetensors"), "--out", str(page), *flags.split()])
        == 0
    )
    results = json.loads(capsys.readouterr().out)
    assert results["games_won"] == [[0, 0, 1], [0, 0, 1], [0, 0, 0]]
    last = results["agents"][-1]
    assert (last["body"], last["policy"], last["population"][::10]) == ("spider", "MLP", [10, 0])
    assert "&lt;b&gt;.safetensors" in page.read_text()
    assert "results drawn from" in page.read_text()


def test_runs_enter_with_each_strategy(tmp_path, capsys):
    tiny = {"steps": 1, "bout_steps": 4, "report": False, "num_envs": 2, "start_from": None}
    tiny |= {"wrap": "drift(stage=[0, 1], every=2, rounds=True)", "opponent": ["still", "random"]}
    meta = evergym.train("meta-ppo", SUMO, tmp_path / "meta", warm_up=0, **tiny)
    rl2 = evergym.train("rl2", SUMO, tmp_path / "rl2", creatures="bug", batch_size=128, **tiny)
    arguments = SHORT | {"evolve": True, "play_all": True, "epochs": 1, "epoch_games": 5}
    results = evergym.tournament(meta, f"{rl2.path}:rl2", **arguments)
    assert {(agent["body"], agent["policy"], agent["strategy"]) for agent in results["agents"]} == {
        *(("ant", "MLP", name) for name in ("meta", "none", "tracking")),
        ("bug", "LSTM", "rl2"),
    }
    assert results["task"]["bout_steps"] == 4
    assert results == evergym.tournament(meta, rl2, threads=1, **arguments)
    capsys.readouterr()
    assert main(["eval", str(meta.path), "--repeats", "2"]) == 0
    rows = [row.split()[0] for row in capsys.readouterr().out.splitlines()[1:5]]
    assert rows == ["rounds", "1–1", "2–2", "last"]
    assert "share won" in evergym.report(meta).read_text()


def test_refusals(tmp_path):
    constant_policy("ant").save(ant := str(tmp_path / "ant.safetensors"))
    constant_policy("bug").save(bug := str(tmp_path / "bug.safetensors"))
    for agents, arguments, cause in [
        ([ant, ant], {}, "two agents or more, not 1"),
        ([ant, "nowhere"], {}, "'nowhere' is not a run"),
        ([ant, f"{bug}:meta"], {}, "unknown strategy 'meta'"),
        ([ant, WALKING_POLICY], {}, "24 observations and 4 actions, which fit none of ant"),
        ([ant, "bundled:nothing"], {}, "matches no bundled policy"),
        ([ant, bug], {"env": WALKER}, "not a game"),
        ([ant, bug], {"creatures": "ant"}, "takes no creatures"),
        ([ant, bug], {"rounds": 0}, "rounds"),
        ([ant, bug], {"games": 10_000, "rounds": 1000}, "the limit is"),
        ([ant, bug], {"play_all": True}, "add evolve"),
        ([ant, bug], {"out": tmp_path / "a.png"}, "must end in"),
    ]:
        with pytest.raises(evergym.EvergymError, match=cause):
            evergym.tournament(*agents, **arguments)
