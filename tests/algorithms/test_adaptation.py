"""The meta-learner, RL², tracking, and the protocol that compares them."""

import json

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from helpers import FADING, HEXAPOD, SINGLE, WALKING_POLICY
from scipy import stats

import evergym
from evergym.algorithms.meta.algorithm import MetaPPO
from evergym.algorithms.ppo.algorithms import PPO, RL2
from evergym.cli.main import main
from evergym.core.environment import Environment
from evergym.evaluation.adaptation import half_width
from evergym.learning.strategies import SamplingStrategy
from evergym.rollout.adaptation import begin_pass
from evergym.rollout.strategy_loop import play_episodes


class Aim(evergym.Task):
    target: float = 0
    strength: float = 1


class Dial(evergym.Simulator):
    """The reward is the action's nearness to a target that is never shown."""

    observation_space = Box(-np.inf, np.inf, (2,))

    def __init__(self, num_lanes, task, max_steps, num_threads, discrete=False):
        super().__init__(num_lanes, task)
        self.action_space = Discrete(3, start=-1) if discrete else Box(-2, 2, (1,))
        self.observations = np.zeros((num_lanes, 2), np.float32)
        self.steps, self.max_steps = np.zeros(num_lanes), max_steps

    def seed(self, lane, seed):
        pass

    def advance(self, orders, actions):
        stepped, begun = orders == evergym.STEP, orders == evergym.RESET
        self.steps = (self.steps + stepped) * ~begun
        self.observations[begun] = self.rewards[begun] = 0
        if stepped.any():
            targets, strengths = np.array([(t.target, t.strength) for t in self.tasks]).T
            effects = np.ravel(actions) * strengths
            self.rewards[stepped] = -abs(effects - targets)[stepped]
            self.observations[stepped, 0] = effects[stepped]
        self.observations[:, 1] = self.steps / self.max_steps
        # Lanes end at different times.
        self.truncated[...] = self.steps >= self.max_steps - np.arange(self.num_lanes) % 3


EITHER_WAY = evergym.drift({"target": [0.5, 0.75, 1]}, {"target": [-0.5, -0.75, -1]}, restart=True)


def dial(wrap=EITHER_WAY, steps=20, **options):
    return Environment("dial", Dial, Aim(target=0.5), options, steps, (wrap,))


def trained(algorithm_class, env, iterations, **settings):
    algorithm = algorithm_class(
        algorithm_class.Config(**settings), evergym.Rollout(env, 1), np.random.default_rng(0)
    )
    for _ in range(iterations):
        algorithm.iterate()
    return algorithm


def last_returns(env, strategy):
    return evergym.follow(env, strategy, repeats=12).returns[..., -1].mean()


@pytest.mark.parametrize("discrete", [False, True])
def test_the_meta_learner_adapts_by_its_policy_gradient(discrete):
    env = dial(discrete=discrete)
    settings = {
        "hidden": 8,
        "batch_episodes": 18,
        "n_epochs": 2,
        "learning_rate": 0.01,
        "gamma": 0.1,
    }
    meta = trained(MetaPPO, env, 25, inner_steps=2, step_size=0.3, **settings)
    strategies = meta.strategies()
    # No policy that cannot tell the two apart has a mean above -19.
    assert last_returns(env, strategies["none"]) < -18
    assert last_returns(env, strategies["meta"]) > -10
    assert meta.learner.inner_loop.log_step_sizes.exp().sum() > 1


def test_gains_are_estimated_and_made_up_for():
    env = dial(evergym.drift({"strength": [1] * 3}, {"strength": [0.3] * 3}))
    settings = {"hidden": [], "inner_steps": 0, "n_epochs": 2, "learning_rate": 0.003}
    strategies = trained(MetaPPO, env, 60, gain_steps=2, gamma=0.1, **settings).strategies()
    assert last_returns(env, strategies["meta"]) > 0.5 * last_returns(env, strategies["none"])
    strong, weak = strategies["meta"].log_gains.view(2, -1)
    assert (weak - strong).exp().mean() == pytest.approx(0.3, rel=0.2)


def double_precision(learner):
    for parameter in learner.named_parameters().values():
        parameter.data = parameter.data.double()
    if learner.inner_loop.gain_estimator:
        learner.inner_loop.gain_estimator.double()


@pytest.mark.parametrize("recurrent", [False, True])
def test_the_meta_gradient_matches_finite_differences(recurrent):
    settings = {
        "hidden": [3, 2],
        "relu": False,
        "step_size": 0.2,
        "inner_clip": 10,
        "gain_steps": 2,
    }
    learner = trained(MetaPPO, dial(), 2, recurrent=recurrent, num_envs=3, **settings).learner
    double_precision(learner)
    buffer, _ = learner.collect_episodes()
    numbers = torch.tensor([1, 2, 3])
    lanes = torch.tensor([0, 1, 2])
    gains = learner.inner_loop.gain_estimator
    theta, _, log_steps, powers = learner.named_parameters().values()
    pair = buffer.episodes(numbers[:2], lanes[:2]), buffer.episodes(numbers[1:], lanes[:2])
    # gradcheck moves each entry in place.
    for loss, inputs in [
        (lambda *_: learner.meta_losses(buffer, numbers, lanes)[0], (theta, log_steps, powers)),
        (lambda *_: gains.meta_loss(*pair), (gains.log_steps[0], gains.model[-1].bias)),
    ]:
        assert torch.autograd.gradcheck(loss, inputs, atol=1e-7, rtol=1e-4)
        assert all(gradient.abs().max() > 1e-5 for gradient in torch.autograd.grad(loss(), inputs))


@pytest.mark.parametrize("recurrent", [False, True])
def test_training_sees_the_policy_that_acted(recurrent):
    settings = {"step_size": 0.1, "gain_steps": 1, "history": 2, "unadapted": 0.25, "num_envs": 4}
    learner = trained(MetaPPO, dial(steps=23), 2, recurrent=recurrent, **settings).learner
    buffer, _ = learner.collect_episodes()
    [minibatch] = buffer.episode_minibatches(99, learner.rng)
    assert learner.meta_losses(buffer, *minibatch)[2] < 1e-9
    batch = buffer.episodes(*minibatch)
    moved = learner.agent.log_ratios(learner.agent.parameters, batch).abs().amax((1, 2)) > 1e-4
    assert moved.tolist() == ((minibatch[0] > 1) & (minibatch[1] > 0)).tolist()


def test_an_episode_is_credited_with_those_that_follow():
    def advantages(credit):
        learner = trained(MetaPPO, dial(), 1, credit=credit, history=1).learner
        buffer, _ = learner.collect_episodes()
        return buffer.outer_data.advantages[1:, :, 0].flatten(), buffer.inner_data.returns[1:, :, 0]

    (plain, _), (credited, returns) = advantages(0), advantages(100)
    following = (returns[1:] - returns[1:].mean(1, keepdim=True)).flatten()
    assert np.corrcoef(credited[: len(following)], following)[0, 1] > 0.8
    assert np.corrcoef(plain[: len(following)], following)[0, 1] < 0.5


def test_rl2_adapts_by_its_memory():
    env = dial(steps=8)
    settings = {"n_steps": 16, "batch_size": 512, "hidden": [], "lstm_hidden_size": 16}
    rl2 = trained(RL2, env, 30, learning_rate=0.01, ent_coef=0, gamma=0.8, **settings)
    assert last_returns(env, rl2.strategies()["rl2"]) > -4.5  # without, it is at most -7


def test_a_fall_within_a_trial_ends_the_return_and_not_the_memory():
    env = evergym.environment(SINGLE, wrap="drift(mass_1=linear(1, 2, 50))")
    learner = trained(RL2, env, 1, num_envs=8, normalise_rewards=False, gae_lambda=1).learner
    buffer, falls = learner.model.rollout_buffer, np.array(learner.env.episode_terminations)
    assert falls.sum() > 8
    assert buffer.returns[falls] == pytest.approx(buffer.rewards[falls], abs=1e-5)
    assert not buffer.episode_starts[1:].any()


def test_rl2_is_tested_on_what_it_saw_in_training():
    env = dial(steps=8)
    rl2 = trained(RL2, env, 2, n_steps=8, batch_size=64, log_std_init=-30, num_envs=8)
    returns = evergym.follow(env, rl2.strategies()["rl2"], repeats=3).returns[0].sum(axis=1)
    trials = rl2.training_env().simulator(3)
    for lane in range(3):
        trials.seed(lane, 0)
    trials.inner._sequences[1] = trials.inner._sequences[0]
    frozen = evergym.Frozen(rl2.learner.policy())
    frozen.reset(3, np.random.default_rng(0))
    assert play_episodes(trials, frozen).returns == pytest.approx(returns, abs=1e-4)


@pytest.mark.parametrize(
    "shape",
    [{}, {"encoder": 8}]
    + [{"recurrent": True, "encoder": 8, "critic": c} for c in ("lstm", "shared", "feedforward")],
)
@pytest.mark.parametrize("discrete", [False, True])
def test_tracking_starts_from_stable_baselines3s_own_networks(shape, discrete):
    env = dial(discrete=discrete)
    learner = trained(PPO, env, 1, num_envs=4, n_steps=16, batch_size=32, **shape).learner
    agent, simulator = learner.actor_critic(), env.simulator()
    strategy = SamplingStrategy(agent)
    strategy.needs_steps = True
    begin_pass(simulator, strategy, [0], np.random.default_rng(0))
    episode = play_episodes(simulator, strategy)
    batch = agent.make_batch(episode, agent.parameters, agent.critic_weights)
    observations = torch.tensor(learner.vec_normalize.normalize_obs(episode.observations[0, :-1]))
    memory = ()
    if "recurrent" in shape:
        blank = (torch.zeros(1, 1, 64),) * 2
        memory = type(learner.model._last_lstm_states)(blank, blank), torch.zeros(20)
    with torch.no_grad():
        # The learner counts the choices from 0, and has the range from -2 to 2 as -1 to 1.
        actions = torch.tensor(episode.actions[0] + 1 if discrete else episode.actions[0] / 2)
        values, log_probs, _ = learner.model.policy.evaluate_actions(observations, actions, *memory)
    assert batch.log_probs[0].sum(-1) == pytest.approx(log_probs, abs=1e-4)
    assert (batch.returns - batch.advantages)[0] == pytest.approx(values[:, 0], abs=1e-4)


def test_advantages_are_those_of_the_definition():
    agent = trained(MetaPPO, dial(), 1).learner.agent
    rng, lengths, terminated = np.random.default_rng(0), np.array([13, 5, 5]), [False, True, False]
    rewards = rng.normal(size=(3, 13)) * (np.arange(13) < lengths[:, None])
    observations = rng.normal(size=(3, 14, 2))
    episodes = evergym.Experience(
        observations, rewards, rewards, None, lengths, np.array(terminated), None
    )
    batch = agent.make_batch(episodes, agent.parameters, agent.critic_weights)
    critic = evergym.Policy(agent.critic, agent.critic_weights.detach().numpy())
    for lane, length in enumerate(lengths):
        values = critic.predict(agent.normalise(observations[lane, : length + 1]).numpy())[0][:, 0]
        values[-1] *= not terminated[lane]
        deltas = rewards[lane, :length] / agent.reward_scale + 0.99 * values[1:] - values[:-1]
        expected = [deltas[t:] @ (0.99 * 0.9) ** np.arange(length - t) for t in range(length)]
        assert batch.advantages[lane, :length] == pytest.approx(expected, abs=1e-4)


def test_tracking_learns_in_each_lane_apart_and_starts_over():
    env = dial(evergym.drift({"target": [1] * 12}, {"target": [-1] * 12}))
    tracking = trained(PPO, env, 1, hidden=[], gamma=0.1, tracking_rate=0.03).strategies()[
        "tracking"
    ]
    returns = evergym.follow(env, tracking, repeats=6).returns
    assert (returns[..., -1].mean(1) > 0.7 * returns[..., 0].mean(1)).all()
    assert (evergym.follow(env, tracking, repeats=6).returns == returns).all()


@pytest.mark.parametrize("name", ["meta", "tracking"])
@pytest.mark.parametrize("recurrent", [False, True])
def test_strategies_adapt_between_rounds_and_from_all_of_each(name, recurrent):
    env = dial(evergym.drift(target=[1, 1], every=3, rounds=True), steps=21)
    strategy = trained(MetaPPO, env, 2, recurrent=recurrent).strategies()[name]
    adapt = strategy.adapt
    steps = []
    used = []

    def count_steps_and_adapt(batch):
        steps.append(batch.mask.sum(1).tolist())
        return adapt(batch)

    strategy.adapt = count_steps_and_adapt
    simulator = env.simulator(3)
    begin_pass(simulator, strategy, [0] * 3, np.random.default_rng(0))
    for number in range(6):
        used.append(strategy.parameters.expand(3, -1).numpy().tobytes())
        play_episodes(simulator, strategy, number)
    assert [used.index(parameters) for parameters in used] == [0, 0, 0, 3, 3, 3]
    assert steps == [[63, 60, 57]] * 2


@pytest.mark.parametrize("algorithm_class", [PPO, MetaPPO, RL2])
@pytest.mark.parametrize("discrete", [False, True])
def test_a_learner_starts_from_a_policy(algorithm_class, discrete):
    env, small = dial(discrete=discrete), {"num_envs": 4, "n_steps": 16, "batch_size": 32}
    shape = {"recurrent": True, "relu": True, "encoder": 8, "hidden": [], "lstm_hidden_size": 4}
    first = trained(PPO, env, 2, **small, **shape).learner.policy()
    settings = (
        {"recurrent": True, "hidden": [8, 4]} if algorithm_class is MetaPPO else small | shape
    )
    algorithm = trained(algorithm_class, env, 0, **settings)
    algorithm.start_from(first)
    second = algorithm.learner.policy()
    observations = np.random.default_rng(0).normal(size=(5, 9, second.network.num_inputs))
    memories = None, None
    for rows in observations:
        pairs = zip((first, second), (rows[:, :2], rows), memories, strict=True)
        actions, memories = zip(*(p.predict(x, m, None, True) for p, x, m in pairs), strict=True)
        assert actions[0] == pytest.approx(actions[1], abs=1e-6)
    assert np.ptp(actions[0]) > 0 or discrete


def test_intervals():
    samples = np.random.default_rng(0).normal(size=(2, 9, 1))
    low, high = stats.ttest_1samp(samples[0, :, 0], 0).confidence_interval()
    assert half_width(samples[:1]) == pytest.approx([(high - low) / 2])
    assert half_width(samples + np.array([[[0]], [[100]]])) == pytest.approx(half_width(samples))


class Halting(evergym.Strategy):
    def reset(self, num_lanes, rng):
        self.lengths = []

    def act(self, observations, rewards, running):
        return np.zeros((len(running), 12))

    def learn(self, episodes):
        self.lengths.append(episodes.observations.shape)


def test_a_run_is_tested_on_held_out_legs(tmp_path, capsys):
    tiny = {"steps": 900, "warm_up": 0, "max_episode_steps": 5, "hidden": 8}
    run = evergym.train("meta-ppo", FADING, tmp_path / "meta", **tiny)
    page = run.folder.report.read_text()
    assert page.count("<video") == 3
    assert all(f"<td>{name}</td>" in page for name in ("meta", "none", "tracking"))
    result = evergym.evaluate(run, repeats=2, strategies={"mine": (mine := Halting())})
    assert result["sequences"] == tuple(f"{r}_left+{r}_right" for r in ("front", "middle", "back"))
    assert mine.lengths == [(6, 6, 35)] * 7
    meta, none = (np.array(result["strategies"][name]["returns"]) for name in ("meta", "none"))
    assert meta.shape == (3, 2, 7)
    assert meta[..., 0] == pytest.approx(none[..., 0], abs=1e-4)
    assert abs(meta - none)[..., 1:].min() > 0

    still = evergym.evaluate(run, 1, repeats=2, deterministic=True, strategies="none")
    frozen = evergym.follow(run.environment(held_out=True), evergym.Frozen(run.policy()), 2, 1)
    assert still["strategies"]["none"]["returns"] == pytest.approx(frozen.returns, abs=1e-4)

    capsys.readouterr()
    flags = ["--repeats", "1", "--episodes", "2", "--pairs", "train", "--strategy", "tracking"]
    assert main(["eval", str(run.path), *flags, "--json"]) == 0
    [tracking] = json.loads(capsys.readouterr().out)["strategies"].values()
    assert np.shape(tracking["returns"]) == (12, 1, 2)
    assert main(["watch", str(run.path), "--out", str(tmp_path / "pass.gif")]) == 0
    assert "mean" in evergym.evaluate(run, 2, env=HEXAPOD)


def test_any_policy_can_meet_a_drift(tmp_path, capsys):
    run = evergym.train("es", SINGLE, tmp_path, steps=1, population=4, report=False)
    wrap = "drift(half_length_1=linear(0.1, 5, 3))"
    assert main(["eval", str(run.path), "--wrap", wrap, "--repeats", "2"]) == 0
    heading, *rows = capsys.readouterr().out.splitlines()[1:5]
    assert heading.split() == ["episode", "none"]
    lengths = [evergym.evaluate(run, 1, half_length_1=n)["mean"] for n in (0.1, 2.55, 5)]
    assert [float(row.split()[1].replace(",", "")) for row in rows] == lengths
    for arguments, cause in [
        ({"repeats": 2}, "needs an environment that drifts"),
        ({"wrap": wrap, "strategies": "meta"}, "unknown strategy 'meta'"),
        ({"wrap": wrap, "strategies": {"mine": run.policy()}}, "not a Policy"),
        ({"wrap": wrap, "suite": "balance"}, "cannot follow a drift"),
        ({"wrap": wrap, "tracking_rate": 0.1}, "es has no tracking"),
        ({"wrap": "drift(mass_1=[1], every=3, rounds=True)", "episodes": 4}, "whole rounds of 3"),
        ({"env": FADING}, "observations have 4 numbers"),
    ]:
        with pytest.raises(evergym.EvergymError, match=cause):
            evergym.evaluate(run, **arguments)


@pytest.mark.parametrize(
    ("algorithm", "settings", "cause"),
    [
        ("meta-ppo", {"preset": "none"}, "needs an environment that drifts"),
        ("rl2", {"preset": "none"}, "needs an environment that drifts"),
        ("rl2", {"wrap": "drift(mass_1=[1, 2])", "recurrent": False}, "without an LSTM"),
        ("meta-ppo", {"wrap": "drift(mass_1=[1])"}, "at least two"),
        ("meta-ppo", {"wrap": "drift(mass_1=[1, 2])", "pushes": 2, "gain_steps": 1}, "continuous"),
        ("ppo", {"start_from": "bundled:absent"}, "no bundled policy"),
        ("ppo", {"start_from": str(WALKING_POLICY)}, "cannot start from .* 24 numbers"),
        ("ppo", {"wrap": evergym.NoisyTV}, "by name"),
    ],
)
def test_refusals(tmp_path, algorithm, settings, cause):
    with pytest.raises(evergym.EvergymError, match=cause):
        evergym.train(algorithm, SINGLE, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
