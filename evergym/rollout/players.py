"""A strategy's side of one episode in each of its lanes: it acts, and is told what came of it."""

from typing import Any, override

import numpy as np
from gymnasium import Space, spaces

from evergym.core.actions import ActionCheck, cast_actions
from evergym.core.errors import EvergymError
from evergym.core.game import PLAYERS, Game, PlayerView
from evergym.core.simulator import Simulator
from evergym.core.spaces import check_finite_observations, flatten_observations
from evergym.core.strategy import Experience, Strategy

MAX_EXPERIENCE = 2**27  # numbers in the observations of one episode of all lanes


class Player:
    """Has a strategy act in all of a simulator's lanes, and gathers its episodes for it.

    Attributes:
        running: For each of its lanes, whether the episode is still going on.
    """

    lanes: slice | np.ndarray = slice(None)

    def __init__(self, simulator: Simulator, strategy: Strategy) -> None:
        self.simulator = simulator
        self.strategy = strategy
        self.observation_space: Space[Any] = simulator.observation_space
        self.action_space: Space[Any] = simulator.action_space

    def _observe(self) -> Any:
        return self.simulator.observations

    def _select(self, values: np.ndarray) -> np.ndarray:
        """Pick this player's entries out of the simulator's rewards or successes."""
        return values

    def _submit(self, actions: np.ndarray, all_actions: Any) -> None:
        all_actions[...] = actions

    def begin_episodes(self) -> None:
        """Take in the first observations, once the simulator has been reset."""
        self.running = np.ones(self.simulator.num_lanes, bool)[self.lanes]
        num_lanes = len(self.running)
        self._check_actions = ActionCheck(self.action_space, (num_lanes,))
        self._last_rewards = np.zeros(num_lanes)
        self._returns = np.zeros(num_lanes)
        self._lengths = np.zeros(num_lanes, np.int64)
        # These have an entry for each step, if the strategy needs its steps.
        self._observations: list[np.ndarray] = []
        self._actions: list[np.ndarray] = []
        self._rewards: list[np.ndarray] = []
        self._take_observations()

    def _take_observations(self) -> None:
        self._last_observations = self._observe()
        if not self.strategy.needs_steps:
            return
        rows, _ = flatten_observations(self.observation_space, self._last_observations)
        check_finite_observations(rows)
        self._observations.append(rows.copy())
        if len(self._observations) * rows.size > MAX_EXPERIENCE:
            raise EvergymError(
                f"an episode in each of {len(rows)} lanes holds over {MAX_EXPERIENCE:,} "
                "numbers; lower max_episode_steps"
            )

    def act(self, all_actions: Any) -> None:
        """Write the strategy's actions, clipped to their space, into the simulator's batch."""
        actions = self.strategy.act(self._last_observations, self._last_rewards, self.running)
        actions = self._check_actions(actions)
        if self.strategy.needs_steps:
            self._actions.append(actions.copy())
        space = self.action_space
        if isinstance(space, spaces.Box):
            actions = np.minimum(np.maximum(actions, space.low), space.high)  # quicker than `clip`
        self._submit(cast_actions(space, actions), all_actions)

    def record_step(self, running: np.ndarray) -> None:
        """Take in a step's results. `running` says which of the simulator's lanes go on."""
        self._last_rewards = np.where(self.running, self._select(self.simulator.rewards), 0)
        self._returns += self._last_rewards
        self._lengths += self.running
        self.running = running[self.lanes]
        if self.strategy.needs_steps:
            self._rewards.append(self._last_rewards)
        self._take_observations()

    def finish_episodes(self, ends_round: bool) -> Experience:
        """Hand the finished episodes to the strategy to learn from, and give them."""
        if not np.isfinite(self._returns).all():
            raise EvergymError("the environment gave a reward that is not finite")
        episodes = Experience(
            observations=self._by_lane(self._observations),
            actions=self._by_lane(self._actions),
            rewards=self._by_lane(self._rewards),
            returns=self._returns,
            lengths=self._lengths,
            terminated=self.simulator.terminated[self.lanes].copy(),
            successes=self._select(self.simulator.success).copy(),
            ends_round=ends_round,
        )
        self.strategy.learn(episodes)
        return episodes

    def _by_lane(self, steps: list[np.ndarray]) -> np.ndarray:
        return np.stack(steps, axis=1) if steps else np.zeros((len(self.running), 0))


class GamePlayer(Player):
    """Has a strategy act as one of a game's two players, in some of its lanes.

    Args:
        game: The simulator, with both players.
        strategy: What acts, with one agent for each of `lanes`.
        player: 0 or 1.
        lanes: The indices of the lanes in which the strategy is that player.
        view: The observations that the strategy was made for.
    """

    def __init__(
        self, game: Game, strategy: Strategy, player: int, lanes: np.ndarray, view: PlayerView
    ) -> None:
        super().__init__(game, strategy)
        self.player = player
        self.lanes = lanes
        self.view = view
        self.observation_space = view.space
        self.action_space = game.action_space[PLAYERS[player]]

    @override
    def _observe(self) -> Any:
        return self.view.observations[self.lanes]

    @override
    def _select(self, values: np.ndarray) -> np.ndarray:
        return values[self.lanes, self.player]

    @override
    def _submit(self, actions: np.ndarray, all_actions: Any) -> None:
        all_actions[PLAYERS[self.player]][self.lanes] = actions
