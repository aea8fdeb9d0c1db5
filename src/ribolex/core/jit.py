"""The one way that inner loops are compiled.

Kernels release the GIL, and `threads.thread_map` spreads them over cores. That compiles several
times faster than Numba's own parallel loops, and is safe beside PyTorch and in forked workers.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial, update_wrapper
from typing import Any, cast

lazy from numba import njit
lazy from numba.core.runtime import rtsys


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, and keep the machine code for later runs."""
    return cast(Function, _Kernel(function, fastmath=False))


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` whose sums may be reordered and fused, so that they vectorise."""
    return cast(Function, _Kernel(function, fastmath={"reassoc", "contract", "arcp", "nsz"}))


class _Kernel:
    """Stands in until it is called, since loading Numba is a third of a short command's time."""

    def __init__(self, function: Callable[..., Any], *, fastmath: bool | set[str]) -> None:
        update_wrapper(self, function)
        self._function, self._fastmath = function, fastmath

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self._compiled(*arguments, **keywords)

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when it compiles another kernel that calls this one."""
        return self._compiled._numba_type_

    @cached_property
    def _compiled(self) -> Any:
        flags = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        try:
            compiled = njit(cache=True, fastmath=self._fastmath, **flags)(self._function)
        except RuntimeError:  # Neither the install folder nor the home folder can hold a cache.
            return njit(fastmath=self._fastmath, **flags)(self._function)
        cache: Any = getattr(compiled, "_cache", None)
        if hasattr(cache, "_load_overload"):
            cache.load_overload = partial(_load, cache)
            # Numba's own guard is only for Windows.
            cache._guard_against_spurious_io_errors = partial(_forgiving, cache)
        return compiled


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """As Numba does, but without first setting up the compiler, which takes a quarter of a second.

    So a kernel must not hash text, since only that setup provides the symbols for it.
    """
    rtsys.initialize(context)
    with _forgiving(cache):
        return cache._load_overload(signature, context)


@contextmanager
def _forgiving(cache: Any) -> Iterator[None]:
    """A full or damaged cache is emptied, and costs only time."""
    try:
        yield
    except Exception:
        with suppress(OSError):
            cache.flush()
