"""PPO against stock Stable-Baselines3, and stock Stable-Baselines3 on our ids."""

import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import DOUBLE, LARGE, SINGLE, SMALL, WALKER
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

import evergym
from evergym.algorithms.ppo.config import PPOConfig
from evergym.algorithms.ppo.learner import PPOLearner
from evergym.algorithms.ppo.model import build_model, sb3_arguments
from evergym.cli.main import main

TINY = {"num_envs": 6, "n_steps": 16, "batch_size": 96, "n_epochs": 2, "lstm_hidden_size": 20}


def learner(env_id, **settings):
    config = PPOConfig(**TINY | settings)
    return PPOLearner(config, evergym.environment(env_id), 1, np.random.default_rng(0))


@pytest.mark.parametrize("critic", ["lstm", "shared", "feedforward"])
def test_recurrent_ppo_makes_the_stock_update(critic, monkeypatch):
    """With one minibatch, the order of its rows does not matter."""
    monkeypatch.setattr(np.random, "randint", lambda *_: 0)  # where stock cuts one sequence in two
    config, weights = PPOConfig(**TINY, recurrent=True, critic=critic, encoder=16), []
    for fast in True, False:
        env = evergym.make_sb3_env(SMALL, 6, seed=0)
        torch.manual_seed(0)
        model = (
            build_model(config, env)
            if fast
            else RecurrentPPO("MlpLstmPolicy", env, **sb3_arguments(config))
        )
        before = torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()
        weights.append(
            torch.nn.utils.parameters_to_vector(model.learn(192).policy.parameters()) - before
        )
    assert weights[0].abs().max() > 1e-3
    torch.testing.assert_close(*weights, atol=2e-5, rtol=0)


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        (SMALL, {"encoder": 32, "relu": True, "normalise": False}),
        (SMALL, {}),
        (WALKER, {}),
        ("Pendulum-v1", {"hidden": []}),
    ],
)
def test_the_saved_policy_acts_as_the_torch_one(tmp_path, env_id, settings, recurrent):
    trained = learner(env_id, recurrent=recurrent, learning_rate=0.02, **settings)
    trained.learn(0)
    trained.policy().save(tmp_path / "p.safetensors")
    policy, envs = evergym.load_policy(tmp_path / "p.safetensors"), gym.make_vec(env_id, 8)
    observations, states, starts = envs.reset(seed=0)[0], [None, None], np.ones(8, bool)
    for _ in range(25):
        actions, states[0] = policy.predict(observations, states[0], starts, deterministic=True)
        normalised = trained.vec_normalize.normalize_obs(observations)
        torch_actions, states[1] = trained.model.predict(
            normalised, states[1], starts, deterministic=True
        )
        if env_id == "Pendulum-v1":  # its torque is from -2 to 2, and the learner's from -1 to 1
            torch_actions = 2 * torch_actions
        assert actions == pytest.approx(torch_actions, abs=1e-4)
        observations, _, starts, _, _ = envs.step(actions)


def test_a_policy_samples_from_its_softmax_as_a_rollout_does():
    rollout, logits = evergym.Rollout(evergym.environment(SMALL)), np.linspace(0, 2, 11)
    network = evergym.Network(rollout.observation_space, rollout.action_space, (), samples=True)
    policy = evergym.Policy(network, np.r_[np.zeros(742 * 11), logits])
    policy.seed(5)
    drawn = policy.predict(np.zeros((20_000, 742)))[0]
    assert np.bincount(drawn) / 20_000 == pytest.approx(
        np.exp(logits) / np.exp(logits).sum(), abs=0.01
    )
    [episode] = rollout.record([evergym.Job(policy, rollout.env.task, 5)], 200)
    assert (episode.actions[:, 0] == drawn[: len(episode.actions)]).all()


@pytest.mark.parametrize("algorithm", ["ppo", "recurrent-ppo"])
def test_it_learns_to_craft_and_its_policy_needs_no_torch(tmp_path, algorithm):
    run = evergym.train(
        algorithm, SMALL, tmp_path, steps=200_000, threads=1, report=algorithm == "ppo"
    )
    assert run.summary["mean_level"] == run.summary["score"] > 1.5
    assert sum(run.summary["episodes_by_level"]) == run.summary["episodes"] > 5000
    program = f"import sys, evergym; evergym.evaluate({str(tmp_path)!r}, 3)"
    program += "; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
    if algorithm == "ppo":
        page = run.folder.report.read_text("utf-8")
        assert all(
            text in page
            for text in ("<video", "The best of 500", "diamond pickaxe", "share reaching")
        )


@pytest.mark.parametrize("algorithm", ["recurrent-ppo", "rnd", "byol-hindsight"])
@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        (SMALL, {"observation": "pixels", "view": 3}),
        ("Blackjack-v1", {}),
        (DOUBLE, {"wrap": "remote-tv"}),
    ],
)
def test_it_trains_and_resumes_on_any_spaces(tmp_path, algorithm, env_id, options):
    run = evergym.train(algorithm, env_id, tmp_path, steps=96, report=False, **TINY, **options)
    assert evergym.resume(run, steps=192, report=False).summary["steps"] == 192


class Switches(gym.Env):
    """Pays for the first action entry that is high, and the second that is low."""

    observation_space = gym.spaces.Discrete(1)

    def __init__(self, space):
        self.action_space = space

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert action in self.action_space
        return 0, float(action[0] - action[1]), True, False, {}


@pytest.mark.parametrize(
    ("space", "best"),
    [
        (gym.spaces.MultiBinary(2), [1, 0]),
        (gym.spaces.MultiDiscrete([2, 3], start=[1, -1]), [2, -1]),
    ],
)
def test_it_learns_several_choices_at_once(monkeypatch, space, best):
    monkeypatch.setitem(
        gym.registry,
        "Switches-v0",
        gym.envs.registration.EnvSpec("Switches-v0", lambda: Switches(space)),
    )
    trained = learner("Switches-v0", recurrent=True, learning_rate=0.01)
    for _ in range(4):
        trained.learn(0)
    assert trained.policy().predict(0, deterministic=True)[0].tolist() == best


def test_training_leaves_the_global_streams_and_threads_alone():
    def globals_now():
        return (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            torch.get_num_threads(),
        )

    before = globals_now()
    learner(SMALL, bonus="byol-hindsight").learn(0)
    assert globals_now() == before


def test_the_thinning_sweep_plots_and_goes_on(tmp_path):
    flags = [
        "thinning",
        "ppo",
        SMALL,
        "--every",
        "1",
        "5",
        "--steps",
        "8192",
        "--no-report",
        "--out",
        str(tmp_path),
    ]
    assert main(flags) == main(flags) == 0
    assert main([*flags, "--seed", "1"]) == 2
    assert list(json.loads((tmp_path / "thinning.json").read_text())) == ["1", "5"]
    assert evergym.Run(tmp_path / "every-5").config.options["reward_every"] == 5
    assert (tmp_path / "thinning.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"device": "cuda:99"}, "cannot use device 'cuda:99'"),
        ({"device": "gpu"}, "cannot use device 'gpu'"),
        ({"bonus": "rdn"}, "did you mean 'rnd'"),
        ({"bonus": "rnd", "bonus_settings": {"horizon": 2}}, "unknown setting 'horizon'"),
        ({"recurrent": True, "batch_size": 100}, "must be a multiple of n_steps"),
        ({"n_steps": 100_000}, "lower num_envs or n_steps"),
    ],
)
def test_refusals_come_before_any_file(tmp_path, settings, cause):
    with pytest.raises(evergym.EvergymError, match=cause):
        evergym.train("ppo", LARGE, tmp_path / "run", **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("env_id", [WALKER, SMALL])
def test_a_learner_that_diverges_says_so(tmp_path, env_id):
    with pytest.raises(evergym.EvergymError, match="no longer finite: lower learning_rate"):
        evergym.train("ppo", env_id, tmp_path, steps=50_000, learning_rate=1e30, report=False)
    with pytest.raises(ValueError, match="loc"):  # the user's actions checks are back on
        torch.distributions.Normal(torch.nan, 1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("algorithm", ["recurrent-ppo", "rnd", "byol-explore", "byol-hindsight"])
def test_a_run_on_a_gpu_uses_it_and_resumes_on_the_cpu(tmp_path, algorithm):
    torch.cuda.reset_peak_memory_stats()
    run = evergym.train(algorithm, SMALL, tmp_path, steps=50_000, device="cuda", report=False)
    assert torch.cuda.max_memory_allocated() > 10**7
    assert evergym.resume(run, steps=70_000, device="cpu", report=False).summary["steps"] >= 70_000


@pytest.mark.parametrize(
    ("model_class", "policy", "env_id", "options"),
    [
        (PPO, "MlpPolicy", WALKER, {}),
        (PPO, "CnnPolicy", SMALL, {"observation": "pixels"}),
        (SAC, "MlpPolicy", SINGLE, {}),
        (MaskablePPO, "MlpPolicy", SMALL, {}),
        (RecurrentPPO, "MlpLstmPolicy", LARGE, {}),
    ],
)
@pytest.mark.parametrize("native", [True, False])
def test_stock_sb3_runs_on_our_ids(model_class, policy, env_id, options, native):
    options = options | {"max_episode_steps": 20}
    env = (
        evergym.make_sb3_env(env_id, 2, 0, **options)
        if native
        else make_vec_env(env_id, 2, 0, env_kwargs=options)
    )
    env = VecNormalize(env) if policy == "MlpPolicy" else env
    sizes = (
        {"learning_starts": 50, "buffer_size": 100}
        if model_class is SAC
        else {"n_steps": 32, "n_epochs": 1}
    )
    model = model_class(policy, env, seed=0, **sizes).learn(64)
    _, lengths = evaluate_policy(model, env, 2, return_episode_rewards=True)
    assert 0 < max(lengths) <= 20
    if model_class is MaskablePPO:
        masks = model.rollout_buffer.action_masks.reshape(-1, 11)
        assert masks.mean() < 0.5
        assert masks[range(64), model.rollout_buffer.actions.ravel().astype(int)].all()
