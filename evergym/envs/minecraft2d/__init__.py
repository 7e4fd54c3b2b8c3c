"""Minecraft2D: craft a diamond pickaxe in eleven steps, each against the clock."""

from pathlib import Path

from evergym.core.family import Family, Variant


def _family(name: str, stem: str, description: str, **task: object) -> Family:
    folder = Path(__file__).parent
    return Family(
        ids={f"evergym/{name}-v0": Variant(description, task, bundle=folder / "policies" / stem)},
        simulator="evergym.envs.minecraft2d.simulator:make_simulator",
        task="evergym.envs.minecraft2d.task:MinecraftTask",
        options="evergym.envs.minecraft2d.task:MinecraftOptions",
        presets=folder / f"{stem}.toml",
    )


large = _family("Minecraft2D", "large", "Crafting in a 64 × 64 world.")
small = _family(
    "Minecraft2DSmall", "small", "Crafting on a 5 × 5 meadow.", size=5, terrain="meadow"
)
