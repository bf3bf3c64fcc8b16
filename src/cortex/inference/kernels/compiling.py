"""How kernels are compiled, and kept on disk between runs."""

import hashlib
import inspect
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core.caching import FunctionCache, IndexDataCacheFile

from cortex import progress

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime, kernels cannot allocate, and pay nothing for counting references to arrays.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_UntypedCache: Any = FunctionCache


def source_digest(function: Callable[..., Any]) -> str:
    """Changes whenever any kernel does, or the module that defines `function`."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(inspect.getfile(function))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    dispatcher: Any = njit(**options)(function)
    # numba would compile the function again for each constant that it is called with.
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template_for(tuple(map(types.unliteral, kinds)), named)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Copy a function into each kernel that calls it. Only such a one can give back a view of an array."""
    return cast(Function, njit(inline="always", **_OPTIONS)(function))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk with all that it calls."""
    dispatcher: Any = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # with no folder to write to, compile in every process
        dispatcher._cache = _Cache(function)
    compile_afresh = dispatcher._compiler.compile

    def compile_visibly(*signature: Any) -> Any:
        with progress.task("Compiling for this processor (first run only)"):
            return compile_afresh(*signature)

    dispatcher._compiler.compile = compile_visibly
    return cast(Function, dispatcher)


class _Cache(_UntypedCache):  # type: ignore[misc]
    """numba's own cache, in its usual folders, made safe for kernels that span files, and quicker to load."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba watches only the function's own file, and would miss a change in a kernel that it calls.
        digest = source_digest(function)
        self._cache_file = IndexDataCacheFile(self.cache_path, f"{self._impl.filename_base}.{digest}", digest)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import its whole compiler, and scipy. Code that needs no runtime loads without them.
        try:
            return self._load_overload(sig, target_context)
        except (EOFError, pickle.UnpicklingError):  # cut short, as by a power cut
            self.flush()
            return None
