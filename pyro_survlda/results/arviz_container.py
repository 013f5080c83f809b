"""Arrays of draws as the installed ArviZ's container. It needs no torch."""

from typing import Any

import numpy as np

# By group, then by variable: the names of the dimensions, and the values.
Groups = dict[str, dict[str, tuple[tuple[str, ...], np.ndarray]]]


def to_container(groups: Groups, labels: dict[str, Any], notes: dict[str, Any]) -> Any:
    """An `InferenceData` under ArviZ 0.x, and a `DataTree` under 1.x.

    `labels` are the coordinates by dimension, and the others are numbered. `notes` become the
    `attrs` of the whole and of each group.
    """
    import arviz
    import xarray

    datasets: dict[str, Any] = {}
    for name, variables in groups.items():
        data = xarray.Dataset(variables, attrs=notes)
        coordinates = {
            dim: labels.get(str(dim), np.arange(size)) for dim, size in data.sizes.items()
        }
        datasets[name] = data.assign_coords(coordinates)
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(attrs=notes, **datasets)
    return xarray.DataTree.from_dict({"/": xarray.Dataset(attrs=notes), **datasets})
