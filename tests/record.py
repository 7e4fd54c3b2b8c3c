"""What a release saved, for later ones to open. Run this file to add what is missing.

Never change or delete what a release has recorded.
"""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import safetensors.numpy
from helpers import ALL_IDS, random_actions, trajectory
from tiny_runs import ALGORITHMS, SETTINGS, train

from evergym.storage.arrays import FORMAT

SAVED = Path(__file__).with_name("saved")
_FEW = {"num_envs": 2, "n_steps": 16, "batch_size": 32, "scored_together": 2, "batch_episodes": 2}
_FEW |= {"encoder": 4, "population": 16}


def trajectory_file(env_id):
    return SAVED / "trajectories" / f"{env_id.removeprefix('evergym/')}.safetensors"


def replay(env_id, actions):
    return trajectory(gym.make(env_id), actions, seed=0).astype(np.float32)


def save_trajectory(env_id):
    env = gym.make(env_id)
    steps = min(400, 12_000 // env.observation_space.shape[0])
    # MuJoCo's rounding differs between machines, and contacts soon magnify it.
    steps = 20 if hasattr(env.unwrapped.simulator, "model") else steps
    actions = np.array(random_actions(env.action_space, steps))
    tensors = {"actions": actions, "results": replay(env_id, actions)}
    trajectory_file(env_id).parent.mkdir(parents=True, exist_ok=True)
    safetensors.numpy.save_file(tensors, trajectory_file(env_id))


def save_run(algorithm, out):
    few = {name: size for name, size in _FEW.items() if name in SETTINGS[algorithm]}
    few |= {"warm_up": 100} if "warm_up" in SETTINGS[algorithm] else {}
    few |= {"belief": 4} if "byol" in algorithm else {}
    iterations = 8 if "poet" in algorithm else 2
    run = train(algorithm, out, threads=1, callbacks=[lambda r: r["iteration"] < iterations], **few)
    shutil.rmtree(run.folder.tensorboard)
    (out / ".lock").unlink(missing_ok=True)


if __name__ == "__main__":
    for env_id in ALL_IDS:
        if not trajectory_file(env_id).exists():
            save_trajectory(env_id)
    for algorithm in ALGORITHMS:
        if not (out := SAVED / f"format-{FORMAT}" / algorithm).exists():
            save_run(algorithm, out)
