"""The walker family: Gymnasium's BipedalWalker on parametric terrain.

`task` says which terrain to walk on, and `terrain` lays out a `course` from it. `body`, `episode`
and `lidar` hold the robot, the rules and the sensors. Two engines do the physics: the package
`fast`, and `box2d`, which is its reference.
"""

from pathlib import Path

from evergym.core.family import Family, Variant

_POLICIES = Path(__file__).with_name("policies")

# The terrains of Gymnasium's BipedalWalker-v3 and BipedalWalkerHardcore-v3, as task fields.
NORMAL = {"roughness": 1}
HARDCORE = {
    "roughness": 1,
    "gap": (2, 3),
    "stump": (1, 2),
    "stair_height": 1,
    "stair_steps": (3, 4),
    "style": "gymnasium",
}

family = Family(
    ids={
        "evergym/BipedalWalker-v0": Variant(
            "A biped on uneven ground.",
            task=NORMAL,
            max_episode_steps=1600,
            reward_threshold=300,
            bundle=_POLICIES / "normal",
        ),
        "evergym/BipedalWalkerHardcore-v0": Variant(
            "A biped among pits, stumps and stairs.",
            task=HARDCORE,
            max_episode_steps=2000,
            reward_threshold=300,
            bundle=_POLICIES / "hardcore",
        ),
    },
    simulator="evergym.envs.walker.simulator:make_simulator",
    task="evergym.envs.walker.task:WalkerTask",
    options="evergym.envs.walker.task:WalkerOptions",
    presets=Path(__file__).with_name("presets.toml"),
)
