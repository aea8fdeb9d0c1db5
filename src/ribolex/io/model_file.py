"""Model files: safetensors, with a description in the header. Nothing in them is ever run.

The description holds `format`, ribolex's `version`, the kind of `model`, its number of `members`,
its `alphabet`, how its windows were cut (`window`, `anchor`, `space`), and its `outputs`. Each
output has a `name`, its `control` method, its held-out `auroc` and `aupr`, and `signal`.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ribolex._version import __version__
from ribolex.core.arrays import Array
from ribolex.core.errors import InputError
from ribolex.io.source import PathLike, Source

FORMAT = 3
MAX_MODEL_BYTES = 1 << 30


def format_model(arrays: Mapping[str, Array], description: Mapping[str, Any]) -> bytes:
    packed = {name: np.array(array, order="C") for name, array in arrays.items()}
    header = {"format": FORMAT, "version": __version__, **description}
    # One key, since safetensors writes several in no fixed order.
    return save(packed, {"ribolex": json.dumps({**header, "checksum": _checksum(packed, header)})})


def is_model_file(source: Source) -> bool:
    """Whether the file starts as safetensors does: a header's length, then its JSON."""
    return source.head(16)[4:9] == b"\0\0\0\0{"


def read_model(path: PathLike) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and the description, both as the current format has them."""
    source = Source.of(path)
    if not is_model_file(source):
        raise InputError(f"{source}: this is not a model file. `ribolex train` writes one.")
    with source.open() as stream:
        data = stream.read(MAX_MODEL_BYTES + 1)
    if len(data) > MAX_MODEL_BYTES:
        raise InputError(
            f"{source}: over the limit of {MAX_MODEL_BYTES >> 30} GB for a model file."
        )
    try:
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        if "ribolex" not in header.get("__metadata__", {}):
            raise InputError(f"{source}: this is a safetensors file, but not a ribolex model.")
        description = json.loads(header["__metadata__"]["ribolex"])
        if description["format"] > FORMAT:
            raise InputError(
                f"{source}: the model is in format {description['format']}, newer than the "
                f"format {FORMAT} of ribolex {__version__}. Upgrade ribolex."
            )
        arrays = load(data)
        if description.pop("checksum") != _checksum(arrays, description):
            raise damaged(source)
        if description["format"] == 1:
            description = _from_format_1(description)
    except SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise damaged(source) from None
    return arrays, description


def _from_format_1(description: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 has one output, and records neither the anchor nor how the model did."""
    output = {"name": "", "control": None, "auroc": None, "aupr": None, "signal": None}
    return {**description, "format": FORMAT, "anchor": None, "outputs": [output]}


def damaged(source: object) -> InputError:
    return InputError(f"{source}: the model file is cut off or damaged. Copy or train it again.")


def _checksum(arrays: Mapping[str, Array], description: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
