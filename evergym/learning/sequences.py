"""An LSTM over stretches of experience in which episodes begin.

Torch's fused LSTM cannot clear its memory in mid-sequence, and a step at a time it is several times
slower. So stretches are cut at each start, and pieces of like length are padded and run together.
"""

import numpy as np
import torch
from torch import Tensor, nn

State = tuple[Tensor, Tensor]
_SHORTEST = 0.5  # pieces run together down to this share of the longest one's length
_SHUT = 1e4  # drives a gate to exactly 0 or 1


def run_lstm(
    lstm: nn.LSTM, inputs: Tensor, starts: Tensor, state: State, padding: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Inputs and outputs are by [environment, step], and memory is cleared where `starts` is true.

    Also gives each environment's last cell, which is right if the `padding` row leaves cells alone.
    """
    (lanes, steps), fresh = starts.shape, starts.cpu().numpy().ravel()
    firsts = np.flatnonzero(fresh | (np.arange(len(fresh)) % steps == 0))
    lengths = np.diff(firsts, append=len(fresh))
    rows = inputs.flatten(0, 1)
    rows = torch.cat([rows, rows.new_zeros(1, rows.shape[1]) if padding is None else padding])
    groups = np.floor(np.log(lengths / steps) / np.log(_SHORTEST) + 1e-9)
    outputs, done = [], 0
    cells: list[Tensor] = []
    places, cell_places = np.empty(len(fresh), int), np.empty(lanes, int)

    def pick(source: Tensor, dimension: int, indices: np.ndarray) -> Tensor:
        return source.index_select(
            dimension, torch.as_tensor(indices.ravel(), device=source.device)
        )

    for group in np.unique(groups):
        own, sizes = firsts[groups == group], lengths[groups == group]
        offsets = np.arange(sizes.max())[:, None]
        real, wanted = offsets < sizes, own + offsets
        kept = torch.as_tensor(~fresh[own, None], device=rows.device)
        h, c = (pick(part, 1, own // steps) * kept for part in state)
        padded = pick(rows, 0, np.where(real, wanted, len(fresh))).view(*real.shape, -1)
        output, (_, cell) = lstm(padded, (h, c))
        places[wanted[real]] = done + np.flatnonzero(real)
        is_last = (own + sizes) % steps == 0
        cell_places[own[is_last] // steps] = sum(c.shape[1] for c in cells) + np.flatnonzero(
            is_last
        )
        outputs.append(output.flatten(0, 1))
        cells.append(cell)
        done += real.size
    ordered = pick(torch.cat(outputs), 0, places).view(lanes, steps, -1)
    return ordered, pick(torch.cat(cells, dim=1), 1, cell_places)


class CarriedLSTM(nn.Module):
    """Keeps each environment's memory from one stretch to the next."""

    memory: Tensor
    padding: Tensor

    def __init__(self, inputs: int, units: int, num_envs: int) -> None:
        super().__init__()
        # One more input, 1 only in padding, shuts the input gate and opens the forget gate.
        self.lstm = nn.LSTM(inputs + 1, units)
        gates = self.lstm.get_parameter("weight_ih_l0").detach().view(4, units, -1)
        gates[0, :, -1], gates[1, :, -1] = -_SHUT, _SHUT
        self.register_buffer("padding", torch.eye(inputs + 1)[-1:], persistent=False)
        self.register_buffer("memory", torch.zeros(2, 1, num_envs, units))

    def forward(self, inputs: Tensor, starts: Tensor, lanes: slice) -> Tensor:
        (h, c), inputs = self.memory[:, :, lanes], nn.functional.pad(inputs, (0, 1))
        outputs, cells = run_lstm(self.lstm, inputs, starts, (h, c), self.padding)
        self.memory[0, 0, lanes], self.memory[1, :, lanes] = outputs[:, -1].detach(), cells.detach()
        return outputs
