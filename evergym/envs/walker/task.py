"""The walker's task: which terrain it walks on. Sizes are in segments of 14/30 m."""

from collections.abc import Mapping, Sequence, Sized
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, override

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.settings import Seed, Settings
from evergym.core.task import Suite, Task, step_towards
from evergym.envs.walker import HARDCORE, NORMAL
from evergym.envs.walker import cppn as cppns
from evergym.envs.walker.dimensions import FINISH, MAX_BOXES, NUM_POINTS, SEGMENT, START_PAD

MAX_ROUGHNESS = 10
ROUGHNESS_STEP = 0.6  # the most that one mutation changes it
MAX_HEIGHT = 200  # of a given course, above or below the start pad

# Boxes are at least 1 wide and 0.1 high, and do not overlap. These limits allow for rounding.
_MIN_BOX_WIDTH = 0.999
_MIN_BOX_HEIGHT = 0.099
_MAX_BOX_OVERLAP = 1e-3


class _RangeRule(NamedTuple):
    """The limits of a field that is a (low, high) range, and how it mutates."""

    initial: tuple[float, float]  # its value when a mutation switches the obstacle on
    step: float
    minimum: float
    maximum: float


_RANGE_RULES = {
    "gap": _RangeRule(initial=(0, 0.8), step=0.4, minimum=0, maximum=10),
    "stump": _RangeRule(initial=(0, 0.4), step=0.2, minimum=0, maximum=5),
    "stair_height": _RangeRule(initial=(0, 0.4), step=0.2, minimum=0, maximum=5),
    "stair_steps": _RangeRule(initial=(1, 1), step=1, minimum=1, maximum=9),
}

# The fields that give a course point by point, in place of a generated one.
_GIVEN_COURSE_FIELDS = "profile", "boxes", "cppn"

# The test terrains of the ACCEL paper.
_ACCEL_TERRAINS: dict[str, Mapping[str, Any]] = {
    "normal": NORMAL,
    "hardcore": HARDCORE,
    "stairs": {"stair_height": 2, "stair_steps": 5},
    "gaps": {"gap": 5},
    "stumps": {"stump": 2},
    "roughness": {"roughness": 5},
}
_ACCEL_MAX_STEPS = 2000


def _as_range(value: Any) -> Any:
    """Let one number stand for a range with equal ends."""
    if isinstance(value, int | float | np.number):
        return value, value
    if isinstance(value, str) or (hasattr(value, "__len__") and len(value) != 2):
        raise ValueError("must be one number, or a low and a high")
    return value


def _within_limits(name: str) -> AfterValidator:
    """Return a validator that holds a range field to its rule's limits."""
    rule = _RANGE_RULES[name]

    def check(ends: tuple[float, float]) -> tuple[float, float]:
        low, high = ends
        if low > high:
            raise ValueError("the range is reversed; give the low end first")
        if low < rule.minimum or high > rule.maximum:
            raise ValueError(f"must lie between {rule.minimum} and {rule.maximum}")
        return ends

    return AfterValidator(check)


def _mutate_range(
    ends: tuple[float, float], rule: _RangeRule, rng: np.random.Generator
) -> tuple[float, float]:
    """Move each end down a step, up a step or not at all. An absent obstacle may switch on."""
    _, high = ends
    if high == 0:
        return rule.initial if rng.random() < 0.5 else ends
    moved = ends + rule.step * rng.integers(-1, 2, size=2)
    low, high = np.clip(moved, rule.minimum, rule.maximum).round(6).tolist()
    return min(low, high), high


def _maybe_step_towards(value: float, end: float, step: float, rng: np.random.Generator) -> float:
    """Take a step towards `end` with probability 1/2."""
    return step_towards(value, end, step * (rng.random() < 0.5))


def _gives_course(changes: Mapping[str, Any]) -> bool:
    """Return whether changes to a task include a profile, boxes or a CPPN."""
    values = [changes.get(name) for name in _GIVEN_COURSE_FIELDS]
    return any(isinstance(value, Sized) and len(value) > 0 for value in values)


_Range = Annotated[tuple[float, float], BeforeValidator(_as_range)]
_IntegerRange = Annotated[tuple[int, int], BeforeValidator(_as_range)]
_Height = Annotated[float, Field(ge=-MAX_HEIGHT, le=MAX_HEIGHT)]


class WalkerTask(Task):
    """The terrain that a walker must cross.

    A course is either generated or given. In a generated one, plain stretches alternate with
    obstacles of the kinds whose range is not zero. `profile`, `boxes` and `cppn` give a course
    point by point instead. Sizes are in segments of 14/30 m. A range is `(low, high)`, or one
    number.

    Args:
        roughness: Scales the slopes of plain ground, from 0 to 10.
        gap: The range of the pits' widths, up to 10.
        stump: The range of the stumps' heights, up to 5.
        stair_height: The range of a step's rise, up to 5.
        stair_steps: The range of the number of steps in a flight, from 1 to 9.
        style: "poet", or "gymnasium" for whole sizes, square stumps and ramped upward stairs.
        layout_seed: Fixes the course. Without it, each reset draws a new one.
        profile: The heights of the ground after the start pad. The last holds to the end.
        boxes: Obstacles, each as `(left, right, bottom, top)`.
        cppn: The nodes of a network that gives the ground's heights, each as
            `(activation, source, input weight, bias, output weight)`.
    """

    roughness: float = Field(
        0, ge=0, le=MAX_ROUGHNESS, description="the roughness of plain ground, from 0 to 10"
    )
    gap: Annotated[_Range, _within_limits("gap")] = Field(
        (0.0, 0.0), description="the range of the pits' widths, in segments, up to 10"
    )
    stump: Annotated[_Range, _within_limits("stump")] = Field(
        (0.0, 0.0), description="the range of the stumps' heights, in segments, up to 5"
    )
    stair_height: Annotated[_Range, _within_limits("stair_height")] = Field(
        (0.0, 0.0), description="the range of the rise of a stair's step, in segments, up to 5"
    )
    stair_steps: Annotated[_IntegerRange, _within_limits("stair_steps")] = Field(
        (1, 1), description="the range of the number of steps in a flight of stairs, from 1 to 9"
    )
    style: Literal["poet", "gymnasium"] = Field(
        "poet",
        description="the style of the obstacles: 'gymnasium' has whole sizes, square stumps and "
        "ramped upward stairs",
    )
    layout_seed: Seed | None = Field(
        None, description="a seed that fixes the course; without one, each reset draws a new course"
    )
    profile: tuple[_Height, ...] = Field(
        (),
        max_length=NUM_POINTS - START_PAD,
        description="your own ground: its heights after the start pad, in segments",
    )
    boxes: tuple[tuple[float, float, _Height, _Height], ...] = Field(
        (),
        max_length=MAX_BOXES,
        description="your own obstacles, each as (left, right, bottom, top) in segments",
    )
    cppn: Annotated[tuple[cppns.Node, ...], AfterValidator(cppns.check_sources)] = Field(
        (),
        max_length=cppns.MAX_NODES,
        description="the nodes of a network that gives the ground's heights",
    )

    mutable: ClassVar = ("roughness", *_RANGE_RULES)
    mutable_on_request: ClassVar = ("cppn",)
    suite_names: ClassVar = ("accel",)
    landmarks: ClassVar = {
        "roughness": 4.5,
        "gap_low": 6,
        "gap_high": 6,
        "stump_low": 2.4,
        "stump_high": 2.4,
    }
    levels: ClassVar = ("ordinary", "challenging", "very challenging", "extremely challenging")

    @property
    def is_given(self) -> bool:
        """Whether the course is given point by point, not generated."""
        return bool(self.profile or self.boxes or self.cppn)

    def heights(self) -> np.ndarray:
        """Return the heights of a given course's points after the start pad, in segments."""
        if not self.cppn:
            return np.array(self.profile)
        # The pad's last point is included, so that the ground can be joined to it.
        x = np.linspace(-np.pi, np.pi, NUM_POINTS)[START_PAD - 1 :]
        metres = cppns.evaluate(self.cppn, x)
        heights = (metres[1:] - metres[0]) / SEGMENT
        # Rounded, so that no machine's sine gives another course.
        return heights.clip(-MAX_HEIGHT, MAX_HEIGHT).round(4)

    @model_validator(mode="after")
    def _check_fields_agree(self) -> Self:
        sizes = {"gap": self.gap, "stump": self.stump, "stair_height": self.stair_height}
        obstacles = {name: (low, high) for name, (low, high) in sizes.items() if high > 0}
        if self.is_given and (self.roughness or obstacles):
            raise ValueError(
                "a course given by profile, boxes or cppn takes no roughness or obstacle ranges"
            )
        if self.profile and self.cppn:
            raise ValueError("give the ground by profile or by cppn, not both")
        for name, (low, high) in obstacles.items():
            is_whole = low % 1 == 0 and high % 1 == 0
            if self.style == "gymnasium" and (low < 1 or not is_whole):
                raise ValueError(
                    f"{name} = {low, high}: style 'gymnasium' takes whole sizes from 1; "
                    "set style to 'poet' for others"
                )
        self._check_boxes()
        return self

    def _check_boxes(self) -> None:
        for box in self.boxes:
            left, right, bottom, top = box
            is_outside = left < START_PAD or right > NUM_POINTS
            is_too_small = right - left < _MIN_BOX_WIDTH or top - bottom < _MIN_BOX_HEIGHT
            if is_outside or is_too_small:
                raise ValueError(
                    f"box {box} must lie between {START_PAD} and {NUM_POINTS}, "
                    "and be at least 1 wide and 0.1 high"
                )
        for box, next_box in pairwise(sorted(self.boxes)):
            _, right, *_ = box
            next_left, *_ = next_box
            if next_left < right - _MAX_BOX_OVERLAP:
                raise ValueError(f"boxes {box} and {next_box} overlap from left to right")

    @override
    def updated(self, task: Task | Mapping[str, Any] | None) -> Self:
        if isinstance(task, Mapping) and _gives_course(task) and not self.is_given:
            # A given course takes the place of the generated one.
            return Task.updated(self.simplest(), task)
        return super().updated(task)

    @classmethod
    @override
    def sample(cls, rng: np.random.Generator) -> Self:
        ranges: dict[str, Any] = {
            name: sorted(rng.uniform(rule.minimum, rule.maximum, 2))
            for name, rule in _RANGE_RULES.items()
        }
        ranges["stair_steps"] = np.round(ranges["stair_steps"]).tolist()
        return cls(roughness=rng.uniform(0, MAX_ROUGHNESS), **ranges)

    @override
    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        if fields is None:
            fields = self.mutable
        if "cppn" in fields:
            if len(fields) > 1:
                raise EvergymError("a cppn is the whole course, so it mutates with no other field")
            return self.simplest().replace(cppn=cppns.mutate(self.cppn, rng))

        changes: dict[str, Any] = {"style": "poet", "layout_seed": None}
        changes |= dict.fromkeys(_GIVEN_COURSE_FIELDS, ())
        for name in fields:
            if name == "roughness":
                roughness = self.roughness + rng.uniform(-ROUGHNESS_STEP, ROUGHNESS_STEP)
                changes[name] = round(min(max(roughness, 0), MAX_ROUGHNESS), 2)
            elif name in _RANGE_RULES:
                changes[name] = _mutate_range(getattr(self, name), _RANGE_RULES[name], rng)
            else:
                raise unknown_name_error("mutable task field", name, self.mutable)
        return self.replace(**changes)

    @override
    def origin(self) -> Self:
        if self.is_given:
            raise EvergymError("no direct path leads to a course given by profile, boxes or cppn")
        return super().origin().replace(style="poet")

    @override
    def towards(self, target: Self, rng: np.random.Generator) -> Self:
        """Move towards `target` by the steps of a mutation, each end of a range on its own."""
        changes: dict[str, Any] = {
            "roughness": _maybe_step_towards(self.roughness, target.roughness, ROUGHNESS_STEP, rng)
        }
        for name, rule in _RANGE_RULES.items():
            low, high = getattr(self, name)
            target_low, target_high = getattr(target, name)
            low = _maybe_step_towards(low, target_low, rule.step, rng)
            high = _maybe_step_towards(high, target_high, rule.step, rng)
            changes[name] = min(low, high), high
        has_arrived = all(value == getattr(target, name) for name, value in changes.items())
        return target if has_arrived else self.replace(**changes)

    @override
    def suite(self, name: str) -> Suite:
        if name != "accel":
            return super().suite(name)
        tasks = [type(self)(**fields) for fields in _ACCEL_TERRAINS.values()]
        return Suite(tasks, _ACCEL_MAX_STEPS, needed=len(tasks), names=list(_ACCEL_TERRAINS))

    @override
    def with_layout(self, seed: int) -> Self:
        return self if self.layout_seed is not None else self.replace(layout_seed=seed)

    @override
    def describe(self) -> dict[str, float]:
        _, max_stair_steps = self.stair_steps
        return self._describe_with(self.gap, self.stump, self.stair_height, max_stair_steps)

    @override
    def measure(self) -> dict[str, float]:
        from evergym.envs.walker.terrain import course_of  # loads Numba

        course = course_of(self)
        return self._describe_with(
            gap=course["gaps"].item(),
            stump=course["stumps"].item(),
            stair_height=course["stairs"].item(),
            max_stair_steps=course["most_steps"].item(),
        )

    def _describe_with(
        self,
        gap: tuple[float, float],
        stump: tuple[float, float],
        stair_height: tuple[float, float],
        max_stair_steps: float,
    ) -> dict[str, float]:
        """Return the numbers of `describe`, with these sizes for the obstacles."""
        numbers = {"roughness": self.roughness}
        numbers["gap_low"], numbers["gap_high"] = gap
        numbers["stump_low"], numbers["stump_high"] = stump
        numbers["stair_low"], numbers["stair_high"] = stair_height
        numbers["stair_steps"] = max_stair_steps if numbers["stair_high"] else 0

        # A given course's ground, from the pad's last point to the finish line.
        ground = np.r_[0, self.heights()][: FINISH - START_PAD + 2]
        numbers["relief"] = np.ptp(ground)
        numbers["slope"] = abs(np.diff(ground)).max(initial=0)
        return {name: float(value) for name, value in numbers.items()}

    @classmethod
    @override
    def level(cls, numbers: Mapping[str, float]) -> int:
        """Count how many of the POET paper's three conditions of difficulty the numbers meet."""
        conditions = "roughness", "gap_high", "stump_high"
        return sum(numbers[name] >= cls.landmarks[name] for name in conditions)

    @override
    def outline(self) -> list[np.ndarray]:
        from evergym.envs.walker.course import polygons  # loads Numba
        from evergym.envs.walker.terrain import course_of

        return polygons(course_of(self))


class WalkerOptions(Settings):
    """The arguments of a walker environment that are no part of its task."""

    engine: Literal["fast", "box2d"] = Field(
        "fast", description="the physics engine: 'fast', or its reference, 'box2d'"
    )
