"""The checks of an environment, through its faces. Each gives a remark, or None."""

import copy
import pickle
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unittest import SkipTest

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import env_checker
from gymnasium.vector import AutoresetMode

from evergym.conformance.rules import needs_sb3, require, skip_unless
from evergym.core.errors import EvergymError
from evergym.core.simulator import HOLD, RESET, STEP
from evergym.core.spaces import copy_lane, flatten_observations, map_arrays
from evergym.core.task import Task
from evergym.policies.network import Network
from evergym.policies.policy import Policy
from evergym.registry import constructors as faces
from evergym.registry import environments, plugins
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout
from evergym.runs.config import configure

_LONGEST = 200  # steps in an episode


@dataclass
class Subject:
    id: str
    options: dict[str, Any]

    def make(self, **arguments: Any) -> Any:
        return closing(gym.make(self.id, disable_env_checker=True, **self.options | arguments))

    def make_vec(self, *given: Any, **arguments: Any) -> Any:
        return closing(gym.make_vec(self.id, *given, **self.options | arguments))

    def environment(self, **arguments: Any) -> Any:
        return environments.environment(self.id, **self.options | arguments)

    def sampled_task(self, seed: int) -> Task:
        return environments.task_type(self.id).sample(np.random.default_rng(seed))

    @cached_property
    def usual_length(self) -> int:
        """A step limit that some random episodes reach, and some do not."""
        rollout = Rollout(self.environment(max_episode_steps=_LONGEST))
        network = Network(rollout.observation_space, rollout.action_space, ())
        policy = Policy(network, np.zeros(network.num_weights))
        jobs = [Job(policy, rollout.env.task, seed, explore=1) for seed in range(16)]
        return int(np.median(rollout.run(jobs).lengths)) + 1


def random_actions(space: gym.Space[Any], count: int, seed: int = 0) -> list[Any]:
    space.seed(seed)
    return [space.sample() for _ in range(count)]


def _same(first: Any, second: Any) -> bool:
    return env_checker.data_equivalence(first, second, exact=True)


def _steps(env: Any, actions: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    """Each begins with an observation. A lone environment is reset as its episodes end."""
    for action in actions:
        yield (result := env.step(action)[:4])
        if np.ndim(result[2]) == 0 and (result[2] or result[3]):
            yield env.reset()[:1]


def _trajectory(env: Any, actions: Sequence[Any], seed: int | None) -> list[Any]:
    return [copy.deepcopy(env.reset(seed=seed)[:1]), *map(copy.deepcopy, _steps(env, actions))]


def _is_lane_of(alone: Sequence[Any], batch: Sequence[Any], lane: int) -> bool:
    return _same([copy_lane(own, 0) for own in alone], [copy_lane(own, lane) for own in batch])


@contextmanager
def _remarks() -> Iterator[list[Any]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield caught


def _joined(caught: Sequence[Any]) -> str:
    return "; ".join(dict.fromkeys(" ".join(str(own.message).split()) for own in caught))


def gymnasium_api(subject: Subject) -> str:
    """Gymnasium's checker accepts it."""
    with subject.make() as env, _remarks() as caught:
        env_checker.check_env(env.unwrapped, skip_render_check=True)
    return _joined(caught)


def sb3_api(subject: Subject) -> str:
    """Stable-Baselines3's checker accepts it."""
    checker = needs_sb3("env_checker")
    with subject.make() as env, _remarks() as caught:
        checker.check_env(env)
    return _joined(caught)


def hidden_state(subject: Subject) -> None:
    """A trajectory depends on the task, the seed and the actions, and not on earlier episodes."""
    with subject.make() as used, subject.make() as fresh:
        actions, is_ours = random_actions(used.action_space, 300), subject.id in plugins.families()
        if is_ours:
            used.unwrapped.set_task(subject.sampled_task(0).with_layout(0))
        _trajectory(used, actions[::-1], seed=9)
        for env in (used, fresh) * is_ours:
            env.unwrapped.set_task(subject.sampled_task(1))
        first = _trajectory(fresh, actions, seed=1)
        require(_same(_trajectory(used, actions, 1), first), "a used environment acts otherwise")


def observations(subject: Subject) -> None:
    """Under extreme actions, observations stay finite and in their space, and are copies."""
    with subject.make() as env:
        space, actions = env.observation_space, random_actions(env.action_space, 600)
        if isinstance(box := env.action_space, gym.spaces.Box) and box.is_bounded():
            ends = [np.where(a > (box.low + box.high) / 2, box.high, box.low) for a in actions]
            actions[300:] = [ends[step // 50] for step in range(300)]
        kept = copy.deepcopy(first := env.reset(seed=0)[0])
        for seen, *rest in [(first,), *_steps(env, actions)]:
            require(seen in space, f"this observation is outside its space: {seen}")
            require(
                np.isfinite(flatten_observations(space, seen)[0]).all(), "an entry is not finite"
            )
            require(np.isfinite(rest).all(), "a reward is not finite")
        require(_same(first, kept), "a later step changed an observation that had been returned")
        if names := getattr(getattr(env.unwrapped, "simulator", None), "observation_names", None):
            require(len(set(names)) == gym.spaces.flatdim(space), "each entry needs its own name")


def rendering(subject: Subject) -> None:
    """With no display, it gives an RGB picture that follows the episode, or says that it cannot."""
    with subject.make() as env:
        skip_unless("rgb_array" in env.metadata.get("render_modes", ()), "it draws nothing")
    with subject.make(render_mode="rgb_array") as env:
        env.reset(seed=0)
        try:
            before = env.render().copy()
        except EvergymError as error:
            raise SkipTest(str(error)) from None
        require((before.dtype, before.shape[2:]) == (np.uint8, (3,)), "it is not uint8 RGB")
        after = (env.render() for _ in _steps(env, random_actions(env.action_space, 20)))
        require(any((own != before).any() for own in after), "the picture never changes")


def tasks(subject: Subject) -> None:
    """Tasks round-trip through JSON, follow their generator, and keep their numbers and spaces."""
    env, rng = subject.environment(), np.random.default_rng(0)
    found = [env.task, env.task.simplest(), *map(subject.sampled_task, range(3))]
    require(found[-1] == subject.sampled_task(2), "sample does not follow its generator")
    mutants = [found[1].mutate(np.random.default_rng(seed)) for seed in (*range(8), 0)]
    require(mutants[0] == mutants[-1], "mutate does not follow its generator")
    require(len(set(mutants)) > 1 or not env.task.mutable, "mutate changes nothing")
    for _ in range(30):  # a long line of descent must stay within the task's limits
        mutants[0] = mutants[0].mutate(rng)
    with closing(env.simulator()) as own:
        spaces = own.observation_space, own.action_space
    for task in [*found, mutants[0]]:
        twin = type(task).model_validate_json(task.model_dump_json())
        require(twin == task and hash(twin) == hash(task), f"JSON changes {task!r}")
        for numbers in task.describe(), task.measure():
            require(numbers.keys() == env.task.describe().keys(), "tasks differ in their numbers")
            require(np.isfinite(list(numbers.values())).all(), f"{numbers} are not all finite")
    for task in found:
        with closing(subject.environment(task=task).simulator()) as own:
            require((own.observation_space, own.action_space) == spaces, "a task changes a space")


def waiting_tasks(subject: Subject) -> None:
    """A new task waits for the next reset, and then outlives autoresets."""
    given = [subject.sampled_task(seed).with_layout(seed) for seed in range(3)]
    short = {"max_episode_steps": 3}
    with subject.make_vec(3, **short) as envs, subject.make_vec(3, **short) as plain:
        actions = random_actions(envs.action_space, 20)
        envs.reset(seed=0), plain.reset(seed=0)
        envs.set_tasks(given)
        for action in actions[:3]:
            result, expected = envs.step(action)[:4], plain.step(action)[:4]
            require(_same(result, expected), "a new task changed the running episode")
            if result[2].any():
                break
        seen = _trajectory(envs, actions, seed=0)
    for lane, task in enumerate(given):
        with subject.make_vec(1, task=task, **short) as alone:
            own = _trajectory(alone, [action[[lane]] for action in actions], seed=lane)
        require(_is_lane_of(own, seen, lane), "set_tasks and make_vec give a task other effects")


def copies(subject: Subject) -> None:
    """A copy in mid-episode carries all of the state, or is refused."""
    for made in subject.make(), subject.make_vec(40, num_threads=2):
        with made as env:
            actions = random_actions(env.action_space, 60)
            _trajectory(env, actions[:30], seed=0)
            try:
                twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
            except EvergymError as error:
                raise SkipTest(str(error)) from None
            ahead = [*_steps(env, actions[30:]), env.reset()]
            for twin in twins:
                with closing(twin):
                    own = [*_steps(twin, actions[30:]), twin.reset()]
                require(_same(own, ahead), "a copy goes on otherwise")


def batches(subject: Subject) -> None:
    """A lane is bit-identical whatever the batch's size, its place in it and the threads."""
    for lanes, threads, steps in (2, 1, 250), (7, 1, 150), (33, 2, 60), (300, 3, 8):
        with subject.make_vec(lanes, num_threads=threads) as batch:
            actions = random_actions(batch.action_space, steps)
            seen = _trajectory(batch, actions, seed=5)
        for lane in {0, lanes // 2, lanes - 1}:
            with subject.make_vec(1) as alone:
                own = _trajectory(alone, [action[[lane]] for action in actions], seed=5 + lane)
            require(_is_lane_of(own, seen, lane), f"lane {lane} of {lanes} differs from a lone one")


def orders(subject: Subject) -> None:
    """HOLD leaves a lane alone, and RESET gives it no reward and no flags."""
    with closing(subject.environment(max_episode_steps=2).simulator(2)) as own:
        actions = np.array(random_actions(own.action_space, 2))

        def advance(*given: int) -> Any:
            own.advance(np.array(given, np.uint8), actions)
            results = own.observations, own.rewards, own.terminated, own.truncated
            return map_arrays(np.copy, results)

        advance(RESET, RESET)
        before, after = advance(STEP, STEP), advance(HOLD, STEP)
        require(_same(copy_lane(before, 0), copy_lane(after, 0)), "HOLD changed a lane's results")
        require(after[2][1] or after[3][1], "the second step of two was not truncated")
        require(not np.any(copy_lane(advance(HOLD, RESET), 1)[1:]), "RESET left a reward or a flag")


def episode_ends(subject: Subject) -> str:
    """In each autoreset mode, episodes end as in Gymnasium's own vector environment."""
    limit, endings = {"max_episode_steps": subject.usual_length}, np.zeros(2, int)
    for mode in AutoresetMode:
        with (
            subject.make_vec(5, autoreset_mode=mode, **limit) as ours,
            subject.make_vec(5, "sync", {"autoreset_mode": mode}, **limit) as theirs,
        ):
            require(_same(ours.reset(seed=3), theirs.reset(seed=3)), "the first resets differ")
            for step, action in enumerate(random_actions(ours.action_space, 2 * _LONGEST + 10)):
                (*result, info), (*expected, other) = ours.step(action), theirs.step(action)
                flaw = f"step {step} differs in mode {mode.value}"
                require(_same(result, expected), flaw)
                require(all(_same(info.get(key), other[key]) for key in other), f"info at {flaw}")
                endings += result[2].sum(), result[3].sum()
                if mode is AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
                    fresh = (env.reset(options={"reset_mask": ended})[0] for env in (ours, theirs))
                    require(_same(*fresh), f"the reset after {flaw}")
    return "{} terminations and {} truncations".format(*endings)


def infos(subject: Subject) -> None:
    """`info` has the same entries, of the same types, at a reset and at every step."""

    def layout(info: dict[str, Any]) -> dict[str, Any]:
        return {name: getattr(value, "dtype", type(value)) for name, value in info.items()}

    for made in subject.make(max_episode_steps=5), subject.make_vec(2, max_episode_steps=5):
        with made as env:
            first = layout(env.reset(seed=0)[1])
            for action in random_actions(env.action_space, 8):
                *_, terminated, truncated, info = env.step(action)
                require(layout(info) == first, f"a step gives {layout(info)}, and a reset {first}")
                if np.all(terminated | truncated):
                    break


def generators(subject: Subject) -> None:
    """Assigning `np_random` decides the next episodes, whatever seed came before."""
    trajectories = []
    for earlier_seed in 1, 2:
        with subject.make(max_episode_steps=10) as env:
            env.reset(seed=earlier_seed)
            env.np_random = np.random.Generator(np.random.Philox(0))
            trajectories.append(_trajectory(env, random_actions(env.action_space, 30), None))
    require(_same(*trajectories), "equal generators gave different episodes")


def specs(subject: Subject) -> None:
    """An environment that is made from its spec's JSON acts as the original does."""
    task = subject.sampled_task(0)
    for make, made in (
        (gym.make, subject.make(task=task)),
        (gym.make_vec, subject.make_vec(2, task=task)),
    ):
        with made as env:
            try:
                text = env.spec.to_json()
            except TypeError as error:
                raise SkipTest(f"an argument is not a JSON value: {error}") from None
            actions = random_actions(env.action_space, 20)
            expected = _trajectory(env, actions, seed=0)
        with closing(make(EnvSpec.from_json(text))) as twin:
            require(_same(_trajectory(twin, actions, 0), expected), "the spec's JSON makes another")


def task_lengths(subject: Subject) -> None:
    """Where a task sets how long its episodes last, they end by then with no step limit."""
    env = subject.environment(max_episode_steps=-1)
    if not (steps := env.task.episode_steps()) or env.wrap:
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
    rollout = Rollout(subject.environment(max_episode_steps=50))
    skip_unless(not rollout.traits.drift, "a job's seed picks its episode of the drift")
    network = Network(rollout.observation_space, rollout.action_space, (4,))
    policy = Policy(network, np.random.default_rng(0).normal(0, 0.3, network.num_weights))
    scores = rollout.run([Job(policy, rollout.env.task, seed) for seed in range(20)])
    with subject.make(max_episode_steps=50) as env:
        for seed in 0, 19:
            seen, total, ends = env.reset(seed=seed)[0], 0.0, [False]
            while not any(ends):
                seen, reward, *ends, _ = env.step(policy.predict(seen)[0])
                total += reward
            require(total == scores.returns[seed], f"{scores.returns[seed]} is not {total}")


def subprocesses(subject: Subject) -> None:
    """It works in Stable-Baselines3's subprocesses, which import it afresh."""
    make_vec_env, vec_env = needs_sb3("env_util").make_vec_env, needs_sb3("vec_env")
    with subject.make_vec(64, num_threads=2) as threaded:  # threads must not spoil a fork
        actions = random_actions(threaded.action_space, 1)[0]
        threaded.reset(seed=0)
        expected, _ = flatten_observations(
            threaded.single_observation_space, threaded.step(actions)[0]
        )
    arguments = {"env_kwargs": subject.options, "vec_env_cls": vec_env.SubprocVecEnv}
    with closing(make_vec_env(f"evergym:{subject.id}", 1, 0, **arguments)) as served:
        served.reset()
        seen, _ = flatten_observations(served.observation_space, served.step(actions[:1])[0])
    require((seen[0] == expected[0]).all(), "a subprocess steps otherwise")


def pettingzoo_api(subject: Subject) -> None:
    """PettingZoo's own tests accept both of a game's faces."""
    skip_unless(plugins.families()[subject.id][0].is_game, "it is not a game")
    with _remarks():
        from pettingzoo.test import api_test, parallel_api_test

        parallel_api_test(faces.make_parallel_env(subject.id, **subject.options), 50)
        api_test(faces.make_aec_env(subject.id, **subject.options), 50)


def presets(subject: Subject) -> str:
    """Each preset gives a valid run."""
    count = 0
    for algorithm, own in environments.preset_tables(subject.id).items():
        for preset in own if algorithm in plugins.entries("algorithms") else ():
            configure(algorithm, subject.id, None, {"preset": preset})
            count += 1
    return f"{count} of them"


FOR_ANY_ID = gymnasium_api, sb3_api, hidden_state, observations, rendering
FOR_FAMILIES = (
    *(tasks, waiting_tasks, copies, batches, orders, episode_ends),
    *(infos, generators, specs, task_lengths),
    *(rollouts, subprocesses, pettingzoo_api, presets),
)
