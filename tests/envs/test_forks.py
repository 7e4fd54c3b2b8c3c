"""Threaded simulators in a forked child, and after `close`."""

import copy
import gc
import multiprocessing
import time

import gymnasium as gym
import numpy as np
import psutil
import pytest

import evergym  # noqa: F401

FAMILIES = {
    "Hexapod-v0": {"num_envs": 4},
    "HexapodNonstationary-v0": {"num_envs": 4},
    # Other masses are held in the batch, apart from its state.
    "RoboSumo-v0": {"num_envs": 4, "task": {"mass_0": 3.0}},
    "BipedalWalker-v0": {"num_envs": 64},
    "DoubleCartPole-v0": {"num_envs": 4096},
    "Minecraft2DSmall-v0": {"num_envs": 128},
}

forks = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"
)
pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def make_running(name):
    envs = gym.make_vec(f"evergym/{name}", num_threads=2, **FAMILIES[name])
    envs.reset(seed=0)
    play(envs)
    return envs


def play(envs):
    """Take seeded steps, with a reset among them, and return the observations and rewards."""
    envs.action_space.seed(1)
    results = [envs.step(envs.action_space.sample())[:2] for _ in range(3)]
    envs.reset()
    results += [envs.step(envs.action_space.sample())[:2] for _ in range(3)]
    return results


def in_child(work):
    """Return what `work` returns in a forked child, which must also exit cleanly."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()))
    child.start()
    sender.close()
    try:
        assert receiver.poll(30), "the child hangs"
        result = receiver.recv()
        child.join(30)
        assert child.exitcode == 0
        return result
    finally:
        child.kill()
        child.join()


def thread_ids():
    return {thread.id for thread in psutil.Process().threads()}


def still_running(ids):
    """Return those of these threads that do not end. The system lists a joined one for a moment."""
    deadline = time.monotonic() + 2
    while ids & thread_ids() and time.monotonic() < deadline:
        time.sleep(0.01)
    return ids & thread_ids()


@forks
@pytest.mark.parametrize("name", FAMILIES)
def test_a_child_goes_on_exactly_as_its_parent_does(name):
    envs = make_running(name)
    from_child = in_child(lambda: play(envs))
    np.testing.assert_equal(from_child, play(envs))
    envs.close()


@forks
@pytest.mark.parametrize("name", ["Hexapod-v0", "RoboSumo-v0", "BipedalWalker-v0"])
@pytest.mark.parametrize("use", ["close", "drop", "copy", "fork again"])
def test_a_child_can_close_drop_copy_or_fork_its_parents_environments(name, use):
    held = [make_running(name)]

    def work():
        if use == "copy":
            return play(copy.deepcopy(held[0]))
        if use == "fork again":
            return in_child(lambda: play(held[0]))
        if use == "close":
            held[0].close()
        held.clear()
        gc.collect()
        return play(make_running(name))

    from_child = in_child(work)
    np.testing.assert_equal(from_child, play(held[0]))
    held[0].close()


@pytest.mark.parametrize("name", FAMILIES)
def test_no_thread_outlives_close(name):
    make_running(name).close()  # a library may start threads of its own at its first use
    before = thread_ids()
    envs = make_running(name)
    started = thread_ids() - before
    assert started
    saved = envs.unwrapped.simulator.state()  # this must not keep them alive
    envs.close()
    assert not still_running(started)
    np.testing.assert_equal(envs.unwrapped.simulator.state(), saved)
    assert thread_ids() <= before


def test_drawing_a_closed_hexapod_shows_its_last_state_and_starts_no_thread():
    simulator = make_running("Hexapod-v0").unwrapped.simulator
    picture = simulator.draw(1)
    simulator.close()
    before = thread_ids()
    np.testing.assert_array_equal(simulator.draw(1), picture)
    assert thread_ids() <= before
