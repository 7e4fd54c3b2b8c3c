"""One player of a game, against the opponent that the task names."""

from typing import Any

import numpy as np

from evergym.core.compiled.jit import kernel
from evergym.core.compiled.maths import uniform
from evergym.core.compiled.memory import elements
from evergym.core.errors import EvergymError
from evergym.core.game import PLAYERS, Game
from evergym.core.policy import Policy
from evergym.core.policy_files import BUNDLED, find_policies, is_bundled
from evergym.core.simulator import RESET, STEP, Wrapper
from evergym.core.streams import next_generator, unseeded_streams
from evergym.core.task import Task

SCRIPTED = "still", "random"
_APART = 0x1B873593CC9E2D51  # keeps the opponent's streams apart from the world's


@kernel
def _draw(streams: np.ndarray, lanes: np.ndarray, shares: np.ndarray) -> None:
    for row in range(len(lanes)):
        for index in range(shares.shape[1]):
            shares[row, index] = uniform(elements(streams), lanes[row])


class Versus(Wrapper):
    """The opponent's actions must be bounded and continuous. A policy takes its mean action."""

    inner: Game

    def __init__(self, game: Game, player: int = 0) -> None:
        super().__init__(game)
        self.player, self._own, self._other = player, PLAYERS[player], PLAYERS[1 - player]
        seen: Any = game.observation_space
        done: Any = game.action_space
        self.game_spaces = seen, done
        self.observation_space, self.action_space = seen[self._own], done[self._own]
        self._other_space, self.bundle = done[self._other], game.bundle_of(self._own)
        names: Any = game.observation_names
        self.observation_names = names and names[player]
        self.library: dict[str, Policy] = {}
        """The policies that tasks have named, and any that a caller has put here for them to."""

        self._matches: dict[str, list[str]] = {}
        self._seen: dict[str, Any] = {}  # the live observations of each
        self._pools: dict[tuple[str, ...], list[str]] = {}
        self._streams = unseeded_streams(game.num_lanes)
        self._opponents = np.full(game.num_lanes, "", object)
        self._memory = np.zeros((game.num_lanes, 0), np.float32)
        self._actions = np.zeros((game.num_lanes, *self._other_space.shape), np.float32)
        self.check_task(game.tasks[0])

    @property
    def observations(self) -> Any:
        return self.inner.observations[self._own]

    @property
    def rewards(self) -> np.ndarray:  # type: ignore[override]
        return self.inner.rewards[:, self.player]

    @property
    def success(self) -> np.ndarray:  # type: ignore[override]
        return self.inner.success[:, self.player]

    @property
    def infos(self) -> dict[str, np.ndarray]:
        infos = self.inner.infos.items()
        own = {name: both[:, self.player] if both.ndim > 1 else both for name, both in infos}
        return own | {"opponent": self._opponents}

    def _load(self, name: str) -> list[str]:
        """The opponents that a name stands for. Each file is read once."""
        if name in SCRIPTED or name in self.library:
            return [name]
        if name not in self._matches:
            bundle = self.inner.bundle_of(self._other)
            policies = {
                f"{BUNDLED}:{path.stem}" if is_bundled(name) else str(path): Policy.load(path)
                for path in find_policies(name, "opponent", bundle)
            }
            for policy in policies.values():
                try:
                    self.inner.view_for(self._other, policy.network)
                except EvergymError as error:
                    cause = f"opponent {name!r} was made for another body or game: {error}"
                    raise EvergymError(cause) from None
            self.library |= policies
            self._matches[name] = list(policies)
        return self._matches[name]

    def _pool(self, task: Any) -> list[str]:
        if task.opponent not in self._pools:
            self._pools = {task.opponent: [own for n in task.opponent for own in self._load(n)]}
        return self._pools[task.opponent]

    def check_task(self, task: Task) -> None:
        self.inner.check_task(task)
        self._pool(task)

    def set_task(self, lane: int, task: Task) -> None:
        self._pool(task)
        self.inner.set_task(lane, task)

    def seed(self, lane: int, seed: int) -> None:
        self._streams[lane] = (seed ^ _APART) % 2**64
        self.inner.seed(lane, seed)

    def _choose(self, lane: int) -> None:
        task: Any = self.tasks[lane]
        pool, rng = self._pool(task), next_generator(self._streams, lane)
        place = (
            rng.integers(len(pool)) if task.stage is None else round(task.stage * (len(pool) - 1))
        )
        self._opponents[lane], self._memory[lane] = pool[place], 0

    def _act(self, name: str, lanes: np.ndarray) -> Any:
        space = self._other_space
        if name == "still":
            return 0
        if name == "random":
            _draw(self._streams, lanes, shares := np.empty((len(lanes), space.low.size)))
            return space.low + shares.reshape(-1, *space.shape) * (space.high - space.low)
        policy = self.library[name]
        if name not in self._seen:
            self._seen[name] = self.inner.view_for(self._other, policy.network).observations
        seen = self._seen[name][lanes]
        size = policy.network.memory_size * policy.network.has_memory
        if (lacking := size - self._memory.shape[1]) > 0:
            self._memory = np.pad(self._memory, [(0, 0), (0, lacking)])
        actions, state = policy.predict(seen, (self._memory[lanes, :size],))
        if state:
            self._memory[lanes, :size] = state[0]
        return actions

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        groups: dict[str, list[int]] = {}
        for lane, (order, name) in enumerate(zip(orders.tolist(), self._opponents, strict=True)):
            if order == STEP:
                groups.setdefault(name, []).append(lane)
            elif order == RESET:
                self._choose(lane)
        for name, lanes in groups.items():
            self._actions[lanes] = self._act(name, np.array(lanes))
        both: Any = None if actions is None else {self._own: actions, self._other: self._actions}
        self.inner.advance(orders, both)

    def state(self) -> dict[str, Any] | None:
        own = {"streams": self._streams, "memory": self._memory, "names": self._opponents.tolist()}
        return (inner := self.inner.state()) and {"inner": inner, **own}

    def restore(self, state: dict[str, Any]) -> None:
        for name in state["names"]:
            self._load(name)
        self.inner.restore(state["inner"])
        self._streams[...], self._opponents[...] = state["streams"], state["names"]
        self._memory = state["memory"].copy()
