"""RoboSumo as a game: its start, its rules and its rewards."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict

from evergym.core.game import PLAYERS
from evergym.envs.creatures.bodies import CREATURES
from evergym.envs.creatures.simulator import LARGEST, Integrator, Lanes, MujocoSimulator
from evergym.envs.sumo.arena import MAT_HEIGHT, sumo_model
from evergym.envs.sumo.senses import MAX_FORCE, senses
from evergym.envs.sumo.task import SumoTask

_START_RADIUS, _START_HEIGHT = 1.15, 1.25
_LOWEST, _FURTHEST = 0.29, 2.1  # of a torso that is still in
_CONTROL_COST, _PUSH = 0.1, 10
_BUG = 2.30966  # kg
_PAPER_MASSES = {"bug": _BUG, "ant": 1.3 * _BUG, "spider": 3 * 1.3 * _BUG}
_TERMS = "reward_outcome", "reward_control", "reward_approach", "reward_push"
_RULES = np.dtype([(name, float) for name in ("bout_steps", "prize", "shaping", "approach")])


class Sumo(MujocoSimulator):
    def __init__(
        self,
        num_lanes: int,
        task: SumoTask,
        max_steps: int | None,
        num_threads: int,
        creatures: tuple[str, str],
        integrator: Integrator,
    ) -> None:
        model, self.creatures = sumo_model(creatures, integrator), creatures
        self.senses = senses(model, *PLAYERS), senses(model, *PLAYERS[::-1])
        self.observation_names = tuple(own.names for own in self.senses)  # type: ignore[misc]
        self.observation_space, self.action_space = Dict(), Dict()
        for player, own, creature in zip(PLAYERS, self.senses, creatures, strict=True):
            bounds = np.where(own.is_force, [[0], [MAX_FORCE]], [[-LARGEST], [LARGEST]])
            self.observation_space[player] = Box(*bounds.astype(np.float32))
            self.action_space[player] = Box(-1, 1, (2 * len(CREATURES[creature].legs),))
        self._split = 2 * len(CREATURES[creatures[0]].legs)
        super().__init__(model, num_lanes, task, max_steps, num_threads)
        pair = num_lanes, len(PLAYERS)
        self.rewards, self.success = np.zeros(pair), np.zeros(pair, bool)
        self.terms, self.outcomes = np.zeros((len(_TERMS), *pair)), np.full(pair, "", object)
        self.rules = np.zeros(num_lanes, _RULES)
        self.places, self.heaviness = np.zeros((*pair, 2)), np.ones(pair)
        self._torsos = np.array([own.torso + np.arange(3) for own in self.senses])
        self._masses = np.array([model.body_mass[own.bodies].sum() for own in self.senses])

    def bind(self) -> None:
        super().bind()
        self.views["forces"] = self.batch.bind("cfrc_ext").reshape(self.num_lanes, -1)

    @property
    def infos(self) -> dict[str, np.ndarray]:
        terms = dict(zip(_TERMS, self.terms, strict=True))
        return {"outcome": self.outcomes, "reason": self.reasons, **terms}

    def arrays(self) -> dict[str, np.ndarray]:
        own = {name: getattr(self, name) for name in ("terms", "outcomes", "places", "heaviness")}
        return super().arrays() | own | {"rules": self.rules.view(float)}

    def _weigh(self, lanes: np.ndarray) -> None:
        """Scale each player's density, always from the model's own."""
        for field in "body_mass", "body_inertia":
            own, nominal = self.batch.expand(field), getattr(self.model, field)
            for player, (bodies, *_) in enumerate(self.senses):
                factors = self.heaviness[lanes, player]
                own[np.ix_(lanes, bodies)] = np.multiply.outer(factors, nominal[bodies])
        self.batch.set_const(lanes)

    def restored(self) -> None:
        if (self.heaviness != 1).any() or self.batch.expanded("body_mass") is not None:
            self._weigh(np.arange(self.num_lanes))

    def start(self, lane: int, rng: np.random.Generator) -> None:
        task: Any = self.tasks[lane]
        self.rules[lane] = tuple(getattr(task, name) for name in _RULES.names or ())
        usual = (
            [_PAPER_MASSES[name] for name in self.creatures]
            if task.masses == "paper"
            else self._masses
        )
        heaviness = np.array([task.mass_0 or usual[0], task.mass_1 or usual[1]]) / self._masses
        if (heaviness != self.heaviness[lane]).any():
            self.heaviness[lane] = heaviness
            self._weigh(np.array([lane]))
        bearing, qpos = rng.uniform(0, 2 * np.pi), self.views["qpos"][lane]
        x, y = _START_RADIUS * np.cos(bearing), _START_RADIUS * np.sin(bearing)
        qpos[self._torsos] = (x, y, _START_HEIGHT), (-x, -y, _START_HEIGHT)
        self.shake(lane, rng)
        self.places[lane] = qpos[self._torsos[:, :2]]
        self.batch.forward([lane])  # for the forces: their legs may touch

    def clear(self, lanes: Any) -> None:
        super().clear(lanes)
        self.terms[:, lanes], self.outcomes[lanes] = 0, ""

    def control(self, actions: Any) -> None:
        np.clip(np.hstack([actions[player] for player in PLAYERS]), -1, 1, self.views["ctrl"])

    def observe(self, lanes: Lanes) -> None:
        forces = np.minimum(abs(self.views["forces"][lanes]), MAX_FORCE)
        numbers = np.hstack([self.views["motion"][lanes], forces])
        for player, own in zip(PLAYERS, self.senses, strict=True):
            self.observations[player][lanes] = numbers.take(own.columns, 1) - own.offsets

    def judge(self, lanes: Lanes) -> None:
        torsos, rules = self.views["qpos"][lanes][:, self._torsos], self.rules[lanes][:, None]
        before, places = self.places[lanes].copy(), torsos[..., :2]
        towards = places[:, ::-1] - before
        distances = np.maximum(np.hypot(towards[..., 0], towards[..., 1]), 1e-9)
        speeds = ((places - before) * towards).sum(axis=2) / distances * self.fps
        efforts = np.add.reduceat(self.views["ctrl"][lanes] ** 2, [0, self._split], axis=1)
        shaping = [
            -_CONTROL_COST * efforts,
            rules["approach"] * np.maximum(speeds, 0),
            -_PUSH * np.exp(-np.hypot(places[:, ::-1, 0], places[:, ::-1, 1])),
        ]
        self.terms[0, lanes], self.terms[1:, lanes] = 0, rules["shaping"] * np.array(shaping)
        self.places[lanes] = places
        fell, left = torsos[..., 2] - MAT_HEIGHT < _LOWEST, abs(places).max(axis=2) >= _FURTHEST
        self.terminated[lanes] = is_over = (fell | left).any(axis=1)
        is_late = self.steps[lanes] >= rules["bout_steps"][:, 0]
        self.truncated[lanes] |= is_late
        for row in np.flatnonzero(is_over | is_late).tolist():
            self._decide(np.arange(self.num_lanes)[lanes][row], fell[row], left[row])
        self.rewards[lanes] = self.terms[:, lanes].sum(axis=0)

    def _decide(self, lane: int, fell: np.ndarray, left: np.ndarray) -> None:
        is_out = fell | left
        self.success[lane] = won = is_out[::-1] & ~is_out
        self.outcomes[lane] = np.where(won, "win", "loss").tolist() if won.any() else "draw"
        self.terms[0, lane] = self.rules["prize"][lane] * (2 * won - 1 if won.any() else -0.5)
        self.reasons[lane] = "off the mat" if left.any() else "fell" if fell.any() else "time"

    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.sumo.drawing import draw

        verbs = {"win": " wins", "loss": " loses", "draw": " draws", "": ""}
        captions = [
            n + verbs[own] for n, own in zip(self.creatures, self.outcomes[lane], strict=True)
        ]
        return draw(self.model, self.pose(lane), captions, self.steps[lane] / self.fps)
