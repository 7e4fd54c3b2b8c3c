"""Minecraft2D: craft a diamond pickaxe in eleven levels, each against the clock."""

from pathlib import Path

from evergym.core.family import Family, Variant


def _declare_family(name: str, file_stem: str, description: str, **task: object) -> Family:
    """Declare one id. `file_stem` names its presets and its policies, and `task` is its default."""
    folder = Path(__file__).parent
    variant = Variant(description, task, bundle=folder / "policies" / file_stem)
    return Family(
        ids={f"evergym/{name}-v0": variant},
        simulator="evergym.envs.minecraft2d.factory:make_simulator",
        task="evergym.envs.minecraft2d.task:MinecraftTask",
        options="evergym.envs.minecraft2d.task:MinecraftOptions",
        presets=folder / f"{file_stem}.toml",
    )


large = _declare_family("Minecraft2D", "large", "Crafting in a 64 × 64 world.")
small = _declare_family(
    "Minecraft2DSmall", "small", "Crafting on a 5 × 5 meadow.", size=5, terrain="meadow"
)
