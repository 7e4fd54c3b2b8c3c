"""One player of a game, against the opponent that the task names."""

from pathlib import Path
from typing import Any, override

import numpy as np

from evergym.core.errors import EvergymError
from evergym.core.family import BUNDLED
from evergym.core.game import PLAYERS, Game, PlayerView
from evergym.core.seeding import next_generator
from evergym.core.simulator import RESET, lanes_with_order
from evergym.core.task import Task
from evergym.core.wrapper import Wrapper
from evergym.policies.files import find_policies, is_bundled
from evergym.policies.policy import Policy
from evergym.wrappers.opponents import SCRIPTED, Opponents

_SEED_SALT = 0x1B873593CC9E2D51  # keeps the opponent's random streams apart from the world's
_NO_OPPONENT = ""  # the name of a lane's opponent before its first reset


class FixedOpponent(Wrapper):
    """Turns a game of two players into a simulator for one, by playing the other itself.

    The task's `opponent` names a pool, from which each reset picks one. The opponent's actions must
    be bounded and continuous. A policy takes its mean action.

    Args:
        game: The game to wrap.
        player: The player that the agent controls, 0 or 1.
        opponent_bundle: The folder of bundled policies for the opponent's body.
    """

    inner: Game

    def __init__(self, game: Game, player: int = 0, opponent_bundle: Path | None = None) -> None:
        super().__init__(game)
        self.player = player
        self._agent_key = PLAYERS[player]
        self._opponent_key = PLAYERS[1 - player]
        self._opponent_bundle = opponent_bundle

        observation_spaces: Any = game.observation_space
        action_spaces: Any = game.action_space
        observation_names: Any = game.observation_names
        self.game_spaces = observation_spaces, action_spaces
        """The observation space and the action space of the whole game, each a dict by player."""

        self.observation_space = observation_spaces[self._agent_key]
        self.action_space = action_spaces[self._agent_key]
        self.observation_names = observation_names[player] if observation_names else None

        self.library: dict[str, Policy] = {}
        """The policies that tasks have named, by name. A caller may add more for tasks to name."""

        self._expansions: dict[str, list[str]] = {}  # the policies that each task's name matched
        self._last_pool: dict[tuple[str, ...], list[str]] = {}  # a cache of one entry
        self._views: dict[str, PlayerView] = {}  # the view of the game that each policy fits
        self._opponents = Opponents(action_spaces[self._opponent_key], game.num_lanes)
        self._opponent_names = np.full(game.num_lanes, _NO_OPPONENT, object)
        self.check_task(game.tasks[0])

    @property
    @override
    def observations(self) -> Any:
        return self.inner.observations[self._agent_key]

    @property
    @override
    def rewards(self) -> np.ndarray:  # type: ignore[override]
        return self.inner.rewards[:, self.player]

    @property
    @override
    def success(self) -> np.ndarray:  # type: ignore[override]
        return self.inner.success[:, self.player]

    @property
    @override
    def infos(self) -> dict[str, np.ndarray]:
        infos = {}
        for name, values in self.inner.infos.items():
            has_column_per_player = values.ndim > 1
            infos[name] = values[:, self.player] if has_column_per_player else values
        infos["opponent"] = self._opponent_names
        return infos

    def opponent_pool(self, task: Any) -> list[str]:
        """Return the names of a task's opponents, with one for each policy that a pattern matches.

        The policies are then in `library`.
        """
        if task.opponent not in self._last_pool:
            pool = []
            for name in task.opponent:
                pool += self._load_opponents(name)
            self._last_pool = {task.opponent: pool}
        return self._last_pool[task.opponent]

    def _load_opponents(self, name: str) -> list[str]:
        """Return the names of the opponents that a name stands for. Each file is read once."""
        if name in SCRIPTED or name in self.library:
            return [name]
        if name not in self._expansions:
            policies = {}
            for path in find_policies(name, "opponent", self._opponent_bundle):
                policy_name = f"{BUNDLED}:{path.stem}" if is_bundled(name) else str(path)
                policies[policy_name] = Policy.load(path)
            for policy in policies.values():
                self._check_fits(policy, name)
            self.library |= policies
            self._expansions[name] = list(policies)
        return self._expansions[name]

    def _check_fits(self, policy: Policy, name: str) -> None:
        try:
            self.inner.view_for(self._opponent_key, policy.network)
        except EvergymError as error:
            message = f"opponent {name!r} was made for another body or game: {error}"
            raise EvergymError(message) from None

    @override
    def check_task(self, task: Task) -> None:
        self.inner.check_task(task)
        self.opponent_pool(task)

    @override
    def set_task(self, lane: int, task: Task) -> None:
        self.opponent_pool(
            task
        )  # refuses an opponent that cannot be loaded, before anything changes
        self.inner.set_task(lane, task)

    @override
    def seed(self, lane: int, seed: int) -> None:
        self._opponents.streams[lane] = (seed ^ _SEED_SALT) % 2**64
        self.inner.seed(lane, seed)

    @override
    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        for lane in lanes_with_order(RESET, orders):
            self._begin_episode(lane)
        joint_actions: Any = None
        if actions is not None:
            joint_actions = {
                self._agent_key: actions,
                self._opponent_key: self._opponents.act(orders),
            }
        self.inner.advance(orders, joint_actions)

    def _begin_episode(self, lane: int) -> None:
        """Give a lane that is about to reset an opponent, with an empty memory."""
        task: Any = self.tasks[lane]
        self._opponent_names[lane] = self._pick_opponent(lane, self.opponent_pool(task), task.stage)
        self._opponents.memory[lane] = 0
        self._install_opponent(lane)

    def _pick_opponent(self, lane: int, pool: list[str], stage: float | None) -> str:
        """Pick from a pool at random or, given a `stage` from 0 to 1, that far along it."""
        if len(pool) == 1 and pool[0] in self.library:  # nothing to draw, and a generator is slow
            return pool[0]
        rng = next_generator(self._opponents.streams, lane)  # with a stage too, the stream moves on
        if stage is None:
            return pool[int(rng.integers(len(pool)))]
        return pool[round(stage * (len(pool) - 1))]

    def _install_opponent(self, lane: int) -> None:
        """Hand the opponent that a lane has picked to the code that computes its actions."""
        name = self._opponent_names[lane]
        if name == _NO_OPPONENT or name in SCRIPTED:
            self._opponents.set_script(lane, name)
            return
        policy = self.library[name]
        if name not in self._views:
            self._views[name] = self.inner.view_for(self._opponent_key, policy.network)
        self._opponents.set_policy(lane, policy, self._views[name])

    def _install_all_opponents(self) -> None:
        for lane in range(len(self._opponent_names)):
            self._install_opponent(lane)

    @override
    def state(self) -> dict[str, Any] | None:
        inner_state = self.inner.state()
        if inner_state is None:
            return None
        return {
            "inner": inner_state,
            "names": self._opponent_names.tolist(),
            "streams": self._opponents.streams,
            "memory": self._opponents.memory,
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        for name in state["names"]:
            self._load_opponents(name)
        self.inner.restore(state["inner"])
        self._opponent_names[...] = state["names"]
        self._opponents.streams[...] = state["streams"]
        memory_size = state["memory"].shape[1]
        self._opponents.reserve_memory(memory_size)
        self._opponents.memory[:, :memory_size] = state["memory"]
        self._install_all_opponents()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._install_all_opponents()  # a copy of `Opponents` has lost its policies
