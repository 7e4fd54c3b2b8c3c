"""The checks of a family's tasks, simulator and presets. Each docstring is the rule users see."""

import copy
import pickle
from contextlib import closing
from typing import Any, NamedTuple
from unittest import SkipTest

import numpy as np

from evergym.conformance.rules import require, skip_unless
from evergym.conformance.subject import Subject
from evergym.conformance.trajectories import (
    actions_of_lane,
    is_identical,
    matches_lane,
    random_actions,
    record_trajectory,
    take_steps,
)
from evergym.core.errors import EvergymError
from evergym.core.simulator import HOLD, RESET, STEP
from evergym.core.spaces import copy_lane, map_arrays
from evergym.policies.network import Network
from evergym.policies.policy import Policy
from evergym.registry import plugins
from evergym.registry.presets import preset_tables
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout
from evergym.runs.configure import configure


class _BatchShape(NamedTuple):
    lanes: int
    threads: int
    steps: int


_BATCH_SHAPES = (
    _BatchShape(lanes=2, threads=1, steps=250),
    _BatchShape(lanes=7, threads=1, steps=150),
    _BatchShape(lanes=33, threads=2, steps=60),
    _BatchShape(lanes=300, threads=3, steps=8),
)


def tasks(subject: Subject) -> None:
    """Tasks round-trip through JSON, follow their generator, and keep their numbers and spaces."""
    env = subject.environment()
    simplest = env.task.simplest()
    samples = [subject.sampled_task(seed) for seed in range(3)]
    require(samples[2] == subject.sampled_task(2), "sample does not follow its generator")

    mutants = [simplest.mutate(np.random.default_rng(seed)) for seed in range(8)]
    repeated_mutant = simplest.mutate(np.random.default_rng(0))
    require(mutants[0] == repeated_mutant, "mutate does not follow its generator")
    require(len(set(mutants)) > 1 or not env.task.mutable, "mutate changes nothing")

    # A long line of descent must stay within the task's limits.
    rng = np.random.default_rng(0)
    descendant = mutants[0]
    for _ in range(30):
        descendant = descendant.mutate(rng)

    with closing(env.simulator()) as simulator:
        expected_spaces = (simulator.observation_space, simulator.action_space)
    for task in (env.task, simplest, *samples, descendant):
        restored = type(task).model_validate_json(task.model_dump_json())
        require(restored == task and hash(restored) == hash(task), f"JSON changes {task!r}")
        for numbers in (task.describe(), task.measure()):
            require(numbers.keys() == env.task.describe().keys(), "tasks differ in their numbers")
            require(np.isfinite(list(numbers.values())).all(), f"{numbers} are not all finite")
    for task in (env.task, simplest, *samples):
        with closing(subject.environment(task=task).simulator()) as simulator:
            spaces = (simulator.observation_space, simulator.action_space)
        require(spaces == expected_spaces, "a task changes a space")


def waiting_tasks(subject: Subject) -> None:
    """A new task waits for the next reset, and then outlives autoresets."""
    new_tasks = [subject.sampled_task(seed).with_layout(seed) for seed in range(3)]
    step_limit = 3
    with (
        subject.make_vec(len(new_tasks), max_episode_steps=step_limit) as changed,
        subject.make_vec(len(new_tasks), max_episode_steps=step_limit) as unchanged,
    ):
        actions = random_actions(changed.action_space, 20)
        changed.reset(seed=0)
        unchanged.reset(seed=0)
        changed.set_tasks(new_tasks)
        for action in actions[:step_limit]:
            *result, _ = changed.step(action)
            *expected, _ = unchanged.step(action)
            require(is_identical(result, expected), "a new task changed the running episode")
            _, _, terminated, _ = result
            if terminated.any():
                break
        batch_trajectory = record_trajectory(changed, actions, seed=0)
    for lane, task in enumerate(new_tasks):
        with subject.make_vec(1, task=task, max_episode_steps=step_limit) as single:
            trajectory = record_trajectory(single, actions_of_lane(actions, lane), seed=lane)
        require(
            matches_lane(trajectory, batch_trajectory, lane),
            "set_tasks and make_vec give a task other effects",
        )


def copies(subject: Subject) -> None:
    """A copy in mid-episode carries all of the state, or is refused."""
    with subject.make() as env:
        _check_copies_of(env)
    with subject.make_vec(40, num_threads=2) as envs:
        _check_copies_of(envs)


def _check_copies_of(env: Any) -> None:
    actions = random_actions(env.action_space, 60)
    earlier_actions = actions[:30]
    later_actions = actions[30:]
    record_trajectory(env, earlier_actions, seed=0)
    try:
        clones = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    except EvergymError as error:
        raise SkipTest(str(error)) from None
    expected = [*take_steps(env, later_actions), env.reset()]
    for clone in clones:
        with closing(clone):
            actual = [*take_steps(clone, later_actions), clone.reset()]
        require(is_identical(actual, expected), "a copy goes on otherwise")


def batches(subject: Subject) -> None:
    """A lane is bit-identical whatever the batch's size, its place in it and the threads."""
    seed = 5
    for lanes, threads, steps in _BATCH_SHAPES:
        with subject.make_vec(lanes, num_threads=threads) as batch:
            actions = random_actions(batch.action_space, steps)
            batch_trajectory = record_trajectory(batch, actions, seed)
        for lane in {0, lanes // 2, lanes - 1}:
            with subject.make_vec(1) as single:
                trajectory = record_trajectory(single, actions_of_lane(actions, lane), seed + lane)
            require(
                matches_lane(trajectory, batch_trajectory, lane),
                f"lane {lane} of {lanes} differs from a lone one",
            )


def orders(subject: Subject) -> None:
    """HOLD leaves a lane alone, and RESET gives it no reward and no flags."""
    with closing(subject.environment(max_episode_steps=2).simulator(2)) as simulator:
        actions = np.array(random_actions(simulator.action_space, 2))

        def advance(*lane_orders: int) -> Any:
            """Give each lane its order, and return copies of the results."""
            simulator.advance(np.array(lane_orders, np.uint8), actions)
            results = (
                simulator.observations,
                simulator.rewards,
                simulator.terminated,
                simulator.truncated,
            )
            return map_arrays(np.copy, results)

        advance(RESET, RESET)
        before = advance(STEP, STEP)
        after = advance(HOLD, STEP)
        is_unchanged = is_identical(copy_lane(before, 0), copy_lane(after, 0))
        require(is_unchanged, "HOLD changed a lane's results")
        _, _, terminated, truncated = copy_lane(after, 1)
        require(terminated or truncated, "the second step of two was not truncated")
        _, reward, terminated, truncated = copy_lane(advance(HOLD, RESET), 1)
        require(not (reward or terminated or truncated), "RESET left a reward or a flag")


def task_lengths(subject: Subject) -> None:
    """Where a task sets how long its episodes last, they end by then with no step limit."""
    env = subject.environment(max_episode_steps=-1)
    steps = env.task.episode_steps()
    if not steps or env.wrap:
        return
    with closing(env.simulator()) as simulator:
        simulator.seed(0, 0)
        simulator.advance(np.array([RESET], np.uint8), None)
        for action in random_actions(simulator.action_space, steps):
            simulator.advance(np.array([STEP], np.uint8), np.array([action]))
            if simulator.terminated[0] or simulator.truncated[0]:
                return
    raise AssertionError(f"an episode outlasted the task's {steps:,} steps")


def rollouts(subject: Subject) -> None:
    """The rollout, which algorithms train on, scores a policy as Gymnasium's loop does."""
    step_limit = 50
    seeds = range(20)
    rollout = Rollout(subject.environment(max_episode_steps=step_limit))
    skip_unless(not rollout.traits.drift, "a job's seed picks its episode of the drift")
    network = Network(rollout.observation_space, rollout.action_space, (4,))
    policy = Policy(network, np.random.default_rng(0).normal(0, 0.3, network.num_weights))
    returns = rollout.run([Job(policy, rollout.env.task, seed) for seed in seeds]).returns
    with subject.make(max_episode_steps=step_limit) as env:
        for seed in (seeds[0], seeds[-1]):
            expected = _play_episode(env, policy, seed)
            require(expected == returns[seed], f"{returns[seed]} is not {expected}")


def _play_episode(env: Any, policy: Policy, seed: int) -> float:
    """Play one episode of a Gymnasium environment, and give its return."""
    observation, _ = env.reset(seed=seed)
    episode_return = 0.0
    done = False
    while not done:
        action, _ = policy.predict(observation)
        observation, reward, terminated, truncated, _ = env.step(action)
        episode_return += reward
        done = terminated or truncated
    return episode_return


def presets(subject: Subject) -> str:
    """Each preset gives a valid run."""
    count = 0
    for algorithm, preset_names in preset_tables(subject.id).items():
        if algorithm not in plugins.entries("algorithms"):
            continue
        for preset in preset_names:
            configure(algorithm, subject.id, None, {"preset": preset})
            count += 1
    return f"{count} of them"
