"""Minecraft2D against a plain-Python game, and its worlds against the published figures."""

import hashlib
from collections import deque

import gymnasium as gym
import numpy as np
import pygame
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import LARGE, SMALL, trajectory
from hypothesis import given
from hypothesis import strategies as st

import evergym
from evergym.envs.minecraft2d.art import SPRITES
from evergym.envs.minecraft2d.tiles import TILES

NEEDS = {1: "log", 5: "cobblestone", 7: "iron", 10: "diamond"}
CRAFTS = [2, 3, 4, 6, 8, 9, 11]
STEPS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


class Game:
    """The rules, as one would write them from the manual."""

    def __init__(self, simulator, lane=0, clock=None):
        tiles, self.place = simulator.world(lane)
        self.tiles = {place: TILES[tile] for place, tile in np.ndenumerate(tiles)}
        self.level = 0
        self.clock = clock or 2 * len(tiles)
        self.left = self.clock

    def ahead(self, place, move):
        place = place[0] + STEPS[move][0], place[1] + STEPS[move][1]
        walls = ["water"] + [name for level, name in NEEDS.items() if level > self.level + 1]
        return None if self.tiles.get(place, "water") in walls else place

    def mask(self):
        moves = [self.ahead(self.place, move) is not None for move in range(4)]
        return moves + [level == self.level + 1 for level in CRAFTS]

    def step(self, action):
        gained = self.mask()[action]
        self.left -= 1
        if gained and action < 4:
            self.place = self.ahead(self.place, action)
            gained = self.tiles[self.place] == NEEDS.get(self.level + 1)
        if gained:
            self.level, self.left = self.level + 1, self.clock
        return gained, self.level == 11 or not self.left or self.tiles[self.place] == "lava"

    def observation(self, view=9):
        (y, x), offsets = self.place, range(-(view // 2), view // 2 + 1)
        near = [self.tiles.get((y + i, x + j), "water") for i in offsets for j in offsets]
        planes = [tile == name for name in TILES[1:] for tile in near]
        return np.float32([*planes, *(np.arange(12) == self.level), self.left / self.clock])

    def plan(self):
        """The actions to the next level, by the shortest way."""
        if self.level + 1 in CRAFTS:
            return [4 + CRAFTS.index(self.level + 1)]
        routes, queue = {self.place: []}, deque([self.place])
        while self.tiles[place := queue.popleft()] != NEEDS[self.level + 1]:
            for move in range(4):
                to = self.ahead(place, move)
                if to and to not in routes and self.tiles[to] != "lava":
                    routes[to] = [*routes[place], move]
                    queue.append(to)
        return routes[place]

    def solution(self):
        actions = []
        while self.level < 11:
            for action in self.plan():
                actions.append(action)
                assert self.step(action)[1] == (self.level == 11)
        return actions


@given(
    st.sampled_from([LARGE, SMALL]), st.integers(0, 2**32), st.sampled_from([3, 9]), st.floats(0, 1)
)
def test_every_step_follows_the_rules(env_id, seed, view, skill):
    env = gym.make(env_id, view=view, task={"lava": 4} if env_id == LARGE else {})
    rng = np.random.default_rng(seed)
    observation, info = env.reset(seed=seed)
    game = Game(env.unwrapped.simulator)
    ended = False
    plan = []
    for _ in range(120):
        assert (observation == game.observation(view)).all()
        assert (info["level"], env.unwrapped.action_masks().tolist()) == (game.level, game.mask())
        if ended:
            break
        plan = plan or (game.plan()[:12] if rng.random() < skill else [rng.integers(11)])
        observation, *outcome, info = env.step(plan[0])
        gained, ended = game.step(plan.pop(0))
        assert [*outcome, info["is_success"]] == [gained, ended, False, game.level == 11]


def test_lava_kills():
    env = gym.make(LARGE, task={"lava": 4})
    env.reset(seed=0)
    game = Game(env.unwrapped.simulator)
    game.tiles = {
        place: {"lava": "log", "log": "grass"}.get(t, t) for place, t in game.tiles.items()
    }
    outcomes = [env.step(action)[2] for action in game.plan()]
    assert outcomes == [False] * (len(outcomes) - 1) + [True]


@pytest.mark.parametrize(
    ("options", "paid"),
    [
        ({}, range(1, 12)),
        ({"reward_every": 4}, [4, 8]),
        ({"reward_every": 0}, []),
        ({"reward_levels": 10}, [10]),
        ({"reward_levels": [11, 2, 2]}, [2, 11]),
    ],
)
def test_thinning_changes_the_rewards_and_not_the_level(options, paid):
    env = gym.make(SMALL, **options)
    env.reset(seed=1)
    steps = [env.step(action) for action in Game(env.unwrapped.simulator).solution()]
    assert [(info["level"], reward) for _, reward, *_, info in steps if reward] == [
        (n, 1) for n in paid
    ]
    assert steps[-1][2:] == (True, False, {"is_success": True, "level": 11})


@pytest.mark.parametrize(
    ("env_id", "task", "count"),
    [
        (LARGE, {}, 60),
        (SMALL, {}, 500),
        (SMALL, {"size": 3}, 100),
        (LARGE, {"size": 128, "clock": 30}, 5),
        (LARGE, {"size": 21, "water": 2}, 60),
    ],
)
def test_worlds_are_solvable(env_id, task, count):
    envs = gym.make_vec(env_id, count, task=task)
    envs.reset(seed=0)
    for lane in range(count):
        assert len(Game(envs.simulator, lane, task.get("clock")).solution()) >= 11


def worlds(count, **task):
    envs = gym.make_vec(LARGE, count, task=task)
    envs.reset(seed=0)
    tiles, places = zip(*map(envs.simulator.world, range(count)), strict=True)
    assert set(places) == {(32, 32)}
    return np.array(tiles)


def tile_counts(tiles):
    return {name: (tiles == tile).sum(axis=(1, 2)) for tile, name in enumerate(TILES)}


def solvable(tiles):
    """A flood fill of all the worlds at once, with a row of 64 cells in each integer."""

    def where(*names):
        chosen = np.isin(np.arange(len(TILES)), [TILES.index(name) for name in names])[tiles]
        return np.packbits(chosen, axis=2, bitorder="little").view("<u8")[..., 0]

    walkable = where("grass", "sand", "dirt", "stone")
    reached = np.zeros(tiles.shape[:2], np.uint64)
    reached[:, 32] = 1 << 32
    for name in NEEDS.values():
        wanted = where(name)
        collected = np.zeros_like(reached)
        for _ in range(128):
            grown = reached | reached << 1 | reached >> 1
            grown[:, 1:] |= reached[:, :-1]
            grown[:, :-1] |= reached[:, 1:]
            collected |= grown & wanted
            reached = reached | (grown & walkable)
        reached = collected
        walkable |= wanted
    return reached.any(axis=1)


def test_ten_thousand_worlds_are_solvable_and_have_the_published_counts():
    tiles = worlds(10_000)
    counts = tile_counts(tiles)
    assert solvable(tiles).all()
    assert not solvable(np.where(tiles[:50] == 0, TILES.index("water"), tiles[:50])).any()
    published = {
        "cobblestone": 50,
        "iron": 18,
        "lava": 33,
        "diamond": 1.5,
        "water": 860,
        "log": 190,
    }
    assert {name: counts[name].mean() for name in published} == pytest.approx(published, rel=0.1)
    assert set(counts["diamond"]) == {1, 2}


@pytest.mark.parametrize("field", ["logs", "cobblestone", "iron", "water", "lava"])
def test_each_density_scales_its_tile(field):
    name = field.removesuffix("s")
    more, usual = (tile_counts(worlds(400, **{field: n}))[name].mean() for n in (2, 1))
    assert more / usual == pytest.approx(2, rel=0.2)
    if field in ("water", "lava"):
        assert not tile_counts(worlds(50, **{field: 0}))[name].any()


@pytest.mark.parametrize(("env_id", "level"), [(LARGE, 2.0), (SMALL, 0.2)])
def test_a_random_player_does_as_published(env_id, level):
    rollout = evergym.Rollout(evergym.environment(env_id))
    network = evergym.Network(rollout.observation_space, rollout.action_space, (), samples=True)
    policy = evergym.Policy(network, np.zeros(network.num_weights))
    scores = rollout.run([evergym.Job(policy, rollout.env.task, seed) for seed in range(3000)])
    assert scores.levels.mean() == pytest.approx(level, abs=0.12)
    assert (scores.levels == scores.returns).all()


def test_pixels_show_the_window_the_level_and_the_clock():
    env, plain = gym.make(LARGE, observation="pixels"), gym.make(LARGE)
    check_env(env.unwrapped)
    env.reset(seed=2)
    plain.reset(seed=2)
    strips = []
    for action in Game(plain.unwrapped.simulator).solution():
        picture, observation = env.step(action)[0], plain.step(action)[0]
        tiles = np.tensordot(np.arange(1, 10), observation[:729].reshape(9, 9, 9), 1).astype(int)
        same = (picture[:72].reshape(9, 8, 9, 8, 3).swapaxes(1, 2) == SPRITES[tiles]).all(
            axis=(2, 3, 4)
        )
        assert np.argwhere(~same).tolist() == [[4, 4]]
        strips.append(picture[72:].tobytes())
        *levels, clock = observation[729:]
        for rows, share in (picture[72:76], np.argmax(levels) / 11), (picture[76:], clock):
            assert abs(rows[..., 0] - 255 * np.clip(72 * share - np.arange(72), 0, 1)).max() < 1.01
    assert len(set(strips)) == len(strips)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"task": {"iron": 0}}, "with no iron, no world can be solved"),
        ({"task": {"size": 8}}, "no room for mountains"),
        ({"task": {"clock": 2}}, "no solvable world.*raise its clock"),
        ({"task": {"terrain": "meadow", "lava": 2}}, "a meadow has no lava"),
        ({"view": 8}, "must be odd"),
        ({"reward_levels": [12]}, "reward_levels"),
        ({"reward_levels": [3], "reward_every": 2}, "not both"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(evergym.EvergymError, match=cause):
        gym.make(LARGE, **arguments)


def test_an_impossible_task_changes_no_lane():
    envs = gym.make_vec(LARGE, 2)
    with pytest.raises(evergym.EvergymError, match="no solvable world"):
        envs.set_tasks([{"size": 32}, {"clock": 1}])
    assert envs.tasks == (evergym.MinecraftTask(),) * 2


def test_a_person_can_win_at_the_keyboard(monkeypatch, capsys):
    env = gym.make(SMALL)
    env.reset(seed=4)
    keys = [
        pygame.K_UP,
        pygame.K_RIGHT,
        pygame.K_DOWN,
        pygame.K_LEFT,
        *range(pygame.K_1, pygame.K_8),
    ]
    winning = [keys[action] for action in Game(env.unwrapped.simulator).solution()]
    presses = iter(
        [pygame.K_x, *winning, pygame.K_UP, pygame.K_RETURN, *[pygame.K_7] * 10, pygame.K_ESCAPE]
    )
    monkeypatch.setattr(
        pygame.event, "get", lambda: [pygame.Event(pygame.KEYDOWN, key=next(presses))]
    )
    assert evergym.play(SMALL, seed=4) == [11, 0]
    assert "won: return 11" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("env_id", "digest"), [(LARGE, "646886ad566b64d4"), (SMALL, "18d5f69aed770132")]
)
def test_the_dynamics_have_not_changed(env_id, digest):
    record = trajectory(gym.make(env_id), np.arange(2000) ** 2 // 7 % 11, 0)
    assert hashlib.sha256(record.tobytes()).hexdigest()[:16] == digest
