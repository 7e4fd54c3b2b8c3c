from pydantic import Field

from evergym.algorithms.networks import Layers, layers
from evergym.core.settings import Settings


class MetaConfig(Settings):
    num_envs: int = 12
    horizon: int = 8
    batch_episodes: int = 6
    n_epochs: int = 4
    learning_rate: float = 1e-3
    gamma: float = 0.99
    gae_lambda: float = 0.9
    clip_range: float = 0.2
    max_grad_norm: float = 0.5
    log_std_init: float = -1.5
    hidden: Layers = layers(64, 64)
    relu: bool = True
    recurrent: bool = False
    lstm_hidden_size: int = 64
    inner_steps: int = 1
    step_size: float = 0.001
    inner_clip: float = 0.1
    history: int = 1
    half_life: float = 1e12
    credit: float = 0.0
    context: int = 8
    context_step_size: float = 20
    model_hidden: Layers = layers(64)
    device: str = "cpu"
    tracking_rate: float = 3e-4
    tracking_epochs: int = 4
