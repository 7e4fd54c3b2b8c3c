"""A six-legged runner whose legs can weaken."""

from pathlib import Path

from evergym.core.family import Family, Variant

EPISODE_STEPS = 200
GOAL = 20.0  # m: 2 m/s for a whole episode


def _family(name: str, description: str, held_out: dict[str, str]) -> Family:
    bundle, options = Path(__file__).with_name("policies"), {"position": False}
    variant = Variant(description, {}, EPISODE_STEPS, GOAL, held_out, bundle, options)
    return Family(
        ids={f"evergym/Hexapod{name}-v0": variant},
        simulator=f"evergym.envs.hexapod.simulator:{name}Hexapod",
        task="evergym.envs.hexapod.task:HexapodTask",
        options=f"evergym.envs.hexapod.task:{name}Options",
        presets=Path(__file__).with_name("presets.toml"),
    )


steady = _family("", "Six legs, each as strong as the task says. Run east.", {})
nonstationary = _family(
    "Nonstationary",
    "The Hexapod, with two legs fading over 7 episodes.",
    held_out={"pairs": "test"},
)
