"""Minecraft2D: craft a diamond pickaxe in eleven steps, each against the clock."""

from pathlib import Path

from evergym.core.family import Family, Variant


def _family(name: str, presets: str, variant: Variant) -> Family:
    return Family(
        ids={f"evergym/{name}-v0": variant},
        simulator="evergym.envs.minecraft2d.simulator:make_simulator",
        task="evergym.envs.minecraft2d.task:MinecraftTask",
        options="evergym.envs.minecraft2d.task:MinecraftOptions",
        presets=Path(__file__).with_name(presets),
    )


large = _family("Minecraft2D", "large.toml", Variant("Crafting in a 64 × 64 world."))
small = _family(
    "Minecraft2DSmall",
    "small.toml",
    Variant("Crafting on a 5 × 5 meadow.", {"size": 5, "terrain": "meadow"}),
)
