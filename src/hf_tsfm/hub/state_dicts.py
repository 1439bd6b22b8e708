"""Reads the state dicts that authors' code saves, and moves their tensors into our models."""

import pickle
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor


class StateDict:
    """The tensors of a PyTorch file, without those whose names match `unused`."""

    def __init__(self, source: str | Path, unused: str) -> None:
        if not Path(source).is_file():
            raise ValueError(f"There is no file {source}.")
        try:
            weights = torch.load(source, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError) as error:
            raise ValueError(f"{source} is not a PyTorch file of plain tensors.") from error
        if not isinstance(weights, dict) or not all(isinstance(tensor, Tensor) for tensor in weights.values()):
            raise ValueError(f"{source} is not a state dict.")
        self.tensors = {name: tensor for name, tensor in weights.items() if not re.fullmatch(unused, name)}

    def shape(self, name: str) -> torch.Size:
        if name not in self.tensors:
            raise ValueError(f"The checkpoint lacks the tensor {name}.")
        return self.tensors[name].shape

    def count(self, prefix: str) -> int:
        """The length of the list of layers with this name."""
        found = (re.match(re.escape(prefix) + r"\.(\d+)\.", name) for name in self.tensors)
        return 1 + max((int(each[1]) for each in found if each), default=0)

    def take(self, name: str) -> Tensor:
        self.shape(name)
        return self.tensors.pop(name)

    def move_into(self, model: Any, their_names: Mapping[str, str], read: Callable[[str], Tensor]) -> None:
        """Fill every tensor of `model`, and refuse any that is left over.

        Args:
            their_names: Substitutions that turn our names into theirs.
            read: Takes the tensor with their name, in our layout.
        """
        state = {}
        for name, tensor in model.state_dict().items():
            theirs = name
            for pattern, replacement in their_names.items():
                theirs = re.sub(pattern, replacement, theirs)
            state[name] = read(theirs)
            if state[name].shape != tensor.shape:
                raise ValueError(
                    f"The tensor {theirs} has shape {tuple(state[name].shape)}; expected {tuple(tensor.shape)}."
                )
        if self.tensors:
            raise ValueError(f"The checkpoint has the unknown tensor {min(self.tensors)}.")
        model.load_state_dict(state)
