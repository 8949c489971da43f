"""Writes one device's part of a sharded call, as StableHLO."""

from collections.abc import Sequence
from typing import NamedTuple

from opsmith._jax import RAISE_TARGET, TARGET

_ELEMENTS = {
    "bool": "i1",
    "int8": "i8",
    "uint8": "ui8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e5m2": "f8E5M2",
}
_SUMMED_AS = {"float16": "float32", "bfloat16": "float32", "int32": "int64"}

Groups = list[list[int]]


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: str

    def __str__(self) -> str:
        return f"tensor<{'x'.join([*map(str, self.shape), _ELEMENTS[self.dtype]])}>"


class Value(NamedTuple):
    name: str
    type: Tensor


class Shard:
    """`config` is the text of the whole call's attributes."""

    def __init__(self, config: str, operands: Sequence[Tensor]) -> None:
        self._config = config
        self._parameters = [Value(f"%operand{at}", it) for at, it in enumerate(operands)]
        self._operands = self._parameters
        self._lines: list[str] = []

    def number(self, steps: list[int], axes: list[int]) -> None:
        """Replaces the last operands, which count along `axes`, with the first `batch_index`."""
        own, first = self._parameters[: -len(axes)], self._int64(0)
        one = "array<i64: 1>"
        bounds = f"{{start_indices = array<i64: 0>, limit_indices = {one}, strides = {one}}}"
        for axis, places in zip(axes, self._parameters[len(own) :], strict=True):
            start = self._add("slice", [places], [Tensor((1,), "int64")], bounds)
            start = self._add("reshape", start, [first.type])
            offset = self._add("multiply", [*start, self._int64(steps[axis])], [first.type])
            [first] = self._add("add", [first, *offset], [first.type])
        self._operands = [*own, first]
        self._config = self._config.replace("{", f'{{steps = "{" ".join(map(str, steps))}", ', 1)

    def run(self, results: list[Tensor], agreeing: Groups | None) -> list[Value]:
        """If one of the devices `agreeing` fails, all do: see `src/adapters/jax/tickets.rs`."""
        if agreeing is None:
            return self._custom_call(TARGET, self._config, self._operands, results)
        config = self._config.replace("{", '{ticket = "1", ', 1)
        ticket_type = Tensor((), "int64")
        *values, ticket = self._custom_call(TARGET, config, self._operands, [*results, ticket_type])
        ticket = self._all_reduce(ticket, "maximum", agreeing)
        # The results pass through, so that nothing reads them before the check.
        aliases = ", ".join(
            f"#stablehlo.output_operand_alias<output_tuple_indices = "
            f"{[at] if len(values) > 1 else []}, operand_index = {at + 1}, "
            "operand_tuple_indices = []>"
            for at in range(len(values))
        )
        more = f", output_operand_aliases = [{aliases}]"
        return self._custom_call(RAISE_TARGET, "{}", [ticket, *values], results, more)

    def sum(self, value: Value, groups: Groups) -> Value:
        if len(groups[0]) == 1:
            return value
        dtype = value.type.dtype
        total = self._all_reduce(self._convert(value, _SUMMED_AS.get(dtype, dtype)), "add", groups)
        if dtype == "int32":
            low, high = self._int64(-(2**31)), self._int64(2**31 - 1)
            [total] = self._add("clamp", [low, total, high], [total.type])
        return self._convert(total, dtype)

    def finish(self, results: Sequence[Value]) -> str:
        parameters = ", ".join(f"{name}: {type}" for name, type in self._parameters)
        types = _types([it.type for it in results])
        head = f"module @shard {{ func.func public @main({parameters}) -> ({types}) {{"
        return "\n".join([head, *self._lines, f"return {_names(results)} : {types} }} }}"])

    def _custom_call(
        self, target: str, config: str, operands: list[Value], results: list[Tensor], more: str = ""
    ) -> list[Value]:
        attributes = (
            f'{{call_target_name = "{target}", api_version = 4 : i32, backend_config = {config}, '
            f"operand_layouts = {_row_major([it.type for it in operands])}, "
            f"result_layouts = {_row_major(results)}{more}}}"
        )
        return self._add("custom_call", operands, results, attributes)

    def _all_reduce(self, value: Value, operation: str, groups: Groups) -> Value:
        scalar = Tensor((), value.type.dtype)
        details = (
            f"({{ ^body(%a: {scalar}, %b: {scalar}): %c = stablehlo.{operation} %a, %b : {scalar}\n"
            f"stablehlo.return %c : {scalar} }}) "
            f"{{channel_handle = #stablehlo.channel_handle<handle = {len(self._lines)}, type = 1>, "
            f"replica_groups = dense<{groups}> : tensor<{len(groups)}x{len(groups[0])}xi64>, "
            "use_global_device_ids}"
        )
        return self._add("all_reduce", [value], [value.type], details)[0]

    def _convert(self, value: Value, dtype: str) -> Value:
        if value.type.dtype == dtype:
            return value
        return self._add("convert", [value], [value.type._replace(dtype=dtype)])[0]

    def _int64(self, number: int) -> Value:
        scalar = Tensor((), "int64")
        return self._add("constant", [], [scalar], f"{{value = dense<{number}> : {scalar}}}")[0]

    def _add(
        self, operation: str, operands: list[Value], types: list[Tensor], details: str = ""
    ) -> list[Value]:
        results = [Value(f"%v{len(self._lines)}_{at}", it) for at, it in enumerate(types)]
        self._lines.append(
            f'{_names(results)} = "stablehlo.{operation}"({_names(operands)}) {details} '
            f": ({_types([it.type for it in operands])}) -> ({_types(types)})"
        )
        return results


def _names(values: Sequence[Value]) -> str:
    return ", ".join(value.name for value in values)


def _types(tensors: Sequence[Tensor]) -> str:
    return ", ".join(map(str, tensors))


def _row_major(tensors: Sequence[Tensor]) -> str:
    orders = (list(reversed(range(len(tensor.shape)))) for tensor in tensors)
    layouts = (f"dense<{order or ''}> : tensor<{len(order)}xindex>" for order in orders)
    return f"[{', '.join(layouts)}]"
