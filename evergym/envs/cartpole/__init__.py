"""The pole-balancing benchmark: one or two poles hinged on a cart.

This is the smallest compiled simulator, so start here to learn how one is written. In order:

- `task`: what a user can set.
- `dynamics`: the equations of motion.
- `state`: the structs that Python and compiled code share.
- `observation` and `rewards`: what the agent is given, and when it has failed.
- `episode`: a reset and a step, made of those parts.
- `simulator`: the class that the rest of evergym sees.
- `drawing`: the picture.

This module only declares the ids. It names the code as strings, so importing it loads none of it.
"""

from pathlib import Path

from evergym.core.family import Family, Variant

SOLVED_STEPS = 100_000
"""The number of steps that a policy must last to solve the benchmark."""


def _declare_family(name: str, description: str) -> Family:
    """Declare the "Single" or the "Double" cart-pole."""
    folder = Path(__file__).parent
    variant = Variant(
        description,
        max_episode_steps=SOLVED_STEPS,
        reward_threshold=SOLVED_STEPS,
        bundle=folder / "policies" / name.lower(),
    )
    return Family(
        ids={f"evergym/{name}CartPole-v0": variant},
        simulator="evergym.envs.cartpole.simulator:CartPoleSimulator",
        task=f"evergym.envs.cartpole.task:{name}PoleTask",
        options="evergym.envs.cartpole.task:CartPoleOptions",
        presets=folder / f"{name.lower()}.toml",
    )


double = _declare_family("Double", "A long and a short pole, balanced on one cart.")
single = _declare_family("Single", "One pole, balanced on a cart.")
