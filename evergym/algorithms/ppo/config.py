"""PPO's settings. Where Stable-Baselines3 has the same one, it has the same name."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from evergym.bonuses import settings as bonuses
from evergym.core.bonus import Bonus
from evergym.core.limits import MAX_LANES
from evergym.learning.config import GradientConfig
from evergym.registry import plugins


class LearnerConfig(GradientConfig):
    num_envs: int = Field(64, ge=1, le=MAX_LANES, description="environments stepped together")
    n_steps: int = Field(64, ge=2, le=100_000, description="of each, in an iteration")
    batch_size: int = Field(512, ge=2, description="steps in one update")
    n_epochs: int = Field(4, ge=1, le=1000, description="passes over an iteration's steps")
    gae_lambda: float = Field(0.95, ge=0, le=1, description="of generalised advantages")
    ent_coef: float = Field(0.01, ge=0, description="weight of the policy's entropy")
    vf_coef: float = Field(0.5, ge=0, description="weight of the value loss")
    log_std_init: float = Field(0, description="of continuous actions")
    encoder: int = Field(
        0, ge=0, le=65_536, description="units in a first layer that the critic shares"
    )
    relu: bool = Field(False, description="in place of tanh")
    recurrent: bool = Field(False, description="put an LSTM after the encoder")
    lstm_hidden_size: int = Field(64, ge=1, le=1000, description="its units")
    critic: Literal["lstm", "shared", "feedforward"] = Field(
        "lstm", description="with an LSTM: the critic has its own, reads the actor's, or has none"
    )
    normalise: bool = Field(True, description="scale observations by their running moments")
    normalise_rewards: bool = Field(
        True, description="scale them by the return's running deviation"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.recurrent and self.batch_size % self.n_steps:
            raise ValueError(
                f"with an LSTM, batch_size ({self.batch_size}) "
                f"must be a multiple of n_steps ({self.n_steps})"
            )
        return self

    def intrinsic(self) -> Bonus | None:
        return None


class PPOConfig(LearnerConfig):
    bonus: str | None = Field(None, description="the name of an intrinsic reward, such as constant")
    bonus_settings: dict[str, Any] = Field({}, description="its settings, as a table or JSON")

    def intrinsic(self) -> Bonus | None:
        return plugins.load("bonuses", self.bonus)(**self.bonus_settings) if self.bonus else None


class RecurrentConfig(PPOConfig):
    recurrent: bool = Field(True, description=LearnerConfig.model_fields["recurrent"].description)


class CuriousConfig(LearnerConfig):
    """A subclass is a bonus too, so that the bonus's settings are flags."""

    def intrinsic(self) -> Bonus | None:
        assert isinstance(self, Bonus)
        return self


class RNDConfig(bonuses.RND, CuriousConfig):
    gamma: float = Field(0.999, gt=0, le=1, description="the reward's discount")


class ExploreConfig(bonuses.BYOLExplore, CuriousConfig):
    pass


class HindsightConfig(bonuses.BYOLHindsight, CuriousConfig):
    pass
