"""Evolution strategies."""

import numpy as np
import pytest
import torch
from helpers import WALKER
from hypothesis import given
from hypothesis import strategies as st

import evergym
from evergym.algorithms.evolution.es import ES, ESConfig, centred_ranks
from evergym.rollout.jobs import noise_table


def make_es(env_id, **settings):
    rollout = evergym.Rollout(evergym.environment(env_id, max_episode_steps=30))
    return ES(ESConfig(**settings), rollout, np.random.default_rng(0))


@given(st.lists(st.integers(-3, 3), min_size=2))
def test_ranks_count_the_worse_and_half_of_the_equal(returns):
    expected = [sum(b < a for b in returns) + (returns.count(a) - 1) / 2 for a in returns]
    assert centred_ranks(np.array(returns)) == pytest.approx(
        np.array(expected) / (len(returns) - 1) - 0.5
    )


def test_equal_returns_give_no_gradient():
    es = make_es("MountainCar-v0", weight_decay=0)  # every short episode scores -30
    before = es.state()["weights"]
    es.iterate()
    assert (es.state()["weights"] == before).all()


def test_steps_follow_the_papers_gradient_through_torchs_adam(monkeypatch):
    es = make_es(WALKER, population=16, sigma_decay=0.5, sigma_min=0.03, learning_rate_decay=1)
    batches = []
    run = es.rollout.run

    def run_and_record(jobs, **_):
        scores = run(jobs)
        batches.append((jobs, scores))
        return scores

    monkeypatch.setattr(es.rollout, "run", run_and_record)
    weights = torch.tensor(es.state()["weights"])
    adam = torch.optim.Adam([weights], es.config.learning_rate, weight_decay=0.01, eps=1e-12)
    for sigma in 0.1, 0.05, 0.03:
        es.iterate()
        jobs, scores = batches[-1]
        assert [job.sigma for job in jobs] == [sigma, -sigma] * 8
        assert [(j.seed, j.noise) for j in jobs[::2]] == [(j.seed, j.noise) for j in jobs[1::2]]
        noise = [
            np.sign(j.sigma) * noise_table(len(weights))[j.noise :][: len(weights)] for j in jobs
        ]
        ranks = scores.returns.argsort().argsort() / 15 - 0.5
        weights.grad = -torch.tensor(ranks @ noise / (8 * sigma)).float()
        adam.step()
        assert es.state()["weights"] == pytest.approx(weights.numpy(), abs=1e-4)


@pytest.mark.parametrize("recurrent", [False, True])
def test_es_learns_cartpole(tmp_path, recurrent):
    run = evergym.train(
        "es",
        "CartPole-v1",
        tmp_path,
        steps=100_000,
        max_episode_steps=200,
        recurrent=recurrent,
        report=False,
    )
    assert run.metrics[0]["mean_return"] < 80
    assert run.summary["score"] > 170


def test_es_learns_to_walk(tmp_path):
    run = evergym.train("es", WALKER, tmp_path, steps=7e6, roughness=0, report=False)
    assert run.summary["score"] > 150


@pytest.mark.parametrize(
    "env_id", ["Blackjack-v1", "FrozenLake-v1", "CliffWalking-v1", "Pendulum-v1"]
)
def test_es_runs_on_any_kind_of_space(tmp_path, env_id):
    run = evergym.train(
        "es", env_id, tmp_path, steps=100, population=4, max_episode_steps=20, report=False
    )
    env = evergym.environment(env_id).simulator()
    assert run.policy().predict(env.observation_space.sample())[0] in env.action_space
