"""What one would use without evergym."""

import functools
import itertools
import multiprocessing
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
from common import SIZES, numpy_network
from gymnasium.envs.mujoco import MujocoEnv

from evergym.envs.creatures.bodies import CREATURES
from evergym.envs.hexapod.simulator import hexapod_spec
from evergym.envs.sumo.arena import sumo_spec

POPULATION, SIGMA, RATE = 64, 0.1, 0.03
SIZE = sum((inputs + 1) * outputs for inputs, outputs in SIZES)


def envpool(env_id, lanes, threads):
    import envpool

    return envpool.make_gymnasium(env_id, num_envs=lanes, num_threads=threads, seed=0)


def sb3_results(observations, rewards, terminated, truncated, _):
    """The least that makes a vector environment's results a `VecEnv`'s. It skips the reset."""
    dones = terminated | truncated
    infos = [{"TimeLimit.truncated": is_cut} for is_cut in (truncated & ~terminated).tolist()]
    for lane in dones.nonzero()[0].tolist():
        infos[lane]["terminal_observation"] = observations[lane]
    return observations, rewards, dones, infos


class Craftax:
    """Craftax-Classic, a richer game. Its steps leave out resets, which is its quickest form."""

    def __init__(self, lanes):
        import jax
        from craftax.craftax_classic.renderer import make_craftax_pixel_renderer
        from craftax.craftax_env import make_craftax_env_from_name

        env = make_craftax_env_from_name("Craftax-Classic-Symbolic-v1", auto_reset=False)
        self.keys, self.ready = (
            jax.random.split(jax.random.PRNGKey(0), lanes),
            jax.block_until_ready,
        )
        self._reset = jax.jit(jax.vmap(lambda key: env.reset(key, env.default_params)))
        self._step = jax.jit(jax.vmap(lambda *given: env.step(*given, env.default_params)[:2]))
        self._renderer = functools.cache(lambda: jax.jit(make_craftax_pixel_renderer(64)))
        self._first = jax.jit(lambda state: jax.tree.map(lambda array: array[0], state))
        self.actions = itertools.cycle(np.random.default_rng(0).integers(17, size=(97, lanes)))
        self.reset()
        for _ in range(3):  # the state's types settle, and each change compiles anew
            self.step()

    def reset(self):
        _, self.state = self.ready(self._reset(self.keys))

    def step(self):
        _, self.state = self.ready(self._step(self.keys, self.state, next(self.actions)))

    def draw(self):
        self.ready(self._renderer()(self._first(self.state)))


craftax = functools.cache(Craftax)


class _Scene(MujocoEnv):
    """One of our models in Gymnasium's own base class. It draws with OpenGL, at our size."""

    def __init__(self, spec, seen, render_mode):
        self.metadata = {"render_modes": ["human", "rgb_array", "depth_array", "rgbd_tuple"]}
        space = gym.spaces.Box(-np.inf, np.inf, (seen,), np.float64)
        with tempfile.TemporaryDirectory() as folder:
            spec.compile()
            (path := Path(folder, "model.xml")).write_text(spec.to_xml())
            super().__init__(str(path), 5, space, render_mode, 480, 320)


class GymnasiumHexapod(_Scene):
    """The same model, start, observation, reward and fall, with nothing else."""

    def __init__(self, render_mode=None):
        super().__init__(hexapod_spec(), 37, render_mode)
        self.init_qpos[7:] = self.model.jnt_range[1:].mean(axis=1)

    def step(self, action):
        qpos = self.data.qpos
        before = qpos[0]
        self.do_simulation(action, self.frame_skip)
        return self.state_vector(), qpos[0] - before, qpos[4] ** 2 + qpos[5] ** 2 > 0.5, False, {}

    def reset_model(self):
        rng = self.np_random
        self.set_state(self.init_qpos + rng.uniform(-0.1, 0.1, 19), rng.normal(0, 0.1, 18))
        return self.state_vector()


class GymnasiumSumo(_Scene):
    """The original's recipe: RK4, and NumPy calls for each player. The opponent acts at random."""

    def __init__(self, render_mode=None, creatures=("ant", "ant")):
        super().__init__(sumo_spec(creatures, "rk4"), 1, render_mode)
        hinges = 2 * len(CREATURES[creatures[0]].legs)
        data, bodies = self.data, 1 + 3 * hinges // 2
        cuts = (data.qpos, 7 + hinges), (data.qvel, 6 + hinges), (data.ctrl, hinges)
        cuts += ((data.cfrc_ext[1:].ravel(), 6 * bodies),)
        self.qpos, self.qvel, self.ctrl, self.forces = (np.split(array, [at]) for array, at in cuts)
        self.action_space = gym.spaces.Box(-1, 1, (hinges,))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.observe()[0].shape, float)

    def observe(self):
        qpos, forces = self.qpos, [abs(force.clip(-100, 100)) for force in self.forces]
        return [
            np.concatenate([qpos[a], self.qvel[a], forces[a], qpos[b][:7], forces[b][:6]])
            for a, b in ((0, 1), (1, 0))
        ]

    def step(self, action):
        qpos, ctrl, before, rewards = (
            self.qpos,
            self.ctrl,
            [pose[:2].copy() for pose in self.qpos],
            [],
        )
        ctrl[0][:], ctrl[1][:] = action, self.np_random.uniform(-0.5, 0.5, len(ctrl[1]))
        mujoco.mj_step(self.model, self.data, 5)
        for player, other in (0, 1), (1, 0):
            way = qpos[other][:2] - before[player]
            speed = (qpos[player][:2] - before[player]) @ way / np.linalg.norm(way) / 0.05
            push = 10 * np.exp(-np.linalg.norm(qpos[other][:2]))
            rewards.append(0.1 * max(speed, 0) - 0.1 * ctrl[player] @ ctrl[player] - push)
        is_out = any(pose[2] < 0.79 or max(abs(pose[0]), abs(pose[1])) >= 2.1 for pose in qpos)
        return self.observe()[0], rewards[0], bool(is_out), False, {}

    def reset_model(self):
        self.qpos[0][:3], self.qpos[1][:3] = (1.15, 0, 1.25), (-1.15, 0, 1.25)
        self.data.qpos += self.np_random.uniform(-0.1, 0.1, self.model.nq)
        mujoco.mj_forward(self.model, self.data)
        return self.observe()[0]


gym.register("PeerHexapod-v0", GymnasiumHexapod, max_episode_steps=200)
gym.register("PeerSumo-v0", GymnasiumSumo, max_episode_steps=500)
_scene = functools.cache(lambda: gym.make("PeerSumo-v0"))


def one_scene(steps):
    """The seconds that these steps of the original's recipe take."""
    env, actions = _scene(), np.random.default_rng().uniform(-0.5, 0.5, (steps, 8))
    env.reset()
    start = time.perf_counter()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return time.perf_counter() - start


def start_worker():
    global env
    env = gym.make("BipedalWalker-v3")


def episode(weights, seed):
    act, seen, total, steps, ended = numpy_network(weights), env.reset(seed=seed)[0], 0, 0, False
    while not ended:
        seen, reward, *ends, _ = env.step(act(seen))
        total, steps, ended = total + reward, steps + 1, any(ends)
    return total, steps


def plain_es(seconds):
    rng, steps = np.random.default_rng(0), 0
    weights = 0.1 * rng.standard_normal(SIZE, np.float32)
    with multiprocessing.get_context("spawn").Pool(2, start_worker) as pool:
        pool.starmap(episode, [(weights, 0)] * 2)
        start = time.perf_counter()
        while time.perf_counter() - start < seconds:
            half = rng.standard_normal((POPULATION // 2, SIZE), np.float32)
            noise, seeds = (
                np.vstack([half, -half]),
                rng.integers(2**31, size=len(half)).tolist() * 2,
            )
            jobs = zip(weights + SIGMA * noise, seeds, strict=True)
            returns, lengths = np.transpose(pool.starmap(episode, jobs, chunksize=1))
            ranks = returns.argsort().argsort() / (POPULATION - 1) - 0.5
            weights += RATE * ranks @ noise / (len(half) * SIGMA)
            steps += int(lengths.sum())
        return steps, time.perf_counter() - start
