"""The LSTM that clears its memory where episodes begin."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy

from evergym.learning.lstm import StatefulLSTM, run_lstm


@given(st.integers(0, 2**32), st.integers(1, 5), st.integers(1, 20), st.floats(0, 1))
def test_the_fused_lstm_equals_sb3s_loop(seed, lanes, steps, share):
    torch.manual_seed(seed)
    lstm, inputs = torch.nn.LSTM(3, 4), torch.randn(lanes, steps, 3, requires_grad=True)
    starts, state = torch.rand(lanes, steps) < share, tuple(torch.randn(2, 1, lanes, 4))
    ours = run_lstm(lstm, inputs, starts, state)[0].flatten(0, 1)
    theirs, _ = RecurrentActorCriticPolicy._process_sequence(inputs, state, starts.float(), lstm)
    gradients = [
        torch.autograd.grad(outputs.sin().sum(), [inputs, *lstm.parameters()])
        for outputs in (ours, theirs)
    ]
    torch.testing.assert_close((ours, gradients[0]), (theirs, gradients[1]), atol=1e-4, rtol=1e-4)


def test_the_stateful_lstm_joins_sequences_into_one():
    torch.manual_seed(0)
    lstm, inputs, starts = StatefulLSTM(3, 4, 9), torch.randn(9, 30, 3), torch.rand(9, 30) < 0.1
    segments = [lstm(inputs[:, t : t + 10], starts[:, t : t + 10], slice(9)) for t in (0, 10, 20)]
    lstm.memory.zero_()
    torch.testing.assert_close(torch.cat(segments, 1), lstm(inputs, starts, slice(9)))
