"""The meta-learner's settings. Those that PPO has too have the same names."""

from pydantic import Field

from evergym.learning.config import GradientConfig


class MetaConfig(GradientConfig):
    """The settings of `meta-ppo`."""

    inner_steps: int = Field(
        3, ge=0, le=100, description="the number of policy-gradient steps in each adaptation"
    )
    step_size: float = Field(
        0.001, gt=0, description="the first size of each inner step; the sizes are then learned"
    )
    inner_clip: float = Field(
        0.1, gt=0, description="the bound on each entry of an inner step's gradient"
    )
    history: int = Field(
        3, ge=1, le=1000, description="the number of recent episodes that the inner steps use"
    )
    gain_steps: int = Field(
        0,
        ge=0,
        le=100,
        description="the number of steps that fit each action's gain, to make up for it",
    )
    credit: float = Field(
        0.01, ge=0, description="the share of later episodes' returns that an episode is credited"
    )
    unadapted: float = Field(
        0, ge=0, lt=1, description="the share of lanes that train θ with no adaptation"
    )
    warm_up: int = Field(
        0, ge=0, description="the environment steps of plain PPO before meta-learning begins"
    )
    num_envs: int = Field(
        12, ge=2, le=4096, description="the number of passes of the drift in an iteration"
    )
    horizon: int = Field(
        8, ge=2, le=1000, description="the most episodes of each pass that an iteration plays"
    )
    batch_episodes: int = Field(6, ge=1, description="the number of episodes in a minibatch")
    n_epochs: int = Field(
        4, ge=1, le=1000, description="the number of epochs over an iteration's episodes"
    )
    gae_lambda: float = Field(
        0.9, ge=0, le=1, description="the λ of generalised advantage estimation"
    )
    log_std_init: float = Field(
        -0.5, description="the first log standard deviation of continuous actions"
    )
    relu: bool = Field(True, description="use ReLU in the hidden layers, in place of tanh")
    recurrent: bool = Field(False, description="make the actor's last hidden layer an LSTM")
