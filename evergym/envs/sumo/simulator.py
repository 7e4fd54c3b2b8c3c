"""RoboSumo as a game: its spaces, masses, start and outcomes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict

from evergym.compiled.jit import bind_arguments
from evergym.core.game import PLAYERS, Game, PlayerView
from evergym.envs.creatures.bodies import CREATURES
from evergym.envs.creatures.simulator import LARGEST, Integrator, MujocoSimulator
from evergym.envs.sumo import egocentric, rules
from evergym.envs.sumo.arena import sumo_model
from evergym.envs.sumo.senses import MAX_FORCE, Senses, senses
from evergym.envs.sumo.task import SumoTask, View

_START_RADIUS, _START_HEIGHT = 1.15, 1.25
_BUG = 2.30966  # kg
_PAPER_MASSES = {"bug": _BUG, "ant": 1.3 * _BUG, "spider": 3 * 1.3 * _BUG}
_OUTCOMES = {1: ("win", 1), -1: ("loss", -1), 0: ("draw", -0.5)}  # with shares of the prize
_REASONS = {rules.IN: "time", rules.FELL: "fell", rules.OFF: "off the mat"}


def _views(own: Senses, creature: str, num_lanes: int) -> dict[str, PlayerView]:
    bounds = np.where(own.is_force, [[0], [MAX_FORCE]], [[-LARGEST], [LARGEST]])
    names = egocentric.names([leg.name for leg in CREATURES[creature].legs])
    layouts = {
        "original": (Box(*bounds.astype(np.float32)), own.names),
        "egocentric": (Box(-2 * LARGEST, 2 * LARGEST, (len(names),)), names),
    }
    return {
        view: PlayerView(space, np.zeros((num_lanes, len(names)), np.float32), names)
        for view, (space, names) in layouts.items()
    }


class Sumo(MujocoSimulator, Game):
    def __init__(
        self,
        num_lanes: int,
        task: SumoTask,
        max_steps: int | None,
        num_threads: int,
        creatures: tuple[str, str],
        view: View,
        integrator: Integrator,
    ) -> None:
        model, self.creatures = sumo_model(creatures, integrator), creatures
        self.senses = senses(model, *PLAYERS), senses(model, *PLAYERS[::-1])
        self.player_views = {
            player: _views(own, creature, num_lanes)
            for player, own, creature in zip(PLAYERS, self.senses, creatures, strict=True)
        }
        chosen = {player: own[view] for player, own in self.player_views.items()}
        self.observation_names = tuple(own.names for own in chosen.values())  # type: ignore[misc]
        self.observation_space = Dict({player: own.space for player, own in chosen.items()})
        self.action_space = Dict()
        for player, creature in zip(PLAYERS, creatures, strict=True):
            self.action_space[player] = Box(-1, 1, (2 * len(CREATURES[creature].legs),))
        super().__init__(model, num_lanes, task, max_steps, num_threads)
        self.observations = {player: own.observations for player, own in chosen.items()}
        pair = num_lanes, len(PLAYERS)
        self.rewards, self.success = np.zeros(pair), np.zeros(pair, bool)
        self.terms, self.outcomes = np.zeros((len(rules.TERMS), *pair)), np.full(pair, "", object)
        self.rules = np.zeros(num_lanes, rules.RULES)
        self.places, self.heaviness = np.zeros((*pair, 2)), np.ones(pair)
        self._torsos = np.array([own.torso + np.arange(3) for own in self.senses])
        motors = 0, 2 * len(CREATURES[creatures[0]].legs), model.nu
        self._layout = (self.senses[0].torso, self.senses[1].torso), motors
        self._followed: dict[int, SumoTask] = {}  # the task that each lane is set up for
        self._standing = np.zeros(pair, np.uint8)
        self._masses = np.array([model.body_mass[own.bodies].sum() for own in self.senses])

    def views_of(self, player: str) -> list[PlayerView]:
        return list(self.player_views[player].values())

    def bind(self) -> None:
        super().bind()
        self.views["forces"] = self.batch.bind("cfrc_ext").reshape(self.num_lanes, -1)

    @property
    def infos(self) -> dict[str, np.ndarray]:
        terms = dict(zip(rules.TERMS, self.terms, strict=True))
        return {"outcome": self.outcomes, "reason": self.reasons, **terms}

    def arrays(self) -> dict[str, np.ndarray]:
        own = {name: getattr(self, name) for name in ("terms", "outcomes", "places", "heaviness")}
        for player, views in self.player_views.items():
            own |= {f"{player}_{name}": view.observations for name, view in views.items()}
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
        self._followed = {}
        if (self.heaviness != 1).any() or self.batch.expanded("body_mass") is not None:
            self._weigh(np.arange(self.num_lanes))

    def _follow(self, lane: int, task: Any) -> None:
        self.rules[lane] = tuple(getattr(task, name) for name in rules.RULES.names or ())
        usual = (
            [_PAPER_MASSES[name] for name in self.creatures]
            if task.masses == "paper"
            else self._masses
        )
        heaviness = np.array([task.mass_0 or usual[0], task.mass_1 or usual[1]]) / self._masses
        if (heaviness != self.heaviness[lane]).any():
            self.heaviness[lane] = heaviness
            self._weigh(np.array([lane]))
        self._followed[lane] = task

    def start(self, lane: int, rng: np.random.Generator) -> None:
        if self.tasks[lane] is not self._followed.get(lane):
            self._follow(lane, self.tasks[lane])
        bearing, qpos = rng.uniform(0, 2 * np.pi), self.views["qpos"][lane]
        x, y = _START_RADIUS * np.cos(bearing), _START_RADIUS * np.sin(bearing)
        qpos[self._torsos] = (x, y, _START_HEIGHT), (-x, -y, _START_HEIGHT)
        self.shake(lane, rng)
        self.places[lane] = qpos[self._torsos[:, :2]]

    def started(self, lanes: list[int]) -> None:
        self.batch.forward(lanes)  # for the forces: their legs may touch

    def clear(self, lane: int) -> None:
        super().clear(lane)
        self.terms[:, lane], self.outcomes[lane] = 0, ""

    def take(self, actions: Any) -> None:
        second = self._layout[1][1]
        self.actions[:, :second] = actions[PLAYERS[0]]
        self.actions[:, second:] = actions[PLAYERS[1]]

    def observers(self) -> list[Callable[[], None]]:
        world, found = (self.orders, self.views["motion"], self.views["forces"]), []
        for own, views in zip(self.senses, self.player_views.values(), strict=True):
            original, derived = views["original"].observations, views["egocentric"].observations
            found.append(bind_arguments(rules.observe, *world, own.columns, own.offsets, original))
            found.append(egocentric.observer(self.orders, original, derived))
        return found

    def judge(self) -> Callable[[], bool]:
        state = self.views["qpos"], self.views["ctrl"], *self._layout, self.rules, self.steps
        results = self.places, self.terms, self.rewards, self._standing
        return bind_arguments(rules.judge, self.orders, *state, *results)

    def decide(self, lanes: list[int]) -> None:
        standings = self._standing.tolist()
        is_late = (self.steps >= self.rules["bout_steps"]).tolist()
        for lane in lanes:
            if is_late[lane] or any(standings[lane]):
                self.truncated[lane] |= is_late[lane]
                self._award(lane, standings[lane])

    def _award(self, lane: int, standing: list[int]) -> None:
        is_out = [own != rules.IN for own in standing]
        self.terminated[lane], self.reasons[lane] = any(is_out), _REASONS[max(standing)]
        for player in range(len(PLAYERS)):
            outcome, share = _OUTCOMES[is_out[1 - player] - is_out[player]]
            prize = share * self.rules["prize"][lane]
            self.outcomes[lane, player], self.success[lane, player] = outcome, outcome == "win"
            self.terms[rules.OUTCOME, lane, player] = prize
            self.rewards[lane, player] += prize

    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.sumo.drawing import draw

        verbs = {"win": " wins", "loss": " loses", "draw": " draws", "": ""}
        captions = [
            n + verbs[own] for n, own in zip(self.creatures, self.outcomes[lane], strict=True)
        ]
        return draw(self.model, self.pose(lane), captions, self.steps[lane] / self.fps)
