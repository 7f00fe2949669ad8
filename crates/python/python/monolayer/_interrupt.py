"""Long native calls that Ctrl-C can leave at once."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import TypeVar

T = TypeVar("T")


def run_interruptibly(work: Callable[[Callable[[], None]], T]) -> T:
    """The result of ``work(poll)``, where ``poll`` raises once nobody waits for that result.

    Python handles signals only on its main thread, and only between native calls. So the work gets
    a thread of its own: a daemon, because the interpreter would wait for any other before it exits.
    """
    outcome: Future[T] = Future()
    abandoned = threading.Event()

    def poll() -> None:
        if abandoned.is_set():
            raise CancelledError

    def run() -> None:
        try:
            outcome.set_result(work(poll))
        except BaseException as error:
            outcome.set_exception(error)

    if threading.current_thread() is not threading.main_thread():
        return work(poll)
    try:
        try:
            threading.Thread(target=run, name="monolayer-fit", daemon=True).start()
        except RuntimeError:
            # A limit on threads or memory leaves no room for one.
            return work(poll)
        return outcome.result()
    finally:
        abandoned.set()
