"""The meta-learner's settings. Those that PPO has too have the same names."""

from pydantic import Field

from evergym.learning.config import GradientConfig


class MetaConfig(GradientConfig):
    inner_steps: int = Field(3, ge=0, le=100, description="policy-gradient steps that adapt")
    step_size: float = Field(0.001, gt=0, description="that each begins with; they are learned")
    inner_clip: float = Field(0.1, gt=0, description="of each entry of their gradients")
    history: int = Field(3, ge=1, le=1000, description="the last episodes that they use")
    gain_steps: int = Field(
        0, ge=0, le=100, description="steps that fit each action's gain, to make up for it"
    )
    credit: float = Field(
        0.01, ge=0, description="the share of later episodes' returns that an episode gets"
    )
    unadapted: float = Field(0, ge=0, lt=1, description="the share of lanes that train as θ alone")
    warm_up: int = Field(0, ge=0, description="environment steps of plain PPO that come first")
    num_envs: int = Field(12, ge=2, le=4096, description="passes of the drift in an iteration")
    horizon: int = Field(8, ge=2, le=1000, description="the most episodes of each that it plays")
    batch_episodes: int = Field(6, ge=1, description="episodes in one update")
    n_epochs: int = Field(4, ge=1, le=1000, description="passes over an iteration's episodes")
    gae_lambda: float = Field(0.9, ge=0, le=1, description="of generalised advantages")
    log_std_init: float = Field(-0.5, description="of continuous actions")
    relu: bool = Field(True, description="in place of tanh")
    recurrent: bool = Field(False, description="the actor's last hidden layer is an LSTM")
