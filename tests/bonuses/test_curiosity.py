"""Each bonus does what its name says, and gets credit in PPO."""

import copy

import numpy as np
import pytest
import torch
from helpers import SMALL
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from torch.nn.functional import one_hot
from torch.nn.utils import parameters_to_vector

import evergym
from evergym.bonuses.critic import IntrinsicCritic, Transitions
from evergym.bonuses.settings import RND, BYOLExplore, BYOLHindsight, Constant
from evergym.core.bonus import Steps

CURIOUS = ["rnd", "byol-explore", "byol-hindsight"]
LANES, STEPS, ROOMS, NOISE = 32, 8, 8, 4


def walk(shift=1, noisy=True):
    """Action 0 leads `shift` rooms on. Action 1 stays, and shows one of a few random signs."""
    actions = torch.randint(2, (LANES, STEPS))
    moves = torch.cat([torch.randint(ROOMS, (LANES, 1)), shift * (1 - actions)], dim=1)
    signs = one_hot(torch.randint(NOISE, (LANES, STEPS)), NOISE) * actions[..., None] * noisy
    observations = torch.cat(
        [one_hot(moves.cumsum(1) % ROOMS, ROOMS), torch.cat([0 * signs[:, :1], signs], 1)], 2
    ).float()
    starts = (torch.arange(STEPS) == 0).expand(LANES, -1)
    return Steps(
        observations[:, :-1], one_hot(actions, 2).float(), observations[:, 1:], starts, slice(LANES)
    )


@pytest.fixture(autouse=True)
def one_thread():
    """These networks are too small to share."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def trained(bonus, updates, **world):
    torch.manual_seed(0)
    model = bonus.build(LANES, ROOMS + NOISE, 2)
    for _ in range(updates):
        model.learn(walk(**world))
    return model


def errors_by_action(model, steps):
    errors = copy.deepcopy(model).learn(steps)
    return [errors[steps.actions[..., action] > 0].mean().item() for action in (0, 1)]


def test_hindsight_is_bored_by_noise_and_surprised_by_a_new_rule():
    small = {"horizon": 1, "bonus_width": 64, "embedding": 16, "belief": 32, "target_rate": 1}
    explore, hindsight = trained(BYOLExplore(**small), 300), trained(BYOLHindsight(**small), 1500)
    known, lured = errors_by_action(explore, walk())
    _, faded = errors_by_action(hindsight, walk())
    surprised, _ = errors_by_action(hindsight, walk(shift=3))
    assert lured > 10 * known
    assert faded < lured / 4
    assert surprised > 8 * faded


def test_rnd_is_surprised_by_what_it_has_not_seen():
    familiar, new = errors_by_action(trained(RND(), 150, noisy=False), walk())
    assert new > 20 * familiar


@pytest.mark.parametrize("bonus", [RND(), BYOLExplore(), BYOLHindsight()], ids=CURIOUS)
def test_trained_parts_change_and_the_target_is_frozen_or_slow(bonus):
    before, after = (dict(trained(bonus, updates).named_parameters()) for updates in (0, 1))
    for name, first in before.items():
        if not name.startswith("target"):
            assert (after[name] != first).any() or name == "critic.1.2.bias", name
        elif isinstance(bonus, RND):
            assert (after[name] == first).all()
        else:
            online = after[name.replace("target", "encoder")]
            torch.testing.assert_close(after[name], 0.99 * first + 0.01 * online)


def test_a_steps_error_sums_the_predictions_that_land_on_it():
    model, steps = trained(BYOLExplore(horizon=3), 0), walk()
    model.prediction_losses = lambda states, targets: (states.sum(1) * 0 + 1,) * 2
    starts = steps.starts.clone()
    starts[:, 5] = True
    assert model.learn(steps._replace(starts=starts))[0].tolist() == [1, 2, 3, 3, 3, 1, 2, 3]


@pytest.mark.parametrize("episodic", [True, False])
def test_a_bonus_reaches_earlier_steps_and_crosses_ends_only_if_asked(episodic):
    critic = IntrinsicCritic(Constant(episodic=episodic), 3, 0.5)
    observations = torch.randn(1, 6, 3)
    dones = torch.arange(6)[None] == 1
    transitions = Transitions(
        observations, observations, dones, torch.zeros_like(dones), observations[:, 0]
    )
    bonuses = (torch.arange(6)[None] == 4).float()
    without = critic.learn(transitions, 0 * bonuses, minibatches=[])
    given = critic.learn(transitions, bonuses, minibatches=[])
    expected = [0 if episodic and t < 2 else (0.99 * 0.5) ** (4 - t) for t in range(5)] + [0]
    assert (given - without)[0].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("bonus", CURIOUS)
@pytest.mark.parametrize(
    ("model_class", "policy"), [(PPO, "MlpPolicy"), (RecurrentPPO, "MlpLstmPolicy")]
)
def test_in_a_users_script_weight_zero_is_plain_ppo(bonus, model_class, policy):
    def train(callback):
        shape = {"lstm_hidden_size": 8} if model_class is RecurrentPPO else {}
        model = model_class(
            policy,
            make_vec_env("CartPole-v1", 2),
            n_steps=32,
            n_epochs=1,
            seed=0,
            policy_kwargs=shape,
        )
        model.learn(128, callback)
        assert all(episode["r"] == episode["l"] for episode in model.ep_info_buffer)
        return parameters_to_vector(model.policy.parameters())

    plain = train(None)
    assert (train(evergym.Curiosity(bonus, intrinsic_weight=0)) == plain).all()
    assert (train(evergym.Curiosity(bonus)) != plain).any()


def test_the_bonus_sees_each_episodes_last_observation():
    curiosity = evergym.Curiosity("constant")
    PPO("MlpPolicy", evergym.make_sb3_env(SMALL, 4), n_steps=16, n_epochs=1).learn(64, curiosity)
    clock_before, clock_after = (
        curiosity._observations[..., -1],
        curiosity._next_observations[..., -1],
    )
    assert (clock_after == 0).any()
    assert not (clock_before == 0).any()
    assert np.isin((10 * (clock_before - clock_after)[clock_after < 1]).round(), 1).all()


def test_with_no_reward_curiosity_climbs_the_levels(tmp_path):
    run = evergym.train(
        "byol-hindsight", SMALL, tmp_path, steps=600_000, reward_every=0, threads=1, report=False
    )
    assert run.summary["score"] == 0
    assert run.summary["peak"]["mean_level"] > 0.6  # a random player: 0.2
    assert {"1", "2", "3"} <= run.metrics[-1]["model_error_by_level"].keys()


def test_an_off_policy_model_is_refused():
    with pytest.raises(evergym.EvergymError, match="on-policy model"):
        SAC("MlpPolicy", "Pendulum-v1", buffer_size=10).learn(1, evergym.Curiosity("rnd"))
