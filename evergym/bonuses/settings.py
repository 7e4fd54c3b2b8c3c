"""The settings of the built-in bonuses. These classes are the plugins, and load no torch."""

from typing import Any, override

from pydantic import Field

from evergym.core.bonus import Bonus


class Constant(Bonus):
    """A control: the same bonus for every step, which rewards only staying alive."""

    @override
    def build(self, num_envs: int, observation_size: int, action_size: int) -> Any:
        from evergym.bonuses.constant import ConstantModel

        return ConstantModel(self.intrinsic_gamma)


class PredictionBonus(Bonus):
    """The settings of every bonus that is the error in predicting an embedding."""

    bonus_width: int = Field(
        128, ge=1, le=4096, description="the number of units in each hidden layer of the bonus"
    )
    embedding: int = Field(
        64, ge=1, le=4096, description="the size of the embedding that the bonus predicts"
    )
    least_deviation: float = Field(
        0.03,
        gt=0,
        description="the smallest standard deviation that the bonus divides an observation by",
    )
    bonus_learning_rate: float = Field(
        3e-3, gt=0, description="the learning rate of the bonus's Adam optimiser"
    )


class RND(PredictionBonus):
    """Random network distillation: how badly a frozen random network is imitated."""

    episodic: bool = Field(False, description=Bonus.model_fields["episodic"].description)

    @override
    def build(self, num_envs: int, observation_size: int, action_size: int) -> Any:
        from evergym.bonuses.rnd import RNDModel

        return RNDModel(self, num_envs, observation_size)


class BYOLExplore(PredictionBonus):
    """BYOL-Explore: how badly a world model predicts its own embeddings."""

    horizon: int = Field(
        2, ge=1, le=64, description="the number of steps that the open-loop RNN predicts"
    )
    belief: int = Field(
        64, ge=1, le=4096, description="the number of units in each of the world model's two RNNs"
    )
    offset: float = Field(
        0,
        ge=0,
        description="how far the target embeddings lie from the origin, in standard deviations",
    )
    target_rate: float = Field(
        0.99, ge=0, le=1, description="the share of the target encoder that each update keeps"
    )

    @override
    def build(self, num_envs: int, observation_size: int, action_size: int) -> Any:
        from evergym.bonuses.byol import WorldModel

        return WorldModel(self, num_envs, observation_size, action_size)


class BYOLHindsight(BYOLExplore):
    """BYOL-Hindsight: BYOL-Explore's error, less whatever could not have been foreseen."""

    horizon: int = Field(
        1, ge=1, le=64, description=BYOLExplore.model_fields["horizon"].description
    )
    hindsight: int = Field(16, ge=1, le=4096, description="the size of the hindsight vector")
    balance: float = Field(
        1, gt=0, description="the paper's λ, which the reconstruction error is divided by"
    )
    contrasts: int = Field(
        64, ge=2, le=4096, description="the number of hindsight vectors that the critic compares"
    )
    generator_speed: float = Field(
        0.1,
        gt=0,
        description="the generator's share of the learning rate, low so that the critic keeps up",
    )

    @override
    def build(self, num_envs: int, observation_size: int, action_size: int) -> Any:
        from evergym.bonuses.hindsight import HindsightModel

        return HindsightModel(self, num_envs, observation_size, action_size)
