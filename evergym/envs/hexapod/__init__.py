"""The Hexapod: a six-legged runner whose legs can weaken."""

from pathlib import Path

from evergym.core.family import Family, Variant

EPISODE_STEPS = 200
GOAL = 20.0  # m: 2 m/s for a whole episode

_FOLDER = Path(__file__).parent


def _declare_variant(description: str, held_out: dict[str, str]) -> Variant:
    return Variant(
        description,
        max_episode_steps=EPISODE_STEPS,
        reward_threshold=GOAL,
        held_out=held_out,
        bundle=_FOLDER / "policies",
        bundle_options={"position": False},
    )


steady = Family(
    ids={
        "evergym/Hexapod-v0": _declare_variant(
            "Six legs, each as strong as the task says. Run east.", held_out={}
        )
    },
    simulator="evergym.envs.hexapod.simulator:HexapodSimulator",
    task="evergym.envs.hexapod.task:HexapodTask",
    options="evergym.envs.hexapod.task:HexapodOptions",
    presets=_FOLDER / "presets.toml",
)

nonstationary = Family(
    ids={
        "evergym/HexapodNonstationary-v0": _declare_variant(
            "The Hexapod, with two legs fading over 7 episodes.", held_out={"pairs": "test"}
        )
    },
    simulator="evergym.envs.hexapod.simulator:make_nonstationary_hexapod",
    task="evergym.envs.hexapod.task:HexapodTask",
    options="evergym.envs.hexapod.task:NonstationaryOptions",
    presets=_FOLDER / "presets.toml",
)
