"""The container of a model file: nested plain values and arrays, in safetensors."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from pyro_survlda.atomic import atomic_path
from pyro_survlda.errors import InputError
from pyro_survlda.results.file.migrations import VERSION, migrated

FORMAT = "pyro-survlda"


def write(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}
    text = json.dumps(_pack(state, arrays))
    metadata = {"format": FORMAT, "version": str(VERSION), "state": text}
    content = bytearray(serialise(arrays, metadata | {"sha256": _digest(text, arrays, VERSION)}))
    # safetensors writes the metadata in random order, and the same fit should give the same bytes.
    size = int.from_bytes(content[:8], "little")
    header = json.dumps(json.loads(content[8 : 8 + size]), sort_keys=True, separators=(",", ":"))
    content[8 : 8 + size] = header.encode().ljust(size)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    try:
        with safe_open(os.fspath(path), framework="numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            _require_known_format(metadata, path)
            arrays = {name: file.get_tensor(name) for name in names}
    except SafetensorError as error:
        cause = "truncated or damaged" if is_safetensors else "not a model file, or is truncated"
        raise InputError(f"{path} is {cause} ({error}). Copy it again, or refit.") from None
    version = int(metadata["version"])
    if metadata.get("sha256") != _digest(metadata.get("state", ""), arrays, version):
        raise InputError(f"{path} is damaged: its checksum is wrong. Copy it again, or refit.")
    content = json.loads(metadata["state"], object_hook=lambda node: _unpack(node, arrays))
    return migrated(content, version)


def holds(value: Any) -> bool:
    """Whether a value is plain enough to be saved."""
    try:
        _pack(value, {})
    except TypeError:
        return False
    return True


def _require_known_format(metadata: dict[str, str], path: str | os.PathLike[str]) -> None:
    if metadata.get("format") != FORMAT or not metadata.get("version", "").isdecimal():
        raise InputError(f"{path} is not a pyro-survlda model file.")
    if int(metadata["version"]) > VERSION:
        raise InputError(
            f"{path} is in a newer format (version {metadata['version']}) than this pyro-survlda "
            f"reads (version {VERSION}). Upgrade pyro-survlda to open it."
        )


def _digest(text: str, arrays: dict[str, np.ndarray], version: int) -> str:
    # From version 2 it covers the version, which decides how the rest is read.
    digest = hashlib.sha256((text if version == 1 else f"{version} {text}").encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for `value`, with its arrays moved to `arrays`. Each JSON object is one tagged value."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, torch.Tensor):
        return {"tensor": _pack(value.detach().cpu().numpy(), arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[name := str(len(arrays))] = value.astype(value.dtype.newbyteorder("="), order="C")
        return {"array": name}
    if isinstance(value, pd.DataFrame):
        return {"frame": _pack({name: value[name].to_numpy() for name in value}, arrays)}
    if isinstance(value, Mapping):
        return {"dict": [[_pack(key, arrays), _pack(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple | set | range | np.ndarray | pd.Index | pd.Series):
        items = [_pack(item, arrays) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def _unpack(node: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    [(tag, content)] = node.items()
    builders: dict[str, Any] = {
        "array": arrays.__getitem__,
        "tensor": torch.tensor,
        "frame": pd.DataFrame,
        "dict": dict,
        "tuple": tuple,
    }
    return builders[tag](content)
