"""RoboSumo's simulator: a game for two players, with its spaces, masses, start and outcomes."""

from collections.abc import Callable
from typing import Any, override

import numpy as np
from gymnasium.spaces import Box, Dict

from evergym.compiled.jit import bind_arguments
from evergym.core.game import PLAYERS, Game, PlayerView
from evergym.envs.creatures.bodies import CREATURES, Creature, X, Y, Z
from evergym.envs.creatures.physics import Integrator
from evergym.envs.creatures.simulator import MujocoSimulator
from evergym.envs.sumo import egocentric, observation, rules
from evergym.envs.sumo.arena import sumo_model
from evergym.envs.sumo.observation import PlayerLayout
from evergym.envs.sumo.task import SumoTask, View

_START_RADIUS = 1.15  # m from the centre
_START_HEIGHT = 1.25  # m above the ground
_BUG_MASS = 2.30966  # kg
_PAPER_MASSES = {"bug": _BUG_MASS, "ant": 1.3 * _BUG_MASS, "spider": 3 * 1.3 * _BUG_MASS}
_CAPTION_ENDINGS = {"win": " wins", "loss": " loses", "draw": " draws", "": ""}


class SumoSimulator(MujocoSimulator, Game):
    """Simulates a batch of bouts. `creatures`, `view` and `integrator` are those of `SumoOptions`.

    Both views are computed at every step, so that an opponent's policy may use either.
    """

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
        model = sumo_model(creatures, integrator)
        self.creatures = creatures
        self.layouts = (
            observation.find_layout(model, player=PLAYERS[0], opponent=PLAYERS[1]),
            observation.find_layout(model, player=PLAYERS[1], opponent=PLAYERS[0]),
        )
        self.player_views: dict[str, dict[str, PlayerView]] = {}
        self.observation_space = Dict()
        self.action_space = Dict()
        for player, layout, species in zip(PLAYERS, self.layouts, creatures, strict=True):
            creature = CREATURES[species]
            self.player_views[player] = _make_views(layout, creature, num_lanes)
            self.observation_space[player] = self.player_views[player][view].space
            self.action_space[player] = Box(-1, 1, (len(creature.hinge_names),))
        super().__init__(model, num_lanes, task, max_steps, num_threads)

        chosen = {player: views[view] for player, views in self.player_views.items()}
        self.observations = {player: chosen[player].observations for player in PLAYERS}
        self.observation_names = tuple(chosen[player].names for player in PLAYERS)  # type: ignore[misc]

        by_player = (num_lanes, len(PLAYERS))
        self.rewards = np.zeros(by_player)
        self.success = np.zeros(by_player, bool)
        self.reward_terms = np.zeros((len(rules.REWARD_TERMS), *by_player))
        self.outcomes = np.full(by_player, "", object)
        self.previous_positions = np.zeros((*by_player, 2))
        self._statuses = np.zeros(by_player, np.uint8)

        self.task_records = np.zeros(num_lanes, rules.TASK_RECORD)
        self.mass_scales = np.ones(by_player)  # as multiples of the nominal masses
        self._nominal_masses = np.array(
            [model.body_mass[layout.bodies].sum() for layout in self.layouts]
        )
        self._applied_tasks: dict[int, SumoTask] = {}  # the task that each lane is set up for

        # The indices in `qpos` of each torso's x, y and z.
        self._torso_xyz = np.array([np.add(each.torso_address, (X, Y, Z)) for each in self.layouts])
        self._player_1_first_motor = len(CREATURES[creatures[0]].hinge_names)

    @property
    @override
    def infos(self) -> dict[str, np.ndarray]:
        terms = dict(zip(rules.REWARD_TERMS, self.reward_terms, strict=True))
        return {"outcome": self.outcomes, "reason": self.reasons, **terms}

    @override
    def views_of(self, player: str) -> list[PlayerView]:
        return list(self.player_views[player].values())

    @override
    def build_batch(self) -> None:
        super().build_batch()
        self.batch_arrays["wrenches"] = self.batch.bind("cfrc_ext").reshape(self.num_lanes, -1)

    # Resetting.

    @override
    def initialise_episode(self, lane: int, rng: np.random.Generator) -> None:
        """Put the players on opposite sides of the centre, along a random line."""
        if self.tasks[lane] is not self._applied_tasks.get(lane):
            self._apply_task(lane, self.tasks[lane])
        bearing = rng.uniform(0, 2 * np.pi)
        x, y = _START_RADIUS * np.cos(bearing), _START_RADIUS * np.sin(bearing)
        qpos = self.batch_arrays["qpos"][lane]
        qpos[self._torso_xyz] = ((x, y, _START_HEIGHT), (-x, -y, _START_HEIGHT))
        self.perturb_start(lane, rng)
        self.previous_positions[lane] = qpos[self._torso_xyz[:, :Z]]

    @override
    def after_reset(self, lanes: list[int]) -> None:
        self.batch.forward(lanes)  # computes the contact forces: the players' legs may touch

    @override
    def clear_results(self, lane: int) -> None:
        super().clear_results(lane)
        self.reward_terms[:, lane] = 0
        self.outcomes[lane] = ""

    def _apply_task(self, lane: int, task: Any) -> None:
        """Give a lane a task's rules and masses."""
        self.task_records[lane] = tuple(getattr(task, name) for name in rules.TASK_FIELDS)
        if task.masses == "paper":
            default_0, default_1 = (_PAPER_MASSES[species] for species in self.creatures)
        else:
            default_0, default_1 = self._nominal_masses.tolist()
        masses = np.array([task.mass_0 or default_0, task.mass_1 or default_1])
        mass_scales = masses / self._nominal_masses
        if (mass_scales != self.mass_scales[lane]).any():
            self.mass_scales[lane] = mass_scales
            self._scale_masses(np.array([lane]))
        self._applied_tasks[lane] = task

    def _scale_masses(self, lanes: np.ndarray) -> None:
        """Apply `mass_scales` to these lanes, from the nominal values, so that none compounds."""
        for field in ("body_mass", "body_inertia"):
            per_lane = self.batch.expand(field)
            nominal = getattr(self.model, field)
            for player, layout in enumerate(self.layouts):
                scaled = np.multiply.outer(self.mass_scales[lanes, player], nominal[layout.bodies])
                per_lane[np.ix_(lanes, layout.bodies)] = scaled
        self.batch.set_const(lanes)

    # Stepping.

    @override
    def set_actions(self, actions: Any) -> None:
        split = self._player_1_first_motor
        self.actions[:, :split] = actions[PLAYERS[0]]
        self.actions[:, split:] = actions[PLAYERS[1]]

    @override
    def bind_observation_kernels(self) -> list[Callable[[], None]]:
        kernels = []
        for layout, views in zip(self.layouts, self.player_views.values(), strict=True):
            originals = views["original"].observations
            write_original = bind_arguments(
                observation.write_observations,
                self.orders,
                self.batch_arrays["qpos_qvel"],
                self.batch_arrays["wrenches"],
                layout.columns,
                layout.offsets,
                originals,
            )
            write_egocentric = egocentric.bind_observation_kernel(
                self.orders, originals, views["egocentric"].observations
            )
            kernels += [write_original, write_egocentric]
        return kernels

    @override
    def bind_reward_kernel(self) -> Callable[[], bool]:
        torso_addresses = tuple(layout.torso_address for layout in self.layouts)
        motor_bounds = (0, self._player_1_first_motor, self.model.nu)
        return bind_arguments(
            rules.compute_rewards,
            self.orders,
            self.batch_arrays["qpos"],
            self.batch_arrays["ctrl"],
            torso_addresses,
            motor_bounds,
            self.task_records,
            self.steps,
            self.previous_positions,
            self.reward_terms,
            self.rewards,
            self._statuses,
        )

    @override
    def end_episodes(self, lanes: list[int]) -> None:
        # Python's lists are quicker than arrays to read an element at a time.
        statuses = self._statuses.tolist()
        is_out_of_time = (self.steps >= self.task_records["bout_steps"]).tolist()
        for lane in lanes:
            if is_out_of_time[lane] or any(statuses[lane]):  # STANDING is 0
                self.truncated[lane] |= is_out_of_time[lane]
                self._end_bout(lane, statuses[lane])

    def _end_bout(self, lane: int, statuses: list[int]) -> None:
        """Record a bout's outcome, and add its prize to the players' rewards."""
        highest_status = max(statuses)
        self.terminated[lane] = highest_status != rules.STANDING
        self.reasons[lane] = rules.END_REASONS[highest_status]
        for player in range(len(PLAYERS)):
            outcome = rules.bout_outcome(statuses[player], statuses[1 - player])
            prize = rules.PRIZE_SHARES[outcome] * self.task_records["prize"][lane]
            self.outcomes[lane, player] = outcome
            self.success[lane, player] = outcome == "win"
            self.reward_terms[rules.OUTCOME_TERM, lane, player] = prize
            self.rewards[lane, player] += prize

    # Saving and drawing.

    @override
    def episode_arrays(self) -> dict[str, np.ndarray]:
        arrays = super().episode_arrays() | {
            "terms": self.reward_terms,
            "outcomes": self.outcomes,
            "places": self.previous_positions,
            "heaviness": self.mass_scales,
        }
        for player, views in self.player_views.items():
            for name, view in views.items():
                arrays[f"{player}_{name}"] = view.observations
        arrays["rules"] = self.task_records.view(float)
        return arrays

    @override
    def after_restore(self) -> None:
        self._applied_tasks = {}
        batch_has_scaled_masses = self.batch.expanded("body_mass") is not None
        if batch_has_scaled_masses or (self.mass_scales != 1).any():
            self._scale_masses(np.arange(self.num_lanes))

    @override
    def draw(self, lane: int) -> np.ndarray:
        from evergym.envs.sumo import drawing  # loads pygame

        captions = [
            species + _CAPTION_ENDINGS[outcome]
            for species, outcome in zip(self.creatures, self.outcomes[lane], strict=True)
        ]
        seconds = self.steps[lane] / self.fps
        return drawing.draw(self.model, self.compute_kinematics(lane), captions, seconds)


def _make_views(layout: PlayerLayout, creature: Creature, num_lanes: int) -> dict[str, PlayerView]:
    """Return a player's two views by name, each with an array for its observations."""

    def make_view(space: Box, names: tuple[str, ...]) -> PlayerView:
        return PlayerView(space, np.zeros((num_lanes, len(names)), np.float32), names)

    return {
        "original": make_view(observation.observation_space(layout), layout.names),
        "egocentric": make_view(
            egocentric.observation_space(creature), egocentric.observation_names(creature)
        ),
    }
