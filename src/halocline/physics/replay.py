"""Calls a compiled function's C++ kernels directly, on temporary arrays that are laid out once.

Around its kernels, the compiler writes Python that makes a few hundred arrays and views on every
call. That takes a third of a step, and most of one in a small ocean. The Python has no branches,
so one call shows what every call will do, as with a CUDA graph.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate, starmap
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch import Tensor
from torch._C._dynamo.guards import _empty_strided_cpu, _reinterpret_tensor  # type: ignore[attr-defined]
from torch._inductor.codecache import PyCodeCache
from torch.utils._python_dispatch import TorchDispatchMode

Function = Callable[[Sequence[Tensor]], list[Tensor]]

_CACHE_LINE = 64
_SCRATCH = torch.UntypedStorage(0)
"""All functions take turns in the same memory, which therefore stays in the cache."""
_SCRATCH_IN_USE = threading.Lock()


def replayed(function: Function, examples: Sequence[Tensor]) -> Function:
    """The same function, for contiguous inputs like the `examples`. Its results are new arrays.

    One that does anything besides calling such kernels, as on a GPU, is left as it is.
    """
    if examples[0].device.type != "cpu":
        return function
    inputs = [torch.zeros(a.shape, dtype=a.dtype) for a in examples]
    with _SCRATCH_IN_USE:
        with _Recording() as recording, recording.of_compiled_code():
            results = function(inputs)
        return _Replay(recording, inputs, results) if recording.is_complete else function


class _Recording(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Callable[..., None], tuple[Tensor, ...]]] = []
        self.made: list[Tensor] = []
        self._other_work, self._thread = False, threading.current_thread()

    @property
    def is_complete(self) -> bool:
        return bool(self.calls) and not self._other_work

    @contextmanager
    def of_compiled_code(self) -> Iterator[None]:
        with ExitStack() as stack:
            for names in map(vars, PyCodeCache.modules):
                noting = {n: self._noting(k) for n, k in names.items() if n.startswith("cpp_fused")}
                stack.enter_context(patch.dict(names, noting, empty_strided_cpu=self._make))
            yield

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._other_work |= not func.is_view
        return func(*args, **kwargs or {})

    def _noting(self, kernel: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Tensor) -> None:
            if threading.current_thread() is self._thread:
                self.calls.append((kernel, arguments))
            kernel(*arguments)

        return call

    def _make(self, *layout: Any) -> Tensor:
        self.made.append(array := _empty_strided_cpu(*layout))
        return array


class _Place(NamedTuple):
    """Where an array lies in an input or a result, whose memory is another on every call."""

    whole: int
    layout: tuple[tuple[int, ...], tuple[int, ...], int] | None
    """Its shape, strides and offset, unless the whole can stand for it."""

    def within(self, wholes: Sequence[Tensor]) -> Tensor:
        whole = wholes[self.whole]
        return whole if self.layout is None else _reinterpret_tensor(whole, *self.layout)


class _Replay:
    """A kernel takes nothing but the address of each array."""

    def __init__(self, recording: _Recording, inputs: list[Tensor], results: list[Tensor]) -> None:
        given = {_memory(a) for a in results if a is not None}
        blanks = [a for a in recording.made if _memory(a) in given]
        wholes = inputs + blanks
        numbers = {_memory(a): number for number, a in enumerate(wholes)}
        starts = _lay_out([a for a in recording.made if _memory(a) not in given])

        def place(a: Tensor, is_whole: bool) -> _Place:
            layout = tuple(a.shape), a.stride(), int(a.storage_offset())
            return _Place(numbers[_memory(a)], None if is_whole else layout)

        def lasting(a: Tensor) -> Tensor | None:
            if (memory := _memory(a)) in starts:
                start = starts[memory] + a.data_ptr() - memory
                return torch.empty(0, dtype=torch.uint8).set_(_SCRATCH, start, (1,), (1,))
            return None if memory in numbers else a

        self.blanks = [(tuple(a.shape), a.stride(), a.dtype) for a in blanks]
        self.results = [
            None if a is None else place(a, a.is_set_to(wholes[numbers[_memory(a)]]))
            for a in results
        ]
        self.calls = []
        for kernel, arguments in recording.calls:
            changing = [(n, a) for n, a in enumerate(arguments) if _memory(a) in numbers]
            places = [(n, place(a, not a.storage_offset())) for n, a in changing]
            self.calls.append((kernel, list(map(lasting, arguments)), places))

    def __call__(self, inputs: Sequence[Tensor]) -> list[Any]:
        wholes = [*inputs, *starmap(_empty_strided_cpu, self.blanks)]
        with _SCRATCH_IN_USE:
            for kernel, lasting, places in self.calls:
                arguments = lasting.copy()
                for number, place in places:
                    arguments[number] = place.within(wholes)
                kernel(*arguments)
        return [place and place.within(wholes) for place in self.results]


def _lay_out(temporaries: Sequence[Tensor]) -> dict[int, int]:
    """Where each array's memory is to begin in the scratch, which grows to hold them."""
    sizes = (a.untyped_storage().nbytes() for a in temporaries)
    *starts, end = accumulate((size + -size % _CACHE_LINE for size in sizes), initial=0)
    if end > _SCRATCH.nbytes():
        _SCRATCH.resize_(end)
    return dict(zip(map(_memory, temporaries), starts, strict=True))


def _memory(a: Tensor) -> int:
    return a.untyped_storage().data_ptr()
