"""Declares the family. Every `import evergym` loads this file, so it only names its code."""

from pathlib import Path

import evergym

family = evergym.Family(
    ids={
        "example/Puck-v0": evergym.Variant(
            "Steer a puck home through a wind.", task={"wind": 0.3}, max_episode_steps=150
        )
    },
    simulator="evergym_puck.puck:Puck",
    task="evergym_puck.puck:PuckTask",
    presets=Path(__file__).with_name("presets.toml"),
    report="evergym_puck.report:puck_sections",
)
