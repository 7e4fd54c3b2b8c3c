"""The built-in bonuses, as plugins."""

from typing import Any

from pydantic import Field

from evergym.core.bonus import Bonus


class Constant(Bonus):
    """A control: the same bonus for every step, which rewards only staying alive."""

    def build(self, *sizes: int) -> Any:
        from evergym.bonuses.constant import ConstantModel

        return ConstantModel(self.intrinsic_gamma)


class Predicting(Bonus):
    bonus_width: int = Field(128, ge=1, le=4096, description="units in the bonus's hidden layers")
    embedding: int = Field(64, ge=1, le=4096, description="numbers that it predicts")
    least_deviation: float = Field(
        0.03, gt=0, description="inputs are divided by their deviation, or by this"
    )
    bonus_learning_rate: float = Field(3e-3, gt=0, description="of its Adam")


class RND(Predicting):
    """Random network distillation: how badly a frozen random network is imitated."""

    episodic: bool = Field(False, description=Bonus.model_fields["episodic"].description)

    def build(self, *sizes: int) -> Any:
        from evergym.bonuses.rnd import Distillation

        return Distillation(self, *sizes)


class BYOLExplore(Predicting):
    """BYOL-Explore: how badly a world model predicts its own embeddings."""

    horizon: int = Field(2, ge=1, le=64, description="steps that the open-loop RNN predicts")
    belief: int = Field(64, ge=1, le=4096, description="units in each of the two RNNs")
    offset: float = Field(
        0, ge=0, description="of the targets from the origin, in units of their spread"
    )
    target_rate: float = Field(
        0.99, ge=0, le=1, description="share of the target that an update keeps"
    )

    def build(self, *sizes: int) -> Any:
        from evergym.bonuses.byol import WorldModel

        return WorldModel(self, *sizes)


class BYOLHindsight(BYOLExplore):
    """BYOL-Hindsight: the same, less whatever could not have been known beforehand."""

    horizon: int = Field(
        1, ge=1, le=64, description=BYOLExplore.model_fields["horizon"].description
    )
    hindsight: int = Field(16, ge=1, le=4096, description="numbers in the hindsight vector")
    balance: float = Field(1, gt=0, description="λ, which divides the reconstruction error")
    contrasts: int = Field(64, ge=2, le=4096, description="rows that the critic chooses among")
    generator_speed: float = Field(
        0.1, gt=0, description="its share of the learning rate, so that the critic keeps up"
    )

    def build(self, *sizes: int) -> Any:
        from evergym.bonuses.hindsight import HindsightModel

        return HindsightModel(self, *sizes)
