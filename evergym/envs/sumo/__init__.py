"""RoboSumo: two creatures, each trying to push the other over or off the mat."""

from pathlib import Path

from evergym.core.family import Family, Variant

BOUT_STEPS = 500  # a bout is an episode
POLICIES = Path(__file__).with_name("policies")

family = Family(
    ids={
        "evergym/RoboSumo-v0": Variant(
            "Two creatures wrestle on a mat.",
            max_episode_steps=BOUT_STEPS,
            bundle=POLICIES,
            bundle_options={"view": "egocentric"},
        )
    },
    simulator="evergym.envs.sumo.simulator:SumoSimulator",
    task="evergym.envs.sumo.task:SumoTask",
    options="evergym.envs.sumo.task:SumoOptions",
    presets=Path(__file__).with_name("presets.toml"),
    is_game=True,
)
