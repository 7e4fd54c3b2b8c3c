"""Tasks, and the courses that they lay out."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import HARDCORE, WALKER
from hypothesis import given
from hypothesis import strategies as st

import evergym
from evergym import WalkerTask
from evergym.envs.walker.dimensions import PAD_HEIGHT, SEGMENT
from evergym.envs.walker.terrain import course_of

seeds = st.integers(0, 2**63 - 1)
tasks = seeds.map(lambda seed: WalkerTask.sample(np.random.default_rng(seed)).with_layout(seed))


def in_segments(task):
    """Return the ground's points, and each box's (left, right, bottom, top)."""
    ground, *boxes = ((polygon - (0, PAD_HEIGHT)) / SEGMENT for polygon in task.outline())
    sides = [(*box[[0, 1], 0], *box[[0, 2], 1]) for box in boxes]
    return ground[:-2], np.array(sides).reshape(-1, 4)


@given(tasks)
def test_a_course_is_well_formed(task):
    line, boxes = in_segments(task)
    assert len(line) == 200
    assert line[:20, 1] == pytest.approx(0, abs=1e-5)
    assert (np.diff(line[:, 0]) >= 0).all()
    assert (abs(line[:, 0] - np.arange(200)) < 1.001).all()
    assert (boxes[:, 1] - boxes[:, 0] > 0.99).all()
    assert (boxes[:, 3] - boxes[:, 2] > 0.24).all()
    assert WalkerTask.model_validate_json(task.model_dump_json()) == task


@given(seeds, st.floats(0.01, 5), st.floats(0, 5))
def test_gaps_are_as_wide_as_asked_and_as_measured(seed, low, extra):
    task = WalkerTask(roughness=2, gap=(low, low + extra), layout_seed=seed)
    _, boxes = in_segments(task)
    near_walls = boxes[0 : len(boxes) // 2 * 2 : 2]
    far_walls = boxes[1::2]
    widths = (far_walls[:, 0] - near_walls[:, 1])[far_walls[:, 0] <= 190.0001]
    assert low - 1e-4 <= widths.min() <= widths.max() <= low + extra + 1e-4
    assert boxes[:, 3] - boxes[:, 2] == pytest.approx(4, abs=1e-4)
    measured = task.measure()
    assert (measured["gap_low"], measured["gap_high"]) == pytest.approx(
        (min(widths), max(widths)), abs=1e-4
    )


@given(seeds)
def test_stumps_are_as_high_as_measured(seed):
    task = WalkerTask(stump=(0, 3), layout_seed=seed)
    _, boxes = in_segments(task)
    assert task.measure()["stump_high"] == pytest.approx(
        boxes[boxes[:, 1] < 190.5, 3].max(), abs=1e-4
    )
    assert set(np.diff(boxes[:, 0]).round()) <= {6, 7, 8, 9, 10}


@given(seeds, st.integers(1, 9))
def test_a_flight_of_stairs_has_its_steps(seed, steps):
    line, _ = in_segments(WalkerTask(stair_height=0.7, stair_steps=steps, layout_seed=seed))
    rises = np.diff(line[20 : 21 + 4 * steps, 1])
    assert abs(rises.sum()) == pytest.approx(0.7 * steps, abs=1e-4)
    assert (abs(rises) > 0.69).sum() == steps


def _gymnasium_course(hardcore, seed):
    env = gym.make("BipedalWalker-v3", hardcore=hardcore).unwrapped
    env.reset(seed=seed)
    shapes = [np.array(piece.fixtures[0].shape.vertices) for piece in env.terrain]
    return np.array(env.terrain_y), [np.ptp(shape, axis=0) for shape in shapes if len(shape) == 4]


def _our_course(env_id, seed):
    ground, *boxes = evergym.environment(env_id).task.with_layout(seed).outline()
    return ground[:-2, 1], [np.ptp(box, axis=0) for box in boxes]


@pytest.mark.parametrize("env_id", [WALKER, HARDCORE])
def test_default_terrains_have_gymnasiums_statistics(env_id):
    def statistics(course):
        heights, boxes = course
        rises = np.diff(heights)
        sizes = [tuple((size / SEGMENT).round()) for size in boxes]
        counts = [sizes.count(size) for size in [(1, 1), (2, 2), (1, 4), (4, 1)]]
        assert sum(counts) == len(sizes)
        return [*counts, abs(rises).mean(), rises.std(), (abs(rises) < 1e-6).sum(), heights.mean()]

    ours = np.array([statistics(_our_course(env_id, seed)) for seed in range(300)])
    theirs = np.array(
        [statistics(_gymnasium_course(env_id == HARDCORE, seed)) for seed in range(300)]
    )
    error = np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / 300)
    assert (abs(ours.mean(axis=0) - theirs.mean(axis=0)) <= 4 * error).all()


def test_a_layout_seed_fixes_the_course_but_not_the_push():
    def episodes(task):
        env = gym.make(HARDCORE, task=task)
        for seed in range(2):
            yield (
                env.reset(seed=seed)[0].tobytes(),
                env.unwrapped.simulator.states[0]["course"]["y"].tobytes(),
            )

    (start1, course1), (start2, course2) = episodes({"layout_seed": 4})
    assert (
        course1
        == course2
        == course_of(gym.make(HARDCORE).unwrapped.task.with_layout(4))["y"].tobytes()
    )
    assert start1 != start2
    assert len({course for _, course in episodes({})}) == 2


def test_a_course_given_point_by_point():
    task = gym.make(
        HARDCORE, task={"profile": [1, 2, 0.5], "boxes": [(30, 32, 0, 3)]}
    ).unwrapped.task
    line, boxes = in_segments(task)
    assert line[19:25, 1] == pytest.approx([0, 1, 2, 0.5, 0.5, 0.5], abs=1e-5)
    assert boxes == pytest.approx(np.array([[30, 32, 0, 3]]), abs=1e-5)


@given(tasks, seeds)
def test_a_mutation_moves_each_end_by_at_most_a_step(task, seed):
    child = task.mutate(np.random.default_rng(seed))
    steps = {"roughness": 0.605, "gap": 0.4, "stump": 0.2, "stair_height": 0.2, "stair_steps": 1}
    for name, step in steps.items():
        assert np.abs(np.subtract(getattr(child, name), getattr(task, name))).max() <= step + 1e-5
    assert child.layout_seed is None
    assert task.mutate(np.random.default_rng(seed), ["gap"]).stump == task.stump


def test_obstacles_start_at_poets_first_values():
    rng = np.random.default_rng(0)
    children = [WalkerTask.simplest().mutate(rng) for _ in range(30)]
    assert {child.gap for child in children} == {(0, 0), (0, 0.8)}
    assert {child.stump for child in children} == {(0, 0), (0, 0.4)}


def test_difficulty_counts_the_papers_conditions():
    hard = {"roughness": 4.5, "gap": 6, "stump": 2.4}
    levels = [
        WalkerTask.level(WalkerTask(**dict(list(hard.items())[:n])).describe()) for n in range(4)
    ]
    assert levels == [0, 1, 2, 3]
    barely = WalkerTask(gap=(0, 6), layout_seed=0)
    assert (barely.level(barely.describe()), barely.level(barely.measure())) == (1, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": {"gap": [3, 1]}}, "gap = .*reversed"),
        ({"task": {"gap": [1, 2, 3]}}, "gap = .*a low and a high"),
        ({"task": {"stump": [0, 6]}}, "stump = .*between 0 and 5"),
        ({"task": {"roughness": -1}}, "roughness = -1: must be greater"),
        ({"task": {"roughness": float("nan")}}, "roughness = nan: must be a finite"),
        ({"task": {"roughnes": 1}}, "did you mean 'roughness'"),
        ({"task": {"style": "gymnasium", "gap": 1.5}}, "whole sizes"),
        ({"task": {"profile": [1], "gap": 2}}, "takes no roughness or obstacle"),
        ({"task": {"profile": [0] * 181}}, "profile = .*at most 180"),
        ({"task": {"boxes": [(5, 6, 0, 1)]}}, "between 20 and 200"),
        ({"task": {"boxes": [(30, 33, 0, 1), (32, 34, 0, 1)]}}, "overlap"),
        ({"task": {"boxes": [(30, 33, 0, 1), (32, 34)]}}, "boxes = "),
        ({"task": "rough"}, "a task is a dict"),
        ({"roughness": 3}, "belongs to the task"),
        ({"engine": "slow"}, "'fast' or 'box2d'"),
        ({"engin": "fast"}, "did you mean 'engine'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(evergym.EvergymError, match=message) as error:
        gym.make(WALKER, **arguments)
    assert "\n" not in str(error.value)
