"""A model's state as safetensors: loading one runs no code, as a pickle would."""

import json
from typing import Any

import numpy as np
import safetensors.numpy

# Nested dicts and lists of JSON values, numeric arrays and bytes.
State = dict[str, Any]

_TREE = "tree"


def pack(state: State) -> bytes:
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        key = str(len(arrays))
        if isinstance(value, np.ndarray):
            arrays[key] = np.asarray(value, order="C")
            return {"$array": key}
        if isinstance(value, bytes | bytearray):
            arrays[key] = np.frombuffer(value, np.uint8)
            return {"$bytes": key}
        raise TypeError(f"A model's state cannot hold a {type(value).__name__}")

    arrays[_TREE] = np.frombuffer(json.dumps(state, default=set_aside).encode(), np.uint8)
    return safetensors.numpy.save(arrays)


def unpack(packed: bytes) -> State:
    arrays = safetensors.numpy.load(packed)

    def put_back(node: dict[str, Any]) -> object:
        if "$array" in node:
            return arrays[node["$array"]]
        return arrays[node["$bytes"]].tobytes() if "$bytes" in node else node

    state: State = json.loads(arrays[_TREE].tobytes(), object_hook=put_back)
    return state
