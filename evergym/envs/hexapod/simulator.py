"""The Hexapod as a simulator: the Bug on a plane, with its head towards the east (+x)."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np
from gymnasium.spaces import Box

from evergym.compiled.jit import bind_arguments
from evergym.core.simulator import Simulator
from evergym.envs.creatures.bodies import CREATURES, MOTION, POSE, add_creature
from evergym.envs.creatures.simulator import LARGEST, Integrator, MujocoSimulator, new_spec
from evergym.envs.hexapod import rules
from evergym.envs.hexapod.task import LEGS, SPLITS, HexapodTask
from evergym.wrappers.drift import Drift
from evergym.wrappers.schedules import Linear

FADE_EPISODES = 7
_START_HEIGHT = 0.7  # m; the feet are then just clear of the ground
_LEGS = [leg.name for leg in CREATURES["bug"].legs]
_HINGES = [f"{leg}_{joint}" for leg in _LEGS for joint in ("hip", "ankle")]
_strengths_of = operator.attrgetter(*(leg for leg in _LEGS for _ in range(2)))
_NAMES = (*POSE, *_HINGES, *MOTION, *(f"{hinge}_speed" for hinge in _HINGES))
_SCALE = (20, 5, *[1] * 17, *[3] * 6, *[5] * 12)


def hexapod_spec(integrator: Integrator = "implicitfast") -> mujoco.MjSpec:
    spec = new_spec(integrator)
    spec.compiler.fusestatic = True  # the same physics with six bodies fewer
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    torso = add_creature(spec, "bug")
    torso.pos, torso.quat = (0, 0, _START_HEIGHT), (1, 0, 0, 1)
    return spec


@functools.cache
def _model(integrator: Integrator) -> mujoco.MjModel:
    return hexapod_spec(integrator).compile()


class Hexapod(MujocoSimulator):
    action_names = tuple(_HINGES)

    def __init__(
        self,
        num_lanes: int,
        task: HexapodTask,
        max_steps: int | None,
        num_threads: int,
        position: bool,
        integrator: Integrator,
    ) -> None:
        seen = slice(0 if position else 2, None)
        self.observation_names, self.observation_scale = _NAMES[seen], _SCALE[seen]
        self.observation_space = Box(-LARGEST, LARGEST, (len(self.observation_names),))
        self.action_space = Box(-1, 1, (len(_HINGES),))
        super().__init__(_model(integrator), num_lanes, task, max_steps, num_threads)
        self.goals, self.x, self.distances = (np.zeros(num_lanes) for _ in range(3))
        self._mid_range = self.model.jnt_range[1:].mean(axis=1)

    @property
    def infos(self) -> dict[str, np.ndarray]:
        return {"distance": self.distances, "reason": self.reasons}

    def arrays(self) -> dict[str, np.ndarray]:
        names = "strengths", "goals", "x", "distances"
        return super().arrays() | {name: getattr(self, name) for name in names}

    def start(self, lane: int, rng: np.random.Generator) -> None:
        task: Any = self.tasks[lane]
        self.strengths[lane] = _strengths_of(task)
        qpos = self.views["qpos"][lane]
        qpos[-len(_HINGES) :] = self._mid_range
        self.shake(lane, rng)
        self.goals[lane], self.x[lane], self.distances[lane] = task.goal, qpos[0], 0

    def judge(self) -> Callable[[], bool]:
        progress = self.views["qpos"], self.goals, self.x, self.distances
        return bind_arguments(
            rules.judge, self.orders, *progress, self.rewards, self.success, self.terminated
        )

    def decide(self, lanes: list[int]) -> None:
        for lane in lanes:
            if self.terminated[lane]:
                self.reasons[lane] = "turned over"

    def observers(self) -> list[Callable[[], None]]:
        return [bind_arguments(rules.observe, self.orders, self.views["motion"], self.observations)]

    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.hexapod.drawing import draw

        strengths = dict(zip(_LEGS, self.strengths[lane, ::2].tolist(), strict=True))
        seconds = self.steps[lane] / self.fps
        in_order = {leg: strengths[leg] for leg in LEGS}
        return draw(self.model, self.pose(lane), in_order, seconds, self.distances[lane])


def NonstationaryHexapod(pairs: Sequence[str], **arguments: Any) -> Simulator:
    chosen = dict.fromkeys(pair for name in pairs for pair in SPLITS.get(name, [name]))
    fades = [dict.fromkeys(pair.split("+"), Linear(1, 0, FADE_EPISODES)) for pair in chosen]
    return Drift(Hexapod(**arguments), *fades, restart=True)
