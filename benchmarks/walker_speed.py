"""The walker's steps a second through each face, beside its peer's, in one run.

Needs `pip install envpool`.
"""

import argparse

from common import TERRAINS, compare, numpy_network, print_header, print_machine, stepper  # isort: skip
import envpool
import gymnasium as gym
import numpy as np
from stable_baselines3.common.env_util import make_vec_env

import evergym


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "policies", help="an .npz with the published `steady` and `hardcore` weights"
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--lanes", type=int, nargs="+", default=[256])
    arguments = parser.parse_args()
    weights, rng, threads = np.load(arguments.policies), np.random.default_rng(0), arguments.threads

    def race(label, ours, peer, act, lanes, steps):
        compare(label, stepper(ours, act), stepper(peer, act), lanes, steps)

    def random_actions(seen):
        return rng.uniform(-1, 1, (*seen.shape[:-1], 4)).astype(np.float32)

    print_machine()
    print_header("face and peer", "terrain", "actions", "steps", "ours /s", "peer /s", "ratio")
    for terrain, (our_id, peer_id) in TERRAINS.items():
        walk = numpy_network(weights["steady" if terrain == "normal" else "hardcore"].astype("f"))
        for name, act in {"random": random_actions, "walking": walk}.items():
            for lanes in arguments.lanes:
                ours = gym.make_vec(our_id, lanes, num_threads=threads)
                ours.reset(seed=0)
                peer = envpool.make_gymnasium(peer_id, num_envs=lanes, num_threads=threads, seed=0)
                steps = 2000 if lanes <= 256 else 250
                race(
                    (f"`make_vec` of {lanes}, EnvPool", terrain, name),
                    ours,
                    peer,
                    act,
                    lanes,
                    steps,
                )
            ours, peer = evergym.make_sb3_env(our_id, 64, 0, threads), make_vec_env(peer_id, 64, 0)
            race(("`make_sb3_env` of 64, `make_vec_env`", terrain, name), ours, peer, act, 64, 1000)
            ours, peer = gym.make(our_id), gym.make(peer_id)
            ours.reset(seed=0), peer.reset(seed=0)
            race(("`gymnasium.make`, Gymnasium", terrain, name), ours, peer, act, 1, 30_000)


if __name__ == "__main__":
    main()
