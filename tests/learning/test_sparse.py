"""The linear layer that skips zeros."""

import pytest
import torch

from evergym.learning.sparse import SparseInputLinear


@pytest.mark.parametrize(("density", "num_outputs"), [(0.05, 32), (0.05, 20), (0.9, 32)])
def test_the_sparse_layer_is_linear(density, num_outputs):
    torch.manual_seed(0)
    layer = SparseInputLinear(203, num_outputs)
    torch.nn.init.normal_(layer.bias)
    x = torch.randn(7, 5, 203) * (torch.rand(7, 5, 203) < density)

    def with_gradients(outputs):
        return outputs, torch.autograd.grad(outputs.sin().sum(), list(layer.parameters()))

    expected = with_gradients(x @ layer.weight + layer.bias)
    torch.testing.assert_close(with_gradients(layer(x)), expected, atol=1e-4, rtol=1e-4)
