"""What a training takes over from the model that it starts from."""

from collections.abc import Collection, Mapping

import torch

from fullpoint.compatibility import MOST_SPARSER
from fullpoint.model_folder import ModelCard
from fullpoint_datasets.inputs import Inputs

_PREFIX_OF_LAYER = {"first": "stem.", "last": "head.1."}


def has_same_classes(
    base: ModelCard, present: Collection[int], ignored: Collection[int], names: Mapping[int, str]
) -> bool:
    """Whether the scans have the model's codes, and none that the model has named goes by another name."""
    learned = set(base.labelling.codes)
    renamed = any(name not in (str(code), names.get(code, name)) for code, name in base.names_by_code.items())
    return not renamed and learned <= set(present) <= {*learned, *base.labelling.ignored, *ignored}


def inherited_voxel_size(base: ModelCard, spacing: float) -> float | None:
    """None for scans so much denser or sparser that they need their own."""
    trained = base.preprocessing.spacing or spacing
    return base.preprocessing.voxel_size if 1 / MOST_SPARSER <= spacing / trained <= MOST_SPARSER else None


def layers_to_renew(base: ModelCard, inputs: Inputs, same_outputs: bool) -> tuple[str, ...]:
    """The first and the last, if they now mean something else."""
    kept = {"first": base.preprocessing.inputs.names == inputs.names, "last": same_outputs}
    return tuple(layer for layer in kept if not kept[layer])


def weights_without(network: torch.nn.Module, layers: Collection[str]) -> dict[str, torch.Tensor]:
    prefixes = tuple(_PREFIX_OF_LAYER[layer] for layer in layers)
    return {name: weight for name, weight in network.state_dict().items() if not name.startswith(prefixes)}
