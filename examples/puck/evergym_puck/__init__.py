"""Every `import evergym` loads this file, so it names its code and imports none of it."""

from pathlib import Path

import evergym

family = evergym.Family(
    ids={
        "example/Puck-v0": evergym.Variant("Steer a puck home through a wind.", {"wind": 0.3}, 150)
    },
    simulator="evergym_puck.puck:Puck",
    task="evergym_puck.puck:PuckTask",
    presets=Path(__file__).with_name("presets.toml"),
)
