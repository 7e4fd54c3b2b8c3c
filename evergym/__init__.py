"""Environments that keep changing, and the algorithms that keep up with them.

Importing evergym registers every id with Gymnasium. The names below are imported on first use.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

from evergym.core.errors import EvergymError, missing_extra
from evergym.core.family import Family, Variant
from evergym.registry import plugins as _plugins

if TYPE_CHECKING:
    from evergym.algorithms.self_adaptive.tracking import track, track_peaks
    from evergym.analysis.animation import watch
    from evergym.analysis.automaton import StateGraph
    from evergym.analysis.evaluation import evaluate
    from evergym.analysis.landscape import landscape
    from evergym.analysis.playing import play
    from evergym.analysis.report import report
    from evergym.analysis.state_graph import state_graph
    from evergym.analysis.suites import export_suite
    from evergym.analysis.tournaments.tournament import tournament
    from evergym.api import demo, resume, train, train_seeds
    from evergym.bonuses.callback import Curiosity
    from evergym.conformance.suite import Check, check, checks
    from evergym.core.algorithm import Agent, Algorithm
    from evergym.core.bonus import Bonus, Steps
    from evergym.core.game import Game, GameOptions, GameTask
    from evergym.core.jobs import Job
    from evergym.core.network import Network
    from evergym.core.optimiser import Climb, Optimiser, Stepped
    from evergym.core.passes import follow
    from evergym.core.policy import Policy
    from evergym.core.rollout import Rollout
    from evergym.core.settings import Settings
    from evergym.core.simulator import HOLD, RESET, STEP, Simulator, Wrapper
    from evergym.core.strategy import Experience, Frozen, Strategy
    from evergym.core.task import Suite, Task
    from evergym.envs.cartpole.task import DoublePoleTask, SinglePoleTask
    from evergym.envs.hexapod.task import HexapodTask
    from evergym.envs.minecraft2d.task import MinecraftTask
    from evergym.envs.sumo.task import SumoTask
    from evergym.envs.walker.task import WalkerTask
    from evergym.experiments.controls import controls
    from evergym.experiments.thinning import thinning
    from evergym.registry.catalogue import catalogue
    from evergym.registry.environments import environment
    from evergym.registry.faces import make_games, make_sb3_env
    from evergym.registry.wrapping import drift, trial
    from evergym.runs.bundled import load_policy
    from evergym.runs.cluster import cluster
    from evergym.runs.saved import Run
    from evergym.wrappers.noisy_tv import NoisyTV, RemoteTV
    from evergym.wrappers.schedules import Abrupt, Linear, Periodic, RandomWalk, Schedule

_MODULES = {
    "algorithms.self_adaptive.tracking": ["track", "track_peaks"],
    "analysis.animation": ["watch"],
    "analysis.automaton": ["StateGraph"],
    "analysis.evaluation": ["evaluate"],
    "analysis.landscape": ["landscape"],
    "analysis.playing": ["play"],
    "analysis.report": ["report"],
    "analysis.state_graph": ["state_graph"],
    "analysis.suites": ["export_suite"],
    "analysis.tournaments.tournament": ["tournament"],
    "api": ["demo", "resume", "train", "train_seeds"],
    "bonuses.callback": ["Curiosity"],
    "conformance.suite": ["Check", "check", "checks"],
    "core.algorithm": ["Agent", "Algorithm"],
    "core.bonus": ["Bonus", "Steps"],
    "core.game": ["Game", "GameOptions", "GameTask"],
    "core.jobs": ["Job"],
    "core.network": ["Network"],
    "core.optimiser": ["Climb", "Optimiser", "Stepped"],
    "core.passes": ["follow"],
    "core.policy": ["Policy"],
    "core.rollout": ["Rollout"],
    "core.settings": ["Settings"],
    "core.simulator": ["HOLD", "RESET", "STEP", "Simulator", "Wrapper"],
    "core.strategy": ["Experience", "Frozen", "Strategy"],
    "core.task": ["Suite", "Task"],
    "envs.cartpole.task": ["DoublePoleTask", "SinglePoleTask"],
    "envs.hexapod.task": ["HexapodTask"],
    "envs.minecraft2d.task": ["MinecraftTask"],
    "envs.sumo.task": ["SumoTask"],
    "envs.walker.task": ["WalkerTask"],
    "experiments.controls": ["controls"],
    "experiments.thinning": ["thinning"],
    "registry.catalogue": ["catalogue"],
    "registry.environments": ["environment"],
    "registry.faces": ["make_games", "make_sb3_env"],
    "registry.wrapping": ["drift", "trial"],
    "runs.bundled": ["load_policy"],
    "runs.cluster": ["cluster"],
    "runs.saved": ["Run"],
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
        raise missing_extra(f"evergym.{name}", "sb3")
    return getattr(importlib.import_module(f"evergym.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


_plugins.families()
