"""Minecraft2D's steps and worlds a second, beside Craftax-Classic's on the CPU, in one run.

Actions are random. Our steps include resets. Craftax's leave them out, which is its quickest form,
and it is a richer game. Needs `pip install craftax`.
"""

import itertools
import time

from common import compare, print_header, print_machine, stepper  # isort: skip
import gymnasium as gym
import jax
import numpy as np
from craftax.craftax_env import make_craftax_env_from_name

import evergym

ID, LANES = "evergym/Minecraft2D-v0", 256


def timed(call):
    def run(count):
        start = time.perf_counter()
        for _ in range(count):
            call()
        return time.perf_counter() - start

    return run


def random_actions(count, *lanes):
    cycle = itertools.cycle(np.random.default_rng(0).integers(count, size=(997, *lanes)))
    return lambda *_: next(cycle)


def craftax(lanes):
    """Functions that time its steps, and its resets."""
    env = make_craftax_env_from_name("Craftax-Classic-Symbolic-v1", auto_reset=False)
    keys, act = jax.random.split(jax.random.PRNGKey(0), lanes), random_actions(17, lanes)
    reset = jax.jit(jax.vmap(lambda key: env.reset(key, env.default_params)))
    step = jax.jit(jax.vmap(lambda *own: env.step(*own, env.default_params)[:2]))
    state = reset(keys)[1]

    def advance():
        nonlocal state
        _, state = jax.block_until_ready(step(keys, state, act()))

    return timed(advance), timed(lambda: jax.block_until_ready(reset(keys)))


def main():
    print_machine()
    print_header("what", "count", "ours /s", "Craftax /s", "ratio")
    steps, worlds = craftax(LANES)
    for label, options in {"steps": {}, "steps, as pixels": {"observation": "pixels"}}.items():
        ours = stepper(gym.make_vec(ID, LANES, **options), random_actions(11, LANES))
        ours(400)  # until episodes no longer end together
        compare([f"{label}: `make_vec` of {LANES}"], ours, steps, LANES, 1000)
    ours = stepper(evergym.make_sb3_env(ID, LANES), random_actions(11, LANES))
    compare([f"steps: `make_sb3_env` of {LANES}"], ours, steps, LANES, 500)
    compare(
        ["steps: `gymnasium.make`"],
        stepper(gym.make(ID), random_actions(11)),
        craftax(1)[0],
        1,
        10_000,
    )
    compare(["worlds"], timed(gym.make_vec(ID, LANES).reset), worlds, LANES, 10)


if __name__ == "__main__":
    main()
