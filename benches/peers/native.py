"""Monolayer and the ceilings, through the library that bridge/ builds."""

import ctypes
import json
import math
import os
import weakref
from functools import cache
from typing import Any

import numpy as np

from machine import Run
from problems import Problem
from timing import Timer


@cache
def library() -> ctypes.CDLL:
    bridge = ctypes.CDLL(os.environ["MONOLAYER_BRIDGE"])
    bridge.prepare.restype, bridge.prepare.argtypes = ctypes.c_void_p, [ctypes.c_char_p]
    bridge.measure.restype, bridge.measure.argtypes = ctypes.c_double, [ctypes.c_void_p, ctypes.c_size_t]
    bridge.release.restype, bridge.release.argtypes = None, [ctypes.c_void_p]
    return bridge


def job(run: Run, dtype: str, work: str, **fields: Any) -> Timer:
    """A timer for one `Work` of bridge/jobs.rs. It keeps the arrays among `fields` alive."""

    def describe(array: np.ndarray) -> dict[str, int]:
        assert array.flags.c_contiguous
        return {"address": array.ctypes.data, "bytes": array.nbytes}

    request = {"dtype": dtype, "isa": run.isa, "threads": run.threads, "work": work, **fields}
    handle = library().prepare(json.dumps(request, default=describe).encode())
    if not handle:
        raise RuntimeError(f"Monolayer could not set up the {work}")

    def timer(repeats: int) -> float:
        seconds: float = library().measure(handle, repeats)
        if math.isnan(seconds):
            raise RuntimeError(f"Monolayer's {request['work']} failed")
        return seconds

    weakref.finalize(timer, library().release, handle)
    return timer


def fit(run: Run, problem: Problem, penalties: list[float], **settings: Any) -> tuple[Timer, np.ndarray]:
    """A timer, and its answer: for each penalty the parameters, the passes so far, and 1 if it converged."""
    out = np.empty((len(penalties), problem.outputs * (problem.x.shape[1] + 1) + 2))
    fields = {"problem": problem.for_bridge(), "penalties": penalties, "out": out, **settings}
    return job(run, problem.dtype, "fit", **fields), out
