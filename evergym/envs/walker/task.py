"""The walker's task: which terrain it walks on. Sizes are in segments of 14/30 m."""

from collections.abc import Mapping, Sequence, Sized
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.settings import Seed, Settings
from evergym.core.task import Suite, Task, step_towards
from evergym.envs.walker import HARDCORE
from evergym.envs.walker import cppn as cppns
from evergym.envs.walker.cppn import Node

POINTS, START_PAD, MAX_BOXES = 200, 20, 64
MAX_ROUGHNESS, ROUGHNESS_STEP = 10, 0.6
MAX_HEIGHT = 200
SEGMENT = 14 / 30  # metres
FINISH = 190

# For each range: its first value, the step of a mutation, the least and the most.
_RANGES: dict[str, tuple[tuple[float, float], float, float, float]] = {
    "gap": ((0, 0.8), 0.4, 0, 10),
    "stump": ((0, 0.4), 0.2, 0, 5),
    "stair_height": ((0, 0.4), 0.2, 0, 5),
    "stair_steps": ((1, 1), 1, 1, 9),
}
_GIVEN = "profile", "boxes", "cppn"
_ACCEL_TESTS: dict[str, Mapping[str, Any]] = {
    "normal": {"roughness": 1},
    "hardcore": HARDCORE,
    "stairs": {"stair_height": 2, "stair_steps": 5},
    "gaps": {"gap": 5},
    "stumps": {"stump": 2},
    "roughness": {"roughness": 5},
}


def _pair(value: Any) -> Any:
    if isinstance(value, int | float | np.number):
        return value, value
    if isinstance(value, str) or (hasattr(value, "__len__") and len(value) != 2):
        raise ValueError("must be one number, or a low and a high")
    return value


def _within(name: str) -> AfterValidator:
    *_, least, most = _RANGES[name]

    def check(ends: tuple[float, float]) -> tuple[float, float]:
        if ends[0] > ends[1]:
            raise ValueError("the range is reversed; give the low end first")
        if ends[0] < least or ends[1] > most:
            raise ValueError(f"must lie between {least} and {most}")
        return ends

    return AfterValidator(check)


_Range = Annotated[tuple[float, float], BeforeValidator(_pair)]
_Height = Annotated[float, Field(ge=-MAX_HEIGHT, le=MAX_HEIGHT)]


class WalkerTask(Task):
    """Plain stretches alternate with obstacles of the kinds whose range is not zero."""

    roughness: float = Field(0, ge=0, le=MAX_ROUGHNESS, description="of plain ground, 0 to 10")
    gap: Annotated[_Range, _within("gap")] = Field((0.0, 0.0), description="width of pits, to 10")
    stump: Annotated[_Range, _within("stump")] = Field(
        (0.0, 0.0), description="height of stumps, to 5"
    )
    stair_height: Annotated[_Range, _within("stair_height")] = Field(
        (0.0, 0.0), description="height of each step, to 5"
    )
    stair_steps: Annotated[tuple[int, int], BeforeValidator(_pair), _within("stair_steps")] = Field(
        (1, 1), description="steps in a flight, 1 to 9"
    )
    style: Literal["poet", "gymnasium"] = Field(
        "poet", description="'gymnasium' has whole sizes, square stumps and ramped upward stairs"
    )
    layout_seed: Seed | None = Field(
        None, description="fixes the course; unset, each reset draws one"
    )
    profile: tuple[_Height, ...] = Field(
        (),
        max_length=POINTS - START_PAD,
        description="your own course: heights after the start pad",
    )
    boxes: tuple[tuple[float, float, _Height, _Height], ...] = Field(
        (), max_length=MAX_BOXES, description="your own obstacles: (left, right, bottom, top)"
    )
    cppn: Annotated[tuple[Node, ...], AfterValidator(cppns.check)] = Field(
        (), max_length=cppns.MAX_NODES, description="a network that gives the ground's heights"
    )

    mutable: ClassVar = ("roughness", *_RANGES)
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
        """Of a given course's points after the start pad."""
        if not self.cppn:
            return np.array(self.profile)
        metres = cppns.heights(self.cppn, np.linspace(-np.pi, np.pi, POINTS)[START_PAD - 1 :])
        # Rounded, so that no machine's sine gives another course.
        return ((metres[1:] - metres[0]) / SEGMENT).clip(-MAX_HEIGHT, MAX_HEIGHT).round(4)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        sizes = {"gap": self.gap, "stump": self.stump, "stair_height": self.stair_height}
        if self.is_given and (self.roughness or any(high for _, high in sizes.values())):
            raise ValueError(
                "a course given by profile, boxes or cppn takes no roughness or obstacle ranges"
            )
        if self.profile and self.cppn:
            raise ValueError("give the ground by profile or by cppn, not both")
        for name, (low, high) in sizes.items():
            if self.style == "gymnasium" and high and (low < 1 or low % 1 or high % 1):
                raise ValueError(
                    f"{name} = {low, high}: style 'gymnasium' takes whole sizes from 1; "
                    "set style to 'poet' for others"
                )
        for box in self.boxes:
            left, right, bottom, top = box
            if left < START_PAD or right > POINTS or right - left < 0.999 or top - bottom < 0.099:
                raise ValueError(
                    f"box {box} must lie between {START_PAD} and {POINTS}, "
                    "and be at least 1 wide and 0.1 high"
                )
        for before, after in pairwise(sorted(self.boxes)):
            if after[0] < before[1] - 1e-3:
                raise ValueError(f"boxes {before} and {after} overlap from left to right")
        return self

    def updated(self, task: Task | Mapping[str, Any] | None) -> Self:
        given = [task.get(name) for name in _GIVEN] if isinstance(task, Mapping) else []
        if any(isinstance(items, Sized) and len(items) for items in given):
            # A given course takes the place of the generated one.
            return Task.updated(self if self.is_given else self.simplest(), task)
        return super().updated(task)

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        ranges: dict[str, Any] = {
            name: sorted(rng.uniform(*limits[2:], 2)) for name, limits in _RANGES.items()
        }
        ranges["stair_steps"] = np.round(ranges["stair_steps"]).tolist()
        return cls(roughness=rng.uniform(0, MAX_ROUGHNESS), **ranges)

    def mutate(self, rng: np.random.Generator, fields: Sequence[str] | None = None) -> Self:
        if fields and "cppn" in fields:
            if len(fields) > 1:
                raise EvergymError("a cppn is the whole course, so it mutates with no other field")
            return self.simplest().replace(cppn=cppns.mutated(self.cppn, rng))
        changes: dict[str, Any] = {
            "style": "poet",
            "layout_seed": None,
            **dict.fromkeys(_GIVEN, ()),
        }
        for name in self.mutable if fields is None else fields:
            if name == "roughness":
                step_towards = self.roughness + rng.uniform(-ROUGHNESS_STEP, ROUGHNESS_STEP)
                changes[name] = round(min(max(step_towards, 0), MAX_ROUGHNESS), 2)
            elif name not in _RANGES:
                raise unknown_name_error("mutable task field", name, self.mutable)
            elif getattr(self, name)[1]:
                _, step, least, most = _RANGES[name]
                ends = getattr(self, name) + step * rng.integers(-1, 2, size=2)
                low, high = np.clip(ends, least, most).round(6).tolist()
                changes[name] = min(low, high), high
            elif rng.random() < 0.5:
                changes[name] = _RANGES[name][0]
        return self.replace(**changes)

    def origin(self) -> Self:
        if self.is_given:
            raise EvergymError("no direct path leads to a course given by profile, boxes or cppn")
        return super().origin().replace(style="poet")

    def towards(self, target: Self, rng: np.random.Generator) -> Self:
        """By the steps of a mutation, with each end of a range apart."""
        step = ROUGHNESS_STEP * (rng.random() < 0.5)
        changes: dict[str, Any] = {
            "roughness": step_towards(self.roughness, target.roughness, step)
        }
        for name, (_, step, *_) in _RANGES.items():
            ends = zip(getattr(self, name), getattr(target, name), strict=True)
            low, high = (step_towards(own, end, step * (rng.random() < 0.5)) for own, end in ends)
            changes[name] = min(low, high), high
        is_there = all(value == getattr(target, name) for name, value in changes.items())
        return target if is_there else self.replace(**changes)

    def suite(self, name: str) -> Suite:
        if name != "accel":
            return super().suite(name)
        tasks = [type(self)(**own) for own in _ACCEL_TESTS.values()]
        return Suite(tasks, 2000, len(tasks), list(_ACCEL_TESTS))

    def with_layout(self, seed: int) -> Self:
        return self if self.layout_seed is not None else self.replace(layout_seed=seed)

    def describe(self) -> dict[str, float]:
        return self._numbers(self.gap, self.stump, self.stair_height, self.stair_steps[1])

    def measure(self) -> dict[str, float]:
        from evergym.envs.walker.terrain import course_of

        course = course_of(self)
        found = (course[name].item() for name in ("gaps", "stumps", "stairs", "most_steps"))
        return self._numbers(*found)

    def _numbers(
        self, gap: Sequence[float], stump: Sequence[float], stair: Sequence[float], steps: float
    ) -> dict[str, float]:
        numbers = {"roughness": float(self.roughness)}
        for name, (low, high) in {"gap": gap, "stump": stump, "stair": stair}.items():
            numbers |= {f"{name}_low": low, f"{name}_high": high}
        ground = np.r_[0, self.heights()][: FINISH - START_PAD + 2]
        shape = {"relief": np.ptp(ground), "slope": abs(np.diff(ground)).max(initial=0)}
        numbers |= {"stair_steps": steps if stair[1] else 0, **shape}
        return {name: float(value) for name, value in numbers.items()}

    @classmethod
    def level(cls, numbers: Mapping[str, float]) -> int:
        return sum(numbers[k] >= cls.landmarks[k] for k in ("roughness", "gap_high", "stump_high"))

    def outline(self) -> list[np.ndarray]:
        from evergym.envs.walker.terrain import course_of, polygons

        return polygons(course_of(self))


class WalkerOptions(Settings):
    engine: Literal["fast", "box2d"] = Field(
        "fast", description="'fast', or the reference, 'box2d'"
    )
