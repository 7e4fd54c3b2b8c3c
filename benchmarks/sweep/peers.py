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

from evergym.envs.hexapod.simulator import hexapod_spec
from evergym.envs.sumo.arena import sumo_model

POPULATION, SIGMA, RATE = 64, 0.1, 0.03
SIZE = sum((inputs + 1) * outputs for inputs, outputs in SIZES)


def envpool(env_id, lanes, threads):
    import envpool

    return envpool.make_gymnasium(env_id, num_envs=lanes, num_threads=threads, seed=0)


def sb3_results(observations, rewards, terminated, truncated, _):
    """The least that makes a vector environment's results a `VecEnv`'s. It skips the reset."""
    dones = terminated | truncated
    infos = [{"TimeLimit.truncated": own} for own in (truncated & ~terminated).tolist()]
    for lane in dones.nonzero()[0].tolist():
        infos[lane]["terminal_observation"] = observations[lane]
    return observations, rewards, dones, infos


class Craftax:
    """Craftax-Classic, a richer game. Its steps leave out resets, which is its quickest form."""

    def __init__(self, lanes):
        import jax
        from craftax.craftax_env import make_craftax_env_from_name

        env = make_craftax_env_from_name("Craftax-Classic-Symbolic-v1", auto_reset=False)
        self.keys, self.ready = (
            jax.random.split(jax.random.PRNGKey(0), lanes),
            jax.block_until_ready,
        )
        self._reset = jax.jit(jax.vmap(lambda key: env.reset(key, env.default_params)))
        self._step = jax.jit(jax.vmap(lambda *own: env.step(*own, env.default_params)[:2]))
        self.actions = itertools.cycle(np.random.default_rng(0).integers(17, size=(97, lanes)))
        self.reset()
        for _ in range(3):  # the state's types settle, and each change compiles anew
            self.step()

    def reset(self):
        _, self.state = self.ready(self._reset(self.keys))

    def step(self):
        _, self.state = self.ready(self._step(self.keys, self.state, next(self.actions)))


craftax = functools.cache(Craftax)


class GymnasiumHexapod(MujocoEnv):
    """The same model, start, observation, reward and fall, with nothing else."""

    def __init__(self):
        self.metadata = {"render_modes": ["human", "rgb_array", "depth_array", "rgbd_tuple"]}
        with tempfile.TemporaryDirectory() as folder:
            spec, path = hexapod_spec(), Path(folder, "hexapod.xml")
            spec.compile()
            path.write_text(spec.to_xml())
            super().__init__(str(path), 5, gym.spaces.Box(-np.inf, np.inf, (37,), np.float64))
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


gym.register("PeerHexapod-v0", GymnasiumHexapod, max_episode_steps=200)


def one_scene(steps):
    """The original's recipe: RK4, and NumPy calls for each player. Returns its seconds."""
    data = mujoco.MjData(model := sumo_model(("ant", "ant"), "rk4"))
    rng, age = np.random.default_rng(), 500
    start = time.perf_counter()
    for _ in range(steps):
        torsos = data.qpos.reshape(2, -1)[:, :3]
        if age == 500 or any(z < 0.79 or max(abs(x), abs(y)) >= 2.1 for x, y, z in torsos):
            mujoco.mj_resetData(model, data)
            torsos[...], age = [(1.15, 0, 1.25), (-1.15, 0, 1.25)], 0
            data.qpos += rng.uniform(-0.1, 0.1, model.nq)
        before, data.ctrl, age = torsos[:, :2].copy(), rng.uniform(-0.5, 0.5, 16), age + 1
        mujoco.mj_step(model, data, 5)
        qpos, qvel, ctrl = (own.reshape(2, -1) for own in (data.qpos, data.qvel, data.ctrl))
        forces = abs(data.cfrc_ext[1:].clip(-100, 100)).reshape(2, -1)
        for own, other in (0, 1), (1, 0):
            np.concatenate([qpos[own], qvel[own], forces[own], qpos[other, :7], forces[other, :6]])
            way = qpos[other, :2] - before[own]
            speed = (qpos[own, :2] - before[own]) @ way / np.linalg.norm(way) / 0.05
            push = 10 * np.exp(-np.linalg.norm(qpos[other, :2]))
            _ = 0.1 * max(speed, 0) - 0.1 * ctrl[own] @ ctrl[own] - push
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
