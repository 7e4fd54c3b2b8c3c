"""The rollout against a plain loop, and wrappers and adapted environments within it."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from helpers import HARDCORE, WALKER, walking_policy

import evergym
from evergym import Job, Network, Policy, Rollout
from evergym.rollout.jobs import noise_table


class Doubled(evergym.Wrapper):
    def advance(self, orders, actions):
        super().advance(orders, actions)
        self.rewards[orders == evergym.STEP] *= 2


def plain_episode(env, policy, seed, **options):
    observation, state, history, total = env.reset(seed=seed, **options)[0], None, [], 0
    while True:
        history.append(observation)
        action, state = policy.predict(observation, state)
        observation, reward, terminated, truncated, info = env.step(action)
        total += reward
        if terminated or truncated:
            return total, len(history), info.get("is_success", False), np.array(history, float)


def random_policy(rollout, seed, recurrent=False):
    network = Network(rollout.observation_space, rollout.action_space, [9], recurrent)
    return Policy(network, np.random.default_rng(seed).standard_normal(network.num_weights, "f"))


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("env_id", [HARDCORE, "CartPole-v1", "Pendulum-v1"])
def test_scores_equal_a_plain_loop(env_id, recurrent):
    rollout = Rollout(evergym.environment(env_id, max_episode_steps=90), threads=2)
    jobs = [Job(random_policy(rollout, n % 5, recurrent), rollout.env.task, n) for n in range(150)]
    scores, env = rollout.run(jobs), gym.make(env_id, max_episode_steps=90)
    expected = [plain_episode(env, job.policy, job.seed)[:3] for job in jobs[::7]]
    assert list(zip(*(column[::7] for column in scores[:3]), strict=True)) == expected
    assert rollout.steps == scores.lengths.sum()


def test_each_job_has_its_own_task_and_observation_sums():
    policy, tasks = walking_policy(), [evergym.WalkerTask(), evergym.WalkerTask(stump=5)]
    scores = Rollout(evergym.environment(WALKER)).run([Job(policy, task, 3) for task in tasks])
    assert scores.successes.tolist() == [True, False]
    for index, task in enumerate(tasks):
        total, _, _, observation = plain_episode(
            gym.make(WALKER), policy, 3, options={"task": task}
        )
        assert scores.returns[index] == total
        assert scores.observation_sums[index] == pytest.approx(
            np.array([observation, observation**2]).sum(axis=1)
        )


def test_a_perturbed_job_equals_a_perturbed_policy():
    rollout = Rollout(evergym.environment(WALKER, max_episode_steps=50))
    policy, task = random_policy(rollout, 0), rollout.env.task
    size = policy.network.num_weights
    moved = Policy(policy.network, policy.weights - 0.5 * noise_table(size)[77 : 77 + size])
    returns = rollout.run(
        [Job(policy, task, 1, 77, -0.5), Job(moved, task, 1), Job(policy, task, 1)]
    ).returns
    assert returns[0] == returns[1] != returns[2]


def test_a_wrapper_reaches_every_interface_and_the_rollout():
    env, plain = evergym.environment(WALKER, wrap=[Doubled]), evergym.environment(WALKER)
    jobs, action = [Job(walking_policy(), env.task, 0)], np.ones((1, 4))
    assert Rollout(env).run(jobs).returns == 2 * Rollout(plain).run(jobs).returns
    envs = [
        gym.make_vec(WALKER, 1),
        gym.make_vec(WALKER, 1, wrap=[Doubled]),
        gym.make(WALKER, wrap=Doubled),
    ]
    for each in envs:
        each.reset(seed=0)
    base, batched, single = (
        envs[0].step(action)[1],
        envs[1].step(action)[1],
        copy.deepcopy(envs[2]).step(action[0])[1],
    )
    assert 2 * base == batched == single


def test_a_policy_for_another_environment_is_refused():
    rollout = Rollout(evergym.environment("CartPole-v1"))
    with pytest.raises(
        evergym.EvergymError, match="observations have 24 numbers, and the environment's 4"
    ):
        rollout.run([Job(walking_policy(), rollout.env.task, 0)])


def test_an_adapted_environment_refuses_to_be_copied():
    with pytest.raises(evergym.EvergymError, match="cannot be copied"):
        copy.deepcopy(evergym.environment("CartPole-v1").simulator())


@pytest.mark.parametrize("env_id", [HARDCORE, "Pendulum-v1"])
def test_a_population_and_a_recording_equal_plain_jobs(env_id):
    rollout = Rollout(evergym.environment(env_id, max_episode_steps=5), threads=2)
    policies, task = [random_policy(rollout, n, True) for n in range(3)], rollout.env.task
    jobs = [Job(policy, task, seed) for policy in policies for seed in (7, 8)]
    weights, returns = np.array([p.weights for p in policies]), rollout.run(jobs, 80).returns
    together = rollout.run_population(policies[0], weights, [task] * 2, [7, 8], 80)
    assert (together.returns == returns.reshape(3, 2)).all()
    for job, episode, total in zip(jobs, rollout.record(jobs, 80), returns, strict=True):
        env, state = gym.make(env_id), None
        assert (episode.score, *episode.observations[0]) == (total, *env.reset(seed=job.seed)[0])
        for step, action in enumerate(episode.actions):
            predicted, state = job.policy.predict(episode.observations[step], state)
            observation, reward, terminated, _, _ = env.step(action)
            assert (predicted == action).all()
            assert (observation == episode.observations[step + 1]).all()
            assert episode.rewards[step] == np.float32(reward)
            assert (
                episode.hidden[step] == state[0][0, len(observation) : len(observation) + 9]
            ).all()
        assert terminated == episode.terminated


def test_exploring_replaces_that_share_of_actions():
    rollout = Rollout(evergym.environment("MountainCar-v0"))
    network = Network(rollout.observation_space, rollout.action_space, (), biases=False)
    jobs = [Job(Policy(network, np.zeros(6)), rollout.env.task, n, explore=0.3) for n in range(30)]
    actions = np.concatenate([episode.actions[:, 0] for episode in rollout.record(jobs)])
    assert np.bincount(actions.astype(int)) / 6000 == pytest.approx([0.8, 0.1, 0.1], abs=0.02)
