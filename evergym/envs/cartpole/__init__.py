"""The pole-balancing benchmark: one or two poles hinged on a cart."""

from pathlib import Path

from evergym.core.family import Family, Variant

SOLVED_STEPS = 100_000


def _family(name: str, description: str) -> Family:
    bundle = Path(__file__).with_name("policies") / name.lower()
    variant = Variant(description, {}, SOLVED_STEPS, SOLVED_STEPS, bundle=bundle)
    return Family(
        ids={f"evergym/{name}CartPole-v0": variant},
        simulator="evergym.envs.cartpole.simulator:CartPoleSimulator",
        task=f"evergym.envs.cartpole.task:{name}PoleTask",
        options="evergym.envs.cartpole.task:CartPoleOptions",
        presets=Path(__file__).with_name(f"{name.lower()}.toml"),
    )


double = _family("Double", "A long and a short pole, balanced on one cart.")
single = _family("Single", "One pole, balanced on a cart.")
