"""The double pole's steps a second through each face, beside CartPole-v1's, in one run.

Actions are random, so about one step in ten is a reset. EnvPool gets the best of 1, 2 and 4
threads. Needs `pip install envpool`.
"""

import argparse
import itertools

from common import compare, print_header, print_machine, stepper  # isort: skip
import envpool
import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import make_vec_env

import evergym

OURS, PEER = "evergym/DoubleCartPole-v0", "CartPole-v1"
NOISY = {"start_noise": 0.01, "sensor_noise": 0.01}


def side(env, *lanes):
    """An env that takes random actions, drawn ahead of time."""
    rng = np.random.default_rng(0)
    space = getattr(env, "single_action_space", env.action_space)
    if space.shape:
        actions = rng.uniform(-1, 1, (997, *lanes, 1)).astype(np.float32)
    else:
        actions = rng.integers(2, size=(997, *lanes), dtype=np.int32)
    cycle = itertools.cycle(actions if lanes or space.shape else actions.tolist())
    return stepper(env, lambda seen: next(cycle))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lanes", type=int, nargs="+", default=[1024])
    print_machine()
    print_header("face", "peer", "steps", "ours /s", "peer /s", "ratio")
    for lanes in parser.parse_args().lanes:
        steps, face = min(20_000, 2_048_000 // lanes), f"`make_vec` of {lanes:,}"
        pool = [
            side(envpool.make_gymnasium(PEER, num_envs=lanes, num_threads=threads), lanes)
            for threads in (1, 2, 4)
        ]
        for label, arguments in [
            ("", {}),
            (", 2 pushes", {"pushes": 2}),
            (", with noise", {"task": NOISY}),
        ]:
            ours = side(gym.make_vec(OURS, lanes, **arguments), lanes)
            compare((face + label, "EnvPool"), ours, pool, lanes, steps)
        ours, peer = side(gym.make_vec(OURS, lanes), lanes), side(gym.make_vec(PEER, lanes), lanes)
        compare((face, "Gymnasium's NumPy vector env"), ours, peer, lanes, steps)
    ours, peer = side(evergym.make_sb3_env(OURS, 64), 64), side(make_vec_env(PEER, 64), 64)
    compare(("`make_sb3_env` of 64", "`make_vec_env`"), ours, peer, 64, 2000)
    for label, arguments in [("", {}), (", 2 pushes", {"pushes": 2})]:
        ours, peer = side(gym.make(OURS, **arguments)), side(gym.make(PEER))
        compare(("`gymnasium.make`" + label, "Gymnasium"), ours, peer, 1, 200_000)


if __name__ == "__main__":
    main()
