"""Lets text in `info` pass through Gymnasium's conversion wrappers, such as `NumpyToTorch`.

They convert each entry with one `functools.singledispatch` function. It has no rule for text, so
it raises on an array of strings, and replaces a lone string with the name of a generator.
"""

import functools
from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled


@functools.cache
def register_text_conversion() -> None:
    """Add the rule that text stays text. Other values convert as before."""
    try:
        from gymnasium.wrappers.array_conversion import array_conversion
    except DependencyNotInstalled:  # the wrappers cannot be used either
        return
    convert_numbers = array_conversion.dispatch(np.ndarray)

    def convert_text(value: str, xp: Any, device: Any = None) -> str:
        return value

    def convert_array(value: np.ndarray, xp: Any, device: Any = None) -> Any:
        if value.dtype != object:
            return convert_numbers(value, xp, device)
        # Entry by entry, since `final_obs` is an array of objects too.
        converted = (array_conversion(entry, xp, device) for entry in value.flat)
        return np.fromiter(converted, object, value.size).reshape(value.shape)

    array_conversion.register(str, convert_text)
    array_conversion.register(np.ndarray, convert_array)
