"""The Hexapod and RoboSumo, against bare `mujoco.batch` and against MuJoCo stepped from Python."""

import multiprocessing
import tempfile
import time
from pathlib import Path

from common import compare, print_header, run_parts, stepper  # isort: skip

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv
from mujoco.batch import Batch

import evergym
from evergym.core.spaces import map_arrays
from evergym.envs.hexapod.simulator import hexapod_spec
from evergym.envs.sumo.arena import sumo_model

HEXAPOD, FADING = "evergym/Hexapod-v0", "evergym/HexapodNonstationary-v0"
SUMO = "evergym/RoboSumo-v0"
COLUMNS = "steps", "ours, steps/s", "peer, steps/s", "ratio"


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


def at_random(shape):
    rng = np.random.default_rng(0)
    return lambda _: rng.uniform(-0.5, 0.5, shape).astype(np.float32)


def beside_bare(envs):
    """Two steppers. The bare batch repeats each of our steps, from the same state and controls."""
    simulator, space = envs.unwrapped.simulator, envs.action_space
    batch = Batch(simulator.model, envs.num_envs, simulator.num_threads)
    if hasattr(simulator, "senses"):
        batch.bind("cfrc_ext")
    envs.reset(seed=0)
    space.seed(0)
    bare_seconds = 0.0

    def ours(steps):
        nonlocal bare_seconds
        seconds = bare_seconds = 0.0
        for _ in range(steps):
            batch.state[...], actions = (
                simulator.batch.state,
                map_arrays(lambda own: own / 2, space.sample()),
            )
            start = time.perf_counter()
            envs.step(actions)
            seconds += time.perf_counter() - start
            batch.ctrl = simulator.batch.ctrl
            start = time.perf_counter()
            batch.step(nstep=5)
            bare_seconds += time.perf_counter() - start
        return seconds

    return ours, lambda steps: bare_seconds


def bare():
    print_header("id", "lanes", *COLUMNS)
    for env_id, lanes in (HEXAPOD, 256), (FADING, 256), (HEXAPOD, 16), (HEXAPOD, 2048):
        sides = beside_bare(gym.make_vec(env_id, lanes))
        compare((env_id, lanes), *sides, lanes, min(128_000 // lanes // 5 * 5, 2000), digits=2)
    for label, envs in [
        ("RoboSumo-v0, both players", evergym.make_games(SUMO, 256)),
        ("RoboSumo-v0, one player", gym.make_vec(SUMO, 256)),
    ]:
        compare((label, 256), *beside_bare(envs), 256, 200, digits=2)


def one_scene(steps):
    """The original's recipe: RK4, and NumPy calls for each player. Returns its seconds."""
    data = mujoco.MjData(model := sumo_model(("ant", "ant"), "rk4"))
    rng, act, age = np.random.default_rng(), at_random(16), 500
    start = time.perf_counter()
    for _ in range(steps):
        torsos = data.qpos.reshape(2, -1)[:, :3]
        if age == 500 or any(z < 0.79 or max(abs(x), abs(y)) >= 2.1 for x, y, z in torsos):
            mujoco.mj_resetData(model, data)
            torsos[...], age = [(1.15, 0, 1.25), (-1.15, 0, 1.25)], 0
            data.qpos += rng.uniform(-0.1, 0.1, model.nq)
        before, data.ctrl, age = torsos[:, :2].copy(), act(None), age + 1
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


def original():
    print_header("ours", "lanes", *COLUMNS)
    with multiprocessing.get_context("spawn").Pool(2) as pool:

        def peer(steps):
            return max(pool.map(one_scene, [steps * 256 // 2] * 2))

        for integrator, steps in ("implicitfast", 150), ("rk4", 100):
            games = evergym.make_games(SUMO, 256, integrator=integrator)
            games.reset(seed=0)
            act = at_random((256, 8))

            def ours(steps, games=games, act=act):
                start = time.perf_counter()
                for _ in range(steps):
                    games.step({"player_0": act(None), "player_1": act(None)})
                return time.perf_counter() - start

            compare((integrator, 256), ours, peer, 256, steps)


def gymnasium():
    print_header("interface", "lanes", *COLUMNS)
    act = at_random(12)
    compare(
        ("gymnasium.make", 1),
        *(stepper(gym.make(env_id), act) for env_id in (HEXAPOD, "PeerHexapod-v0")),
        1,
        20_000,
    )
    for lanes, steps in (16, 1000), (256, 250):
        act = at_random((lanes, 12))
        peers = [gym.make_vec("PeerHexapod-v0", lanes, mode) for mode in ("sync", "async")]
        others = [stepper(peer, act) for peer in peers]
        for name, ours in [
            ("make_vec", gym.make_vec(HEXAPOD, lanes)),
            ("make_sb3_env", evergym.make_sb3_env(HEXAPOD, lanes)),
        ]:
            compare((name, lanes), stepper(ours, act), others, lanes, steps)
        for peer in peers:
            peer.close()


if __name__ == "__main__":
    run_parts(__doc__, bare, gymnasium, original)
