"""Compiling the geometry's loops with Numba. In numpy, thousands of small calls a frame would set the frame rate.

A kernel is compiled once, for the types of its annotations, so no input can stall a running node with another
compilation. Indices are checked. Numba is imported when the first kernel is needed, and masks never need one.
"""

import hashlib
import logging
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numpy as np

from zb_perception.targets import thresholds

Vector = Annotated[np.ndarray, "float64", 1]
Table = Annotated[np.ndarray, "float64", 2]
Table32 = Annotated[np.ndarray, "float32", 2]
Indices = Annotated[np.ndarray, "int64", 1]
IndexTable = Annotated[np.ndarray, "int64", 2]
Pixels = Annotated[np.ndarray, "int32", 2]
Flags = Annotated[np.ndarray, "bool", 1]
Bytes = Annotated[np.ndarray, "uint8", 2]
Rays = Annotated[np.ndarray, "float32", 3]
Image = Annotated[np.ndarray, "uint8", 3]
# These are contiguous, so that loops along their rows are vectorised. Their kernels let go of the GIL.
Grid = Annotated[np.ndarray, "uint8", 2, "contiguous"]
Grid32 = Annotated[np.ndarray, "float32", 2, "contiguous"]
Labels = Annotated[np.ndarray, "int32", 2, "contiguous"]
Colours = Annotated[np.ndarray, "uint8", 3, "contiguous"]
Canvas = Annotated[np.ndarray, "uint8", 2, "contiguous", "writable"]

_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "boundscheck": True}
_HEAD_START_SECONDS = 0.4
_unregistered: list[tuple[Callable[..., Any], dict[str, Any]]] = []
_kernels: list[Callable[[], Any]] = []
_log = logging.getLogger(__name__)


def inner(function: _F) -> _F:
    """Mark a function that kernels may call. Called from Python, it stays Python."""
    _unregistered.append((function, _OPTIONS))
    return function


def row_loop(function: _F) -> _F:
    """Mark an `inner` function whose one loop ends with its shortest row.

    So its indices need no check, which would keep part of the loop from being vectorised.
    """
    _unregistered.append((function, _OPTIONS | {"boundscheck": False}))
    return function


def _type(annotation: Any, *, exact: bool = False) -> Any:
    """Numba's type. An array in a tuple must be contiguous and writable."""
    import numba

    if get_origin(annotation) is Annotated:
        dtype, dimensions, *needs = annotation.__metadata__
        layout, writable = "AC"[exact or "contiguous" in needs], exact or "writable" in needs
        return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, layout, readonly=not writable)
    if get_origin(annotation) is tuple:
        return numba.types.BaseTuple.from_types([_type(part, exact=True) for part in get_args(annotation)])
    if issubclass(annotation, tuple):
        parts = [_type(part, exact=True) for part in annotation.__annotations__.values()]
        return numba.types.BaseTuple.from_types(parts, annotation)
    return numba.typeof(annotation())


@cache
def _version() -> str:
    """Hash all kernels and the thresholds that they name. Numba's cache looks at a kernel's own file alone."""
    source = "".join(path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.py")))
    values = [value for name, value in vars(thresholds).items() if name.isupper() and name in source]
    return hashlib.sha256(f"{source}{values}".encode()).hexdigest()[:12]


@cache
def _announce() -> None:
    _log.warning("compiling the geometry, which takes a while, once for each installation")


def _compile(function: Callable[..., Any]) -> Any:
    import numba.extending

    while _unregistered:
        callee, options = _unregistered.pop()
        # Counting references to its arrays would take longer than a look-up does. Only what makes arrays needs it.
        allocates = bool({"empty", "zeros"} & set(callee.__code__.co_names))
        numba.extending.register_jitable(**options, _nrt=allocates)(callee)
    types = tuple(_type(annotation) for name, annotation in function.__annotations__.items() if name != "return")
    function.__qualname__ = f"{function.__name__}_{_version()}"
    # Loops over whole grids let other threads run. For a short look-up, taking the GIL back would cost more.
    compiled = numba.njit(**_OPTIONS, nogil=any(getattr(kind, "layout", "") == "C" for kind in types))(function)
    with suppress(RuntimeError):  # With nowhere to write, it is compiled at every start.
        compiled.enable_caching()
    try:
        compiled.compile(types)
    except (EOFError, pickle.UnpicklingError):  # Power was lost while the cache was written.
        compiled.recompile()
        compiled.compile(types)
    except OSError:
        if not compiled.signatures:  # Or else only the saving failed.
            raise
    if compiled.stats.cache_misses:
        _announce()
    compiled.disable_compile()
    return compiled


def kernel(function: _F) -> _F:
    """Mark a function that Python calls as machine code."""
    compiled = cache(lambda: _compile(function))
    _kernels.append(compiled)
    return cast(_F, wraps(function)(lambda *arguments: compiled()(*arguments)))


def compile_kernels() -> None:
    """Compile every kernel that is not in Numba's cache."""
    for compiled in _kernels:
        compiled()


@contextmanager
def preparing(*, kernels: bool = True) -> Iterator[None]:
    """While a model is opened in the block, load Numba and every kernel, or with `kernels` false just one.

    Opening starts with Python's own work, which a second thread would only slow, and goes on in a library.
    """
    ended, failed = threading.Event(), False

    def prepare() -> None:
        ended.wait(_HEAD_START_SECONDS)
        for compiled in _kernels if kernels else _kernels[:1]:
            if not failed:
                compiled()

    with ThreadPoolExecutor(1) as pool:
        prepared = pool.submit(prepare)
        try:
            yield
        except BaseException:
            failed = True
            raise
        finally:
            ended.set()
        prepared.result()
