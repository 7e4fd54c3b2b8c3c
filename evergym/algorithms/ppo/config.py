"""PPO's settings. Where Stable-Baselines3 has the same one, it has the same name."""

from typing import Any, Literal, Self, override

from pydantic import Field, model_validator

from evergym.bonuses import settings as bonuses
from evergym.core.bonus import Bonus
from evergym.core.limits import MAX_LANES
from evergym.learning.config import GradientConfig
from evergym.registry import plugins


class LearnerConfig(GradientConfig):
    """The settings of every algorithm that trains with PPO."""

    num_envs: int = Field(
        64, ge=1, le=MAX_LANES, description="the number of environments that step together"
    )
    n_steps: int = Field(
        64, ge=2, le=100_000, description="the steps that each environment takes in an iteration"
    )
    batch_size: int = Field(512, ge=2, description="the number of steps in a minibatch")
    n_epochs: int = Field(
        4, ge=1, le=1000, description="the number of epochs over an iteration's steps"
    )
    gae_lambda: float = Field(
        0.95, ge=0, le=1, description="the λ of generalised advantage estimation"
    )
    ent_coef: float = Field(0.01, ge=0, description="the weight of the policy's entropy bonus")
    vf_coef: float = Field(0.5, ge=0, description="the weight of the value loss")
    log_std_init: float = Field(
        0, description="the first log standard deviation of continuous actions"
    )
    encoder: int = Field(
        0,
        ge=0,
        le=65_536,
        description="the units in a first layer that actor and critic share; 0 for none",
    )
    relu: bool = Field(False, description="use ReLU in the hidden layers, in place of tanh")
    recurrent: bool = Field(False, description="put an LSTM before the hidden layers")
    lstm_hidden_size: int = Field(64, ge=1, le=1000, description="the number of units in the LSTM")
    critic: Literal["lstm", "shared", "feedforward"] = Field(
        "lstm",
        description="whether a recurrent critic has its own LSTM, reads the actor's, or has none",
    )
    normalise: bool = Field(
        True, description="scale observations by their running mean and standard deviation"
    )
    normalise_rewards: bool = Field(
        True, description="scale rewards by the running standard deviation of the return"
    )

    @model_validator(mode="after")
    def _check_batch_size(self) -> Self:
        if self.recurrent and self.batch_size % self.n_steps:
            raise ValueError(
                f"with an LSTM, batch_size ({self.batch_size}) "
                f"must be a multiple of n_steps ({self.n_steps})"
            )
        return self

    @property
    def steps_per_iteration(self) -> int:
        """The environment steps in one iteration, over all environments."""
        return self.num_envs * self.n_steps

    def intrinsic_bonus(self) -> Bonus | None:
        """Return the intrinsic reward that these settings ask for, if any."""
        return None


class PPOConfig(LearnerConfig):
    """The settings of `ppo`, which takes any installed bonus by its name."""

    bonus: str | None = Field(None, description="the name of an intrinsic reward, such as constant")
    bonus_settings: dict[str, Any] = Field(
        {}, description="the settings of the intrinsic reward, as a table or JSON"
    )

    @override
    def intrinsic_bonus(self) -> Bonus | None:
        if not self.bonus:
            return None
        bonus: Bonus = plugins.load("bonuses", self.bonus)(**self.bonus_settings)
        return bonus


class RecurrentConfig(PPOConfig):
    """The settings of `recurrent-ppo` and `rl2`."""

    recurrent: bool = Field(True, description=LearnerConfig.model_fields["recurrent"].description)


class CuriosityConfig(LearnerConfig):
    """The base of settings that are also a `Bonus`, so that the bonus's settings become flags."""

    @override
    def intrinsic_bonus(self) -> Bonus | None:
        assert isinstance(self, Bonus)
        return self


class RNDConfig(bonuses.RND, CuriosityConfig):
    """The settings of `rnd`."""

    gamma: float = Field(
        0.999, gt=0, le=1, description=LearnerConfig.model_fields["gamma"].description
    )


class BYOLExploreConfig(bonuses.BYOLExplore, CuriosityConfig):
    """The settings of `byol-explore`."""


class BYOLHindsightConfig(bonuses.BYOLHindsight, CuriosityConfig):
    """The settings of `byol-hindsight`."""
