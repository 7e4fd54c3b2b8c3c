"""A linear layer that skips the inputs that are zero. A one-hot map is 95% zeros."""

from typing import Any, override

import numpy as np
import torch
from torch import Tensor, nn

from evergym.compiled.jit import kernel
from evergym.compiled.structs import copy, data_pointer, set_bits
from evergym.policies.forward import PADDING, add_multiple, add_sparse_product, nonzero_mask

_MAX_DENSITY = 0.15  # above this share of nonzero inputs, a dense matrix product is quicker
_SAMPLED_ROWS = 8  # the density of a batch is estimated from at most this many rows
_ACTIVE_INPUTS = 32  # the first weights are scaled for at most this many nonzero inputs


@kernel
def _forward(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, y: np.ndarray) -> None:
    """Write `x @ weight + bias` into `y`."""
    num_inputs, num_outputs = weight.shape
    for row in range(len(x)):
        output = data_pointer(y[row])
        copy(output, data_pointer(bias), num_outputs)
        add_sparse_product(
            data_pointer(weight), data_pointer(x[row]), num_inputs, output, num_outputs
        )


@kernel
def _backward(x: np.ndarray, grad_output: np.ndarray, grad_weight: np.ndarray) -> None:
    """Add `x.T @ grad_output` to `grad_weight`."""
    num_inputs, num_outputs = grad_weight.shape
    for row in range(len(x)):
        for start in range(0, num_inputs, PADDING):
            for offset in set_bits(nonzero_mask(data_pointer(x[row]), start, num_inputs)):
                add_multiple(
                    data_pointer(grad_weight[start + offset]),
                    x[row, start + offset],
                    data_pointer(grad_output[row]),
                    num_outputs,
                )


class _SparseLinearFunction(torch.autograd.Function):
    """Computes `x @ weight + bias`, with gradients for the weight and the bias but not for `x`."""

    @staticmethod
    @override
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x)
        y = torch.empty(len(x), len(bias))
        _forward(x.numpy(), weight.detach().numpy(), bias.detach().numpy(), y.numpy())
        return y

    @staticmethod
    @override
    def backward(context: Any, *grad_outputs: Tensor) -> tuple[None, Tensor, Tensor]:
        [x] = context.saved_tensors
        grad_output = grad_outputs[0].contiguous()
        grad_weight = torch.zeros(x.shape[1], grad_output.shape[1])
        _backward(x.numpy(), grad_output.numpy(), grad_weight.numpy())
        return None, grad_weight, grad_output.sum(dim=0)


class SparseInputLinear(nn.Module):
    """A linear layer that is quicker than `nn.Linear` when most of its inputs are zero.

    Its weight is indexed by [input, output], the transpose of `nn.Linear`'s.
    """

    def __init__(self, num_inputs: int, num_outputs: int) -> None:
        super().__init__()
        fan_in = min(num_inputs, _ACTIVE_INPUTS)
        self.weight = nn.Parameter(torch.randn(num_inputs, num_outputs) / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(num_outputs))

    def forward(self, x: Tensor, scale: Tensor | None = None) -> Tensor:
        """Apply the layer to `x * scale`.

        Args:
            x: The inputs, indexed by [..., input].
            scale: A factor for each input. Unlike a shift, it keeps the zeros.
        """
        rows = x.reshape(-1, x.shape[-1])
        weight = self.weight if scale is None else self.weight * scale[:, None]
        y: Tensor
        if self._can_skip_zeros(rows):
            y = _SparseLinearFunction.apply(rows.contiguous(), weight, self.bias)
        else:
            y = torch.addmm(self.bias, rows, weight)
        return y.view(*x.shape[:-1], len(self.bias))

    def _can_skip_zeros(self, rows: Tensor) -> bool:
        """Return whether the compiled kernels can take these rows, and would be quicker."""
        if not rows.is_cpu or rows.requires_grad or rows.dtype != torch.float32:
            return False
        if len(self.bias) % PADDING:
            return False
        sample = rows[:: len(rows) // _SAMPLED_ROWS + 1].numpy()
        return bool(np.count_nonzero(sample) < _MAX_DENSITY * sample.size)
