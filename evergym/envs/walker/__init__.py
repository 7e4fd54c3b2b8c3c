"""The walker family: Gymnasium's BipedalWalker on parametric terrain."""

from pathlib import Path

from evergym.core.family import Family, Variant

_POLICIES = Path(__file__).with_name("policies")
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
            "A biped on uneven ground.", {"roughness": 1}, 1600, 300, bundle=_POLICIES / "normal"
        ),
        "evergym/BipedalWalkerHardcore-v0": Variant(
            "A biped among pits, stumps and stairs.",
            HARDCORE,
            2000,
            300,
            bundle=_POLICIES / "hardcore",
        ),
    },
    simulator="evergym.envs.walker.simulator:make_simulator",
    task="evergym.envs.walker.task:WalkerTask",
    options="evergym.envs.walker.task:WalkerOptions",
    presets=Path(__file__).with_name("presets.toml"),
)
