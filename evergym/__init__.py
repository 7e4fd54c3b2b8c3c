"""Environments that keep changing, and the algorithms that keep up with them.

Importing evergym registers every id with Gymnasium. The names below are imported on first use.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

from evergym.core.errors import EvergymError, missing_extra_error
from evergym.core.family import Family, Variant
from evergym.registry import plugins as _plugins

if TYPE_CHECKING:
    from evergym.algorithms.evolution.self_adaptive.tracking import track, track_peaks
    from evergym.api import demo, resume, train, train_seeds
    from evergym.bonuses.callback import Curiosity
    from evergym.conformance.suite import Check, check, checks
    from evergym.core.algorithm import Agent, Algorithm
    from evergym.core.bonus import Bonus, Steps
    from evergym.core.game import Game, GameOptions, GameTask
    from evergym.core.optimiser import Climb, Optimiser, Stepped
    from evergym.core.settings import Settings
    from evergym.core.simulator import HOLD, RESET, STEP, Simulator
    from evergym.core.strategy import Experience, Strategy
    from evergym.core.task import Suite, Task
    from evergym.core.wrapper import Wrapper
    from evergym.envs.cartpole.task import DoublePoleTask, SinglePoleTask
    from evergym.envs.hexapod.task import HexapodTask
    from evergym.envs.minecraft2d.task import MinecraftTask
    from evergym.envs.sumo.task import SumoTask
    from evergym.envs.walker.task import WalkerTask
    from evergym.evaluation.automaton import StateGraph
    from evergym.evaluation.evaluate import evaluate
    from evergym.evaluation.keyboard import play
    from evergym.evaluation.landscape import landscape
    from evergym.evaluation.state_graph import state_graph
    from evergym.evaluation.suites import export_suite
    from evergym.evaluation.watch import watch
    from evergym.experiments.controls import controls
    from evergym.experiments.thinning import thinning
    from evergym.policies.frozen import Frozen
    from evergym.policies.network import Network
    from evergym.policies.policy import Policy
    from evergym.registry.catalogue import catalogue
    from evergym.registry.constructors import make_games, make_sb3_env
    from evergym.registry.environments import environment
    from evergym.registry.wrapper_specs import drift, trial
    from evergym.rendering.section import Section
    from evergym.reports.report import report
    from evergym.rollout.adaptation import follow
    from evergym.rollout.jobs import Job
    from evergym.rollout.rollout import Rollout
    from evergym.runs.bundled import load_policy
    from evergym.runs.cluster import cluster
    from evergym.runs.saved import Run
    from evergym.tournaments.tournament import tournament
    from evergym.wrappers.noisy_tv import NoisyTV, RemoteTV
    from evergym.wrappers.schedules import Abrupt, Linear, Periodic, RandomWalk, Schedule

_MODULES = {
    "algorithms.evolution.self_adaptive.tracking": ["track", "track_peaks"],
    "api": ["demo", "resume", "train", "train_seeds"],
    "bonuses.callback": ["Curiosity"],
    "conformance.suite": ["Check", "check", "checks"],
    "core.algorithm": ["Agent", "Algorithm"],
    "core.bonus": ["Bonus", "Steps"],
    "core.game": ["Game", "GameOptions", "GameTask"],
    "core.optimiser": ["Climb", "Optimiser", "Stepped"],
    "core.settings": ["Settings"],
    "core.simulator": ["HOLD", "RESET", "STEP", "Simulator"],
    "core.strategy": ["Experience", "Strategy"],
    "core.task": ["Suite", "Task"],
    "core.wrapper": ["Wrapper"],
    "envs.cartpole.task": ["DoublePoleTask", "SinglePoleTask"],
    "envs.hexapod.task": ["HexapodTask"],
    "envs.minecraft2d.task": ["MinecraftTask"],
    "envs.sumo.task": ["SumoTask"],
    "envs.walker.task": ["WalkerTask"],
    "evaluation.automaton": ["StateGraph"],
    "evaluation.evaluate": ["evaluate"],
    "evaluation.keyboard": ["play"],
    "evaluation.landscape": ["landscape"],
    "evaluation.state_graph": ["state_graph"],
    "evaluation.suites": ["export_suite"],
    "evaluation.watch": ["watch"],
    "experiments.controls": ["controls"],
    "experiments.thinning": ["thinning"],
    "policies.frozen": ["Frozen"],
    "policies.network": ["Network"],
    "policies.policy": ["Policy"],
    "registry.catalogue": ["catalogue"],
    "registry.constructors": ["make_games", "make_sb3_env"],
    "registry.environments": ["environment"],
    "registry.wrapper_specs": ["drift", "trial"],
    "rendering.section": ["Section"],
    "reports.report": ["report"],
    "rollout.adaptation": ["follow"],
    "rollout.jobs": ["Job"],
    "rollout.rollout": ["Rollout"],
    "runs.bundled": ["load_policy"],
    "runs.cluster": ["cluster"],
    "runs.saved": ["Run"],
    "tournaments.tournament": ["tournament"],
    "wrappers.noisy_tv": ["NoisyTV", "RemoteTV"],
    "wrappers.schedules": ["Abrupt", "Linear", "Periodic", "RandomWalk", "Schedule"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
_NEED_SB3 = {"Curiosity"}
__all__ = ["EvergymError", "Family", "Variant", *(name for name in _HOMES if name not in _NEED_SB3)]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evergym' has no attribute {name!r}")
    if name in _NEED_SB3 and not importlib.util.find_spec("stable_baselines3"):
        raise missing_extra_error(f"evergym.{name}", "sb3")
    return getattr(importlib.import_module(f"evergym.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


_plugins.families()
