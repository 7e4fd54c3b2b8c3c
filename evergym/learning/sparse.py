"""A linear layer that skips inputs which are zero. A one-hot map is 95% zeros."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evergym.compiled.jit import kernel
from evergym.compiled.structs import copy, data_pointer, set_bits
from evergym.policies.forward import PADDING, add_multiple, add_sparse_product, nonzero

_MOST_DENSE = 0.15  # above this share of nonzero inputs, a matrix product is quicker


@kernel
def _forward(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, y: np.ndarray) -> None:
    inputs, outputs = weight.shape
    for row in range(len(x)):
        copy(data_pointer(y[row]), data_pointer(bias), outputs)
        add_sparse_product(
            data_pointer(weight), data_pointer(x[row]), inputs, data_pointer(y[row]), outputs
        )


@kernel
def _backward(x: np.ndarray, slopes: np.ndarray, gradient: np.ndarray) -> None:
    inputs, outputs = gradient.shape
    for row in range(len(x)):
        for start in range(0, inputs, PADDING):
            for i in set_bits(nonzero(data_pointer(x[row]), start, inputs)):
                add_multiple(
                    data_pointer(gradient[start + i]),
                    x[row, start + i],
                    data_pointer(slopes[row]),
                    outputs,
                )


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x)
        y = torch.empty(len(x), len(bias))
        _forward(x.numpy(), weight.detach().numpy(), bias.detach().numpy(), y.numpy())
        return y

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[None, Tensor, Tensor]:
        [x], own = context.saved_tensors, slopes[0].contiguous()
        gradient = torch.zeros(x.shape[1], own.shape[1])
        _backward(x.numpy(), own.numpy(), gradient.numpy())
        return None, gradient, own.sum(dim=0)


class InputLayer(nn.Module):
    """As `nn.Linear`, with its weight by [input, output]."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        # Scaled for about 32 active inputs, if there are more.
        self.weight = nn.Parameter(torch.randn(inputs, outputs) / min(inputs, 32) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, scale: Tensor | None = None) -> Tensor:
        """`scale` multiplies each input, and keeps the zeros."""
        rows = x.reshape(-1, x.shape[-1])
        weight = self.weight if scale is None else self.weight * scale[:, None]
        if rows.is_cpu and len(self.bias) % PADDING == 0 and not rows.requires_grad:
            sample = rows[:: len(rows) // 8 + 1].numpy()
            if np.count_nonzero(sample) < _MOST_DENSE * sample.size and rows.dtype == torch.float32:
                y: Tensor = _SparseProduct.apply(rows.contiguous(), weight, self.bias)
                return y.view(*x.shape[:-1], -1)
        return torch.addmm(self.bias, rows, weight).view(*x.shape[:-1], len(self.bias))
