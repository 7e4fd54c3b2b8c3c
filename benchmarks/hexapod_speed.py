"""The Hexapod's speed, against bare `mujoco.batch` and against Gymnasium's `MujocoEnv`."""

import tempfile
import time
from pathlib import Path

from common import compare, print_header, run_parts, stepper  # isort: skip

import gymnasium as gym
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv
from mujoco.batch import Batch

import evergym
from evergym.envs.hexapod.simulator import hexapod_spec

HEXAPOD, FADING = "evergym/Hexapod-v0", "evergym/HexapodNonstationary-v0"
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
    simulator, act = envs.unwrapped.simulator, at_random(envs.action_space.shape)
    batch = Batch(simulator.model, envs.num_envs, simulator.num_threads)
    envs.reset(seed=0)
    bare_seconds = 0.0

    def ours(steps):
        nonlocal bare_seconds
        seconds = bare_seconds = 0.0
        for _ in range(steps):
            batch.state[...], actions = simulator.batch.state, act(None)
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
    run_parts(__doc__, bare, gymnasium)
