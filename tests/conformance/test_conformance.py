"""Each check catches the fault that it is for."""

import itertools

import numpy as np
import pytest
from helpers import SINGLE

import evergym
from evergym.algorithms.evolution.es import ES
from evergym.cli.main import main
from evergym.envs.cartpole.simulator import CartPoleSimulator

CALLS = itertools.count()


def after_each_step(monkeypatch, fault):
    def advance(self, orders, actions, advance=CartPoleSimulator.advance):
        advance(self, orders, actions)
        fault(self)

    monkeypatch.setattr(CartPoleSimulator, "advance", advance)


def count_all_steps(simulator):
    simulator.rewards += next(vars(simulator).setdefault("calls", itertools.count()))


@pytest.mark.parametrize(
    ("name", "fault", "flaw"),
    [
        ("hidden-state", count_all_steps, "a used environment"),
        ("observations", lambda s: s.observations.fill(1e6), "outside its space"),
        ("observations", lambda s: s.rewards.fill(np.nan), "reward is not finite"),
        ("batches", lambda s: s.rewards.fill(s.num_lanes), "lane 0 of 2"),
        ("copies", lambda s: s.rewards.fill(id(s)), "a copy goes on otherwise"),
        ("orders", lambda s: s.truncated.fill(False), "not truncated"),
        ("orders", lambda s: s.rewards.fill(1), "RESET left a reward"),
        ("orders", count_all_steps, "HOLD changed"),
        ("episode-ends", lambda s: s.truncated.fill(False), "differs in mode"),
        ("waiting-tasks", lambda s: s.rewards.fill(s.tasks[0].mass_1), "the running episode"),
        ("generators", lambda s: s.rewards.fill(next(CALLS)), "different episodes"),
        ("specs", lambda s: s.rewards.fill(next(CALLS)), "JSON makes another"),
        ("rollouts", lambda s: s.rewards.fill(2), "is not"),
    ],
)
def test_a_faulty_environment_fails(monkeypatch, name, fault, flaw):
    after_each_step(monkeypatch, fault)
    [check] = (check for check in evergym.checks(SINGLE) if str(check) == name)
    with pytest.raises(AssertionError, match=flaw):
        check()


def test_a_task_whose_episodes_outlast_its_length_fails(monkeypatch):
    monkeypatch.setattr(evergym.SinglePoleTask, "episode_steps", lambda _: 1)
    [check] = (check for check in evergym.checks(SINGLE) if str(check) == "task-lengths")
    with pytest.raises(AssertionError, match="outlasted"):
        check()


def test_an_info_entry_that_changes_its_type_fails(monkeypatch):
    notes = np.array([None, None], object)
    infos = property(lambda simulator: {"note": notes[: simulator.num_lanes]})
    monkeypatch.setattr(CartPoleSimulator, "infos", infos)
    after_each_step(monkeypatch, lambda s: notes.fill("moved" if s.rewards.any() else None))
    [check] = (check for check in evergym.checks(SINGLE) if str(check) == "infos")
    with pytest.raises(AssertionError, match="a step gives"):
        check()


def test_a_task_that_ignores_its_generator_fails(monkeypatch):
    unseeded = lambda self, *_: self.replace(mass_1=np.random.default_rng().uniform(0.1, 1))  # noqa: E731
    monkeypatch.setattr(evergym.SinglePoleTask, "mutate", unseeded)
    [check] = (check for check in evergym.checks(SINGLE) if str(check) == "tasks")
    with pytest.raises(AssertionError, match="mutate does not follow"):
        check()


@pytest.mark.parametrize(
    ("method", "fault", "failed"),
    [
        ("restore", lambda *_: None, {"resuming"}),
        ("iterate", lambda self: {}, {"training"}),
        (
            "iterate",
            lambda self, sound=ES.iterate: sound(self) | {"luck": np.random.default_rng().random()},
            {"seeds", "resuming"},
        ),
    ],
)
def test_a_faulty_algorithm_fails(monkeypatch, method, fault, failed):
    monkeypatch.setattr(ES, method, fault)
    findings = itertools.islice(evergym.check("es"), 4)
    assert {str(check) for check, verdict, _ in findings if verdict == "FAILED"} == failed


def test_the_command_finds_the_hidden_state_in_gymnasiums_walker(capsys):
    assert main(["check", "BipedalWalker-v3"]) == 2
    assert "FAILED  hidden-state" in capsys.readouterr().out
    assert main(["check", "CartPole-v1"]) == 0
    assert main(["check", "pot"]) == 2
    assert "did you mean 'poet'" in capsys.readouterr().err
