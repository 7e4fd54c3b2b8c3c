"""One player of a game, against the opponent that the task names."""

from pathlib import Path
from typing import Any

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

_APART = 0x1B873593CC9E2D51  # keeps the opponent's streams apart from the world's


class FixedOpponent(Wrapper):
    """The opponent's actions must be bounded and continuous. A policy takes its mean action."""

    inner: Game

    def __init__(self, game: Game, player: int = 0, opponent_bundle: Path | None = None) -> None:
        super().__init__(game)
        self.player, self._own, self._other = player, PLAYERS[player], PLAYERS[1 - player]
        seen: Any = game.observation_space
        done: Any = game.action_space
        self.game_spaces = seen, done
        self.observation_space, self.action_space = seen[self._own], done[self._own]
        self._opponent_bundle = opponent_bundle
        names: Any = game.observation_names
        self.observation_names = names and names[player]
        self.library: dict[str, Policy] = {}
        """The policies that tasks have named, and any that a caller has put here for them to."""

        self._matches: dict[str, list[str]] = {}
        self._pools: dict[tuple[str, ...], list[str]] = {}
        self._opponents = Opponents(done[self._other], game.num_lanes)
        self._names = np.full(game.num_lanes, "", object)
        self._views: dict[str, PlayerView] = {}  # the one that each policy fits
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
        return own | {"opponent": self._names}

    def _load(self, name: str) -> list[str]:
        """The opponents that a name stands for. Each file is read once."""
        if name in SCRIPTED or name in self.library:
            return [name]
        if name not in self._matches:
            policies = {
                f"{BUNDLED}:{path.stem}" if is_bundled(name) else str(path): Policy.load(path)
                for path in find_policies(name, "opponent", self._opponent_bundle)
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
        self._opponents.streams[lane] = (seed ^ _APART) % 2**64
        self.inner.seed(lane, seed)

    def _place(self, lane: int, pool: list[str], stage: float | None) -> int:
        if len(pool) == 1 and pool[0] in self.library:  # nothing to draw, and a generator is slow
            return 0
        rng = next_generator(self._opponents.streams, lane)
        return int(rng.integers(len(pool))) if stage is None else round(stage * (len(pool) - 1))

    def _choose(self, lane: int) -> None:
        task: Any = self.tasks[lane]
        pool = self._pool(task)
        self._names[lane], self._opponents.memory[lane] = (
            pool[self._place(lane, pool, task.stage)],
            0,
        )
        self._seat(lane)

    def _seat(self, lane: int) -> None:
        if (name := self._names[lane]) in ("", *SCRIPTED):
            self._opponents.seat_script(lane, name)
            return
        if name not in self._views:
            self._views[name] = self.inner.view_for(self._other, self.library[name].network)
        self._opponents.seat(lane, self.library[name], self._views[name])

    def advance(self, orders: np.ndarray, actions: np.ndarray | None) -> None:
        for lane in lanes_with_order(RESET, orders):
            self._choose(lane)
        both: Any = None
        if actions is not None:
            both = {self._own: actions, self._other: self._opponents.act(orders)}
        self.inner.advance(orders, both)

    def state(self) -> dict[str, Any] | None:
        own = {"streams": self._opponents.streams, "memory": self._opponents.memory}
        return (inner := self.inner.state()) and {
            "inner": inner,
            "names": self._names.tolist(),
            **own,
        }

    def restore(self, state: dict[str, Any]) -> None:
        for name in state["names"]:
            self._load(name)
        self.inner.restore(state["inner"])
        opponents, size = self._opponents, state["memory"].shape[1]
        opponents.streams[...], self._names[...] = state["streams"], state["names"]
        opponents.widen(size)
        opponents.memory[:, :size] = state["memory"]
        self._seat_all()

    def _seat_all(self) -> None:
        for lane in range(len(self._names)):
            self._seat(lane)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._seat_all()
