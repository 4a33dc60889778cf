"""A mypy plugin for where pyarrow's stubs refuse correct code. All else in them is checked."""

from collections.abc import Callable
from typing import Any

from mypy.plugin import Plugin
from mypy.types import AnyType, FunctionLike, Type, TypeOfAny

ANY = AnyType(TypeOfAny.special_form)
# The stubs cannot know a column's type, nor that it has no nulls.
UNKNOWN_RESULT = (
    *("array", "cast", "combine_chunks", "fill_null", "flatten", "value_counts"),
    *("buffers", "to_pylist", "RecordBatch.__getitem__"),
)
# These also take plain Python values, NumPy arrays or mixed types, which the stubs leave out.
ANY_ARGUMENTS = (
    *("array", "chunked_array", "table", "schema", "struct", "py_buffer"),
    *("fill_null", "from_arrays", "from_buffers", "read_csv", "ParquetWriter"),
)


def _is_one_of(fullname: str, names: tuple[str, ...]) -> bool:
    return fullname.startswith("pyarrow.") and fullname.endswith(tuple(f".{n}" for n in names))


def _relaxed(context: Any) -> FunctionLike:
    signature = context.default_signature
    return signature.copy_modified(arg_types=[ANY] * len(signature.arg_types), variables=[])


class ArrowPlugin(Plugin):
    def get_method_hook(self, fullname: str) -> Callable[[Any], Type] | None:
        return (lambda _: ANY) if _is_one_of(fullname, UNKNOWN_RESULT) else None

    def get_function_signature_hook(self, fullname: str) -> Callable[[Any], FunctionLike] | None:
        return _relaxed if _is_one_of(fullname, ANY_ARGUMENTS) else None

    get_function_hook = get_method_hook
    get_method_signature_hook = get_function_signature_hook


def plugin(version: str) -> type[Plugin]:
    return ArrowPlugin
