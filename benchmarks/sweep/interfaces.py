"""Each environment through each interface: steps, resets and pictures."""

import copy
import gc
import itertools
import multiprocessing
import os
import re
import time
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import peers
import pettingzoo
from common import print_header, print_row
from mujoco.batch import Batch
from timing import beside, race, timed

import evergym
from evergym.core.spaces import map_arrays

LANES = 1, 8, 100, 256, 4096
ONLY = os.getenv("ONLY", "")  # a pattern for the names of the cases to run


class Case(NamedTuple):
    name: str
    id: str
    peer: str | None  # None for bare MuJoCo
    arguments: dict = {}  # noqa: RUF012
    walks: bool = False  # by its bundled policy, and not at random


_WORST = {"roughness": 8.5, "gap": [1, 9], "stump": [1, 4], "stair_height": 3, "stair_steps": 7}
_NOISY = {"start_noise": 0.02, "sensor_noise": 0.02, "half_length_2": 0.3}
_HARDCORE = "BipedalWalkerHardcore-v3"
CASES = [
    Case("walker", "BipedalWalker-v0", "BipedalWalker-v3"),
    Case("walker, hardest", "BipedalWalker-v0", _HARDCORE, {"task": _WORST}),
    Case("walker, hardcore, walking", "BipedalWalkerHardcore-v0", _HARDCORE, walks=True),
    Case("single pole", "SingleCartPole-v0", "CartPole-v1"),
    Case("double pole, noisy", "DoubleCartPole-v0", "CartPole-v1", {"task": _NOISY}),
    Case("Minecraft2D, small", "Minecraft2DSmall-v0", "Craftax"),
    Case("Minecraft2D", "Minecraft2D-v0", "Craftax"),
    Case("Minecraft2D, hardest", "Minecraft2D-v0", "Craftax", {"task": {"size": 128, "lava": 2}}),
    Case("Minecraft2D, pixels", "Minecraft2D-v0", "Craftax", {"observation": "pixels"}),
    Case("Hexapod", "Hexapod-v0", None),
    Case("Hexapod, fading", "HexapodNonstationary-v0", None),
    Case("RoboSumo, Ants", "RoboSumo-v0", None),
    Case("RoboSumo, Bug and Spider", "RoboSumo-v0", None, {"creatures": ("bug", "spider")}),
]
CASES = [case for case in CASES if re.search(ONLY, case.name)]


def width(env):
    """None for a lone environment."""
    return len(env) if hasattr(env, "__len__") else getattr(env, "num_envs", None)


def actor(env, case):
    if case.walks:
        policy = evergym.load_policy(case.id)
        return lambda seen: policy.predict(seen)[0]
    space = env.action_space
    if width(env):
        space = gym.vector.utils.batch_space(getattr(env, "single_action_space", space), width(env))
    space.seed(1)
    actions = [space.sample() for _ in range(997 if np.prod(space.shape or 1) < 999 else 97)]
    if case.peer == "CartPole-v1" and actions[0].dtype.kind == "i":
        actions = [action.astype(np.int32) for action in actions]  # as EnvPool wants
    if not case.peer:  # at full strength, MuJoCo's creatures mostly lie on their backs
        actions = [map_arrays(lambda action: action / 2, action) for action in actions]
    cycle = itertools.cycle(actions)
    return lambda _: next(cycle)


def stepper(env, case, warm=0, adapt=None):
    seen, act, is_lone = env.reset(), actor(env, case), not width(env)
    seen = seen[0] if isinstance(seen, tuple) else seen

    def side():
        nonlocal seen
        action, start = act(seen), time.perf_counter()
        result = adapt(*env.step(action)) if adapt else env.step(action)
        seen = env.reset()[0] if is_lone and (result[2] or result[3]) else result[0]
        return time.perf_counter() - start

    for _ in range(warm):
        side()
    return side


def against_bare(side, simulator, seconds=0.2):
    """Our rate and bare `mujoco.batch`'s, which repeats each step from the same state."""
    batch, totals = Batch(simulator.model, simulator.num_lanes, simulator.num_threads), np.zeros(3)
    if hasattr(simulator, "creatures"):
        batch.bind("cfrc_ext")
    bare = timed(lambda: batch.step(nstep=5))
    bare()
    while totals[1] < seconds or totals[0] < 2:
        batch.state[...] = simulator.batch.state
        ours = side()
        batch.ctrl = simulator.batch.ctrl
        totals += 1, ours, bare()
    return totals[0] / totals[1:]


def peer_sides(case, lanes, threads):
    """For `make_vec`, and for the SB3 interface. Each peer is at least as wide as ours."""
    if case.peer == "Craftax":
        return [[timed(peers.craftax(lanes).step)]] * 2
    envs = [peers.envpool(case.peer, lanes, threads)]
    envs += [gym.make_vec(case.peer, lanes)] if case.peer == "CartPole-v1" else []
    sides = [[stepper(env, case, 0, adapt) for env in envs] for adapt in (None, peers.sb3_results)]
    for side, _ in itertools.product(sides[0], range(100)):  # until walkers have landed
        side()
    return sides


def settled_state(case, lanes):
    """With episodes of all ages, so that every turn has its share of resets."""
    env, steps = (
        gym.make_vec(f"evergym/{case.id}", lanes, **case.arguments),
        300 if case.peer else 15,
    )
    side = stepper(env, case)
    for step in range(steps):
        side()
        if case.peer == "Craftax":  # at random, all its episodes last as long as the clock
            env.reset(options={"reset_mask": np.arange(lanes) * 97 % steps == step})
    state = copy.deepcopy(env.simulator.state())
    env.close()
    return state


def batches():
    print_header("steps a second", "interface", "threads", *(f"{lanes:,} lanes" for lanes in LANES))
    for case in CASES:
        rows, env_id = {}, f"evergym/{case.id}"
        for lanes in LANES:
            state = settled_state(case, lanes)
            seconds = 0.2 + lanes / 8000 * bool(case.peer)  # a turn begins with a cold cache
            for threads in 1, 2:
                others = peer_sides(case, lanes, threads) if case.peer else [(), ()]
                interfaces = {
                    "`make_vec`": gym.make_vec(
                        env_id, lanes, num_threads=threads, **case.arguments
                    ),
                    "SB3": evergym.make_sb3_env(env_id, lanes, 0, threads, **case.arguments),
                }
                for (interface, env), rivals in zip(interfaces.items(), others, strict=True):
                    side = stepper(env, case, 1)
                    (simulator := getattr(env.unwrapped, "vector", env).simulator).restore(state)
                    side()
                    ours, *rates = (
                        race(side, *rivals, seconds=seconds)
                        if rivals
                        else against_bare(side, simulator)
                    )
                    cell = beside(lanes * ours, lanes * max(rates), not rivals)
                    rows.setdefault((interface, threads), []).append(cell)
                    env.close()
        for index, (key, cells) in enumerate(
            sorted(rows.items(), key=lambda row: row[0][0] == "SB3")
        ):
            print_row("" if index else case.name, *key, *cells)


def _lone_peers(case):
    """For a step, a reset, a reset of 256 and a picture."""
    if case.peer == "Craftax":
        one, wide = peers.craftax(1), peers.craftax(256)
        return map(timed, (one.step, one.reset, wide.reset, one.draw))
    name = case.peer or ("PeerHexapod-v0" if "Hexapod" in case.id else "PeerSumo-v0")
    arguments = {} if case.peer else case.arguments
    peer = gym.make(name, render_mode="rgb_array", **arguments)
    wide = (
        peers.envpool(name, 256, 2) if "Bipedal" in name else gym.make_vec(name, 256, **arguments)
    )
    return stepper(peer, case, 100), timed(peer.reset), timed(wide.reset), timed(peer.render)


def _lone_row(case):
    env_id = f"evergym/{case.id}"
    env = gym.make(env_id, render_mode="rgb_array", **case.arguments)
    many = gym.make_vec(env_id, 256, **case.arguments)
    sb3 = evergym.make_sb3_env(env_id, 256, **case.arguments)
    ours = stepper(env, case, 100), *map(timed, (env.reset, many.reset, sb3.reset, env.render))
    step, reset, wide_reset, picture = _lone_peers(case)
    theirs, cells = (step, reset, wide_reset, wide_reset, picture), []
    for side, other, size in zip(ours, theirs, (1, 1, 256, 256, 1), strict=True):
        side(), other(), gc.collect()  # a full collection would outlast a whole turn
        cells.append(beside(*size * race(side, other, seconds=0.3)))
    if not case.peer:
        ours, bare = against_bare(ours[0], env.unwrapped.simulator, 0.3)
        cells[0] = f"{cells[0][:-1]}; {ours / bare:.0%})"
    return cells


def _game_rows():
    """Against the original's recipe: one RK4 scene stepped from Python, in each process."""
    sumo, rng = "evergym/RoboSumo-v0", np.random.default_rng(0)
    parallel, turns = (
        pettingzoo.make(api, sumo, render_mode="rgb_array") for api in ("parallel", "aec")
    )
    parallel.reset(seed=0), turns.reset(seed=0)
    actions = itertools.cycle(rng.uniform(-0.5, 0.5, (997, 8)).astype(np.float32))

    def step_together():
        parallel.step({player: next(actions) for player in parallel.agents})
        parallel.agents or parallel.reset()

    def step_in_turn():
        for _ in range(2):
            if any(turns.last()[2:4]):
                turns.reset()
            turns.step(next(actions))

    peer = gym.make("PeerSumo-v0", render_mode="rgb_array")
    peer.reset(), peer.render()
    for name, game, step in ("parallel", parallel, step_together), ("AEC", turns, step_in_turn):
        steps = race(timed(step), lambda: peers.one_scene(200) / 200, seconds=0.6)
        resets, pictures = (
            beside(*race(timed(getattr(game, call)), timed(getattr(peer, call))))
            for call in ("reset", "render")
        )
        print_row(f"RoboSumo, PettingZoo {name}", beside(*steps), resets, "", "", pictures)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pool.map(peers.one_scene, [1, 1])
        for integrator in "implicitfast", "rk4":
            games = evergym.make_games(sumo, 256, integrator=integrator)
            side = stepper(games, Case("", sumo, None), 30)
            rates = race(side, lambda: max(pool.map(peers.one_scene, [640] * 2)) / 5, seconds=2)
            print_row(
                f"RoboSumo, `make_games` of 256, {integrator}", beside(*256 * rates), *[""] * 4
            )


def lone():
    print_header(
        "a second",
        "steps, `gymnasium.make`",
        "resets",
        "resets, `make_vec` of 256",
        "resets, SB3 of 256",
        "pictures",
    )
    for case in CASES:
        print_row(case.name, *_lone_row(case))
    if re.search(ONLY, "RoboSumo"):
        _game_rows()
