"""What several test files need."""

from pathlib import Path

import numpy as np

import evergym
from evergym.conformance.trajectories import random_actions as random_actions

WALKER, HARDCORE = "evergym/BipedalWalker-v0", "evergym/BipedalWalkerHardcore-v0"
DOUBLE, SINGLE = "evergym/DoubleCartPole-v0", "evergym/SingleCartPole-v0"
LARGE, SMALL = "evergym/Minecraft2D-v0", "evergym/Minecraft2DSmall-v0"
HEXAPOD, FADING = "evergym/Hexapod-v0", "evergym/HexapodNonstationary-v0"
SUMO = "evergym/RoboSumo-v0"
ALL_IDS = [listing.name for listing in evergym.catalogue()["environments"]]
STEP, RESET = np.array([evergym.STEP], np.uint8), np.array([evergym.RESET], np.uint8)

# evergym train es BipedalWalker-v0 --steps 30e6 --seed 1 --weight-decay 0.05
WALKING_POLICY = Path(__file__).with_name("walking.safetensors")

# POET with thresholds so low that walkers which cannot walk still breed, transfer and retire.
TINY_POET = {
    "population": 8,
    "hidden": 8,
    "max_episode_steps": 60,
    "parent_score": -200,
    "criterion": (-20, 300),
    "reproduce_every": 3,
    "children": 8,
    "transfer_every": 2,
    "max_pairs": 3,
    "proposals": 1,
    "score_episodes": 1,
}


def walking_policy():
    return evergym.load_policy(WALKING_POLICY)


def trajectory(env, actions, seed):
    """Everything that an env returns, through resets, as one flat array."""
    record = [env.reset(seed=seed)[0]]
    for action in actions:
        observation, reward, terminated, truncated, _ = env.step(action)
        record += [observation, reward, terminated, truncated]
        if np.ndim(terminated) == 0 and (terminated or truncated):
            record.append(env.reset()[0])
    return np.concatenate([np.ravel(part) for part in record], dtype=float)


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
