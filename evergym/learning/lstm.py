"""An LSTM over sequences of steps in which new episodes begin.

Torch's fused LSTM cannot clear its memory in mid-sequence, and a step at a time it is several times
slower. So sequences are cut into segments where episodes begin, and segments of like length are
padded and run together.
"""

import numpy as np
import torch
from torch import Tensor, nn

type LSTMState = tuple[Tensor, Tensor]
"""The hidden state and the cell, each indexed by [layer, lane, unit]."""

_LENGTH_RATIO = 0.5  # segments run together down to this share of the longest one's length
_SATURATING_WEIGHT = 1e4  # drives a gate to exactly 0 or 1


def run_lstm(
    lstm: nn.LSTM,
    inputs: Tensor,
    episode_starts: Tensor,
    state: LSTMState,
    padding: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Run an LSTM over each lane's sequence, clearing its memory wherever an episode begins.

    Args:
        lstm: An LSTM of one layer.
        inputs: The inputs, indexed by [lane, step, entry].
        episode_starts: True at an episode's first step, indexed by [lane, step].
        state: Each lane's memory before its first step.
        padding: The row of inputs that pads short segments; by default zeros.

    Returns:
        The outputs, indexed by [lane, step, unit], and each lane's last cell. That cell is right
        only if `padding` leaves the cell unchanged.
    """
    num_lanes, num_steps = episode_starts.shape
    num_rows = num_lanes * num_steps
    rows = inputs.flatten(0, 1)
    if padding is None:
        padding = rows.new_zeros(1, rows.shape[1])
    rows = torch.cat([rows, padding])
    padding_row = num_rows

    starts_episode = episode_starts.cpu().numpy().ravel()
    starts_lane = np.arange(num_rows) % num_steps == 0
    segment_starts = np.flatnonzero(starts_episode | starts_lane)
    segment_lengths = np.diff(segment_starts, append=num_rows)
    buckets = np.floor(np.log(segment_lengths / num_steps) / np.log(_LENGTH_RATIO) + 1e-9)

    outputs: list[Tensor] = []
    cells: list[Tensor] = []
    # Where each row's output and each lane's last cell will lie, once those lists are joined.
    output_indices = np.empty(num_rows, int)
    cell_indices = np.empty(num_lanes, int)
    num_outputs = 0
    num_cells = 0
    for bucket in np.unique(buckets):
        starts = segment_starts[buckets == bucket]
        lengths = segment_lengths[buckets == bucket]
        lanes = starts // num_steps
        offsets = np.arange(lengths.max())[:, None]
        mask = offsets < lengths  # indexed by [step, segment], as torch's LSTM takes its inputs
        row_indices = starts + offsets

        keeps_memory = torch.as_tensor(~starts_episode[starts, None], device=rows.device)
        hidden, cell = (_select(part, 1, lanes) * keeps_memory for part in state)
        padded = _select(rows, 0, np.where(mask, row_indices, padding_row)).view(*mask.shape, -1)
        output, (_, last_cell) = lstm(padded, (hidden, cell))

        outputs.append(output.flatten(0, 1))
        output_indices[row_indices[mask]] = num_outputs + np.flatnonzero(mask)
        num_outputs += mask.size
        cells.append(last_cell)
        ends_lane = (starts + lengths) % num_steps == 0
        cell_indices[lanes[ends_lane]] = num_cells + np.flatnonzero(ends_lane)
        num_cells += len(starts)

    ordered_outputs = _select(torch.cat(outputs), 0, output_indices).view(num_lanes, num_steps, -1)
    return ordered_outputs, _select(torch.cat(cells, dim=1), 1, cell_indices)


def _select(source: Tensor, dim: int, indices: np.ndarray) -> Tensor:
    return source.index_select(dim, torch.as_tensor(indices.ravel(), device=source.device))


class StatefulLSTM(nn.Module):
    """An LSTM that keeps each lane's memory from one call to the next."""

    memory: Tensor
    """The hidden state and the cell, stacked."""

    padding: Tensor

    def __init__(self, num_inputs: int, num_units: int, num_lanes: int) -> None:
        super().__init__()
        # One more input, which is 1 only in the padding, shuts the input gate and opens the forget
        # gate. So the padding leaves the cell unchanged.
        self.lstm = nn.LSTM(num_inputs + 1, num_units)
        input_weights = self.lstm.get_parameter("weight_ih_l0").detach()
        input_gate, forget_gate, _, _ = input_weights.chunk(4)
        input_gate[:, -1] = -_SATURATING_WEIGHT
        forget_gate[:, -1] = _SATURATING_WEIGHT
        self.register_buffer("padding", torch.eye(num_inputs + 1)[-1:], persistent=False)
        self.register_buffer("memory", torch.zeros(2, 1, num_lanes, num_units))

    def forward(self, inputs: Tensor, episode_starts: Tensor, lanes: slice) -> Tensor:
        """Continue the sequences of `lanes`. All tensors are indexed by [lane, step]."""
        hidden, cell = self.memory[:, :, lanes]
        inputs = nn.functional.pad(inputs, (0, 1))
        outputs, last_cell = run_lstm(
            self.lstm, inputs, episode_starts, (hidden, cell), self.padding
        )
        hidden[0] = outputs[:, -1].detach()
        cell[...] = last_cell.detach()
        return outputs
