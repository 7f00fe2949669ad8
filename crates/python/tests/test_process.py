"""Threads, signals and forks."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

import monolayer as ml

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or /proc")

PRELUDE = """
import os, signal, threading, time
import numpy as np
import monolayer as ml

# A shell starts background jobs with this signal ignored, and children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

def data(rows, features):
    X = np.random.default_rng(0).random((rows, features))
    return X, X[:, 0] + X[:, 1] ** 2 > np.random.default_rng(1).random(rows) * 2
"""


def in_new_process(script, **environment):
    """What the script prints. A hang is a failure."""
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(
        command, env=inherited | environment, stdout=subprocess.PIPE, text=True, timeout=120, check=True
    )
    return done.stdout.split()


def test_back_ends_and_thread_counts_give_one_digest(synthetic):
    X, y = synthetic(20_000, 20, 3)
    choices = [("per-sample", None), ("simd", None), ("parallel", 1), ("parallel", 3), ("auto", -1)]
    fits = [ml.LogisticRegression(backend=name, n_threads=count).fit(X, y) for name, count in choices]
    assert len({fit.digest_ for fit in fits}) == 1
    assert [fit.backend_ for fit in fits[:4]] == [name for name, _ in choices[:4]]


def test_fits_may_share_an_array_between_threads(synthetic):
    X, y = synthetic(20_000, 20, 3)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: ml.LogisticRegression().fit(X, y).digest_, range(8)))) == 1


@linux_only
@pytest.mark.parametrize(("rows", "features"), [(100, 3), (100_000, 100)], ids=["in place", "aside"])
def test_another_thread_runs_during_a_fit_and_can_interrupt_it(rows, features):
    # Uninterrupted, these epochs outlast the time limit. The timer needs the GIL to fire.
    script = f"""
        X, y = data({rows}, {features})
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        model = ml.GradientDescentClassifier(epochs=100_000_000, batch_size=1)
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            print("interrupted", hasattr(model, "coef_"), model.set_params(epochs=2).fit(X, y).n_iter_)
    """
    assert in_new_process(script) == ["interrupted", "False", "2"]


@linux_only
@pytest.mark.parametrize(
    ("n_threads", "environment", "helpers"), [(1, {}, 0), (3, {}, 2), (None, {"OMP_NUM_THREADS": "1"}, 0)]
)
def test_n_threads_is_obeyed(n_threads, environment, helpers):
    script = f"""
        X, y = data(50_000, 40)
        ml.LogisticRegression(n_threads={n_threads}).fit(X, y).predict_proba(X)
        names = [open(f"/proc/self/task/{{task}}/comm").read() for task in os.listdir("/proc/self/task")]
        print(sum(name.startswith("monolayer-") for name in names))
    """
    assert in_new_process(script, **environment) == [str(helpers)]


@linux_only
def test_a_forked_child_can_fit_after_its_parent():
    script = """
        X, y = data(100_000, 100)
        print(ml.LogisticRegression(n_threads=2).fit(X, y).digest_, flush=True)
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            print(ml.LogisticRegression(n_threads=2).fit(X, y).digest_)
    """
    parent, child = in_new_process(script)
    assert parent == child


def test_dask_is_not_imported_unless_it_is_used():
    script = """
        import sys
        ml.LogisticRegression().fit(*data(100, 3))
        print("dask" in sys.modules)
    """
    assert in_new_process(script) == ["False"]


@linux_only
def test_python_exits_without_waiting_for_an_interrupted_step():
    # One pass of this fit takes many seconds. Exit handlers run once Python has waited for its threads.
    script = """
        import atexit

        def fitting():
            return any(thread.name.startswith("monolayer-fit") for thread in threading.enumerate())

        X, _ = data(4000, 4000)
        atexit.register(lambda: print("fitting at exit:", fitting()))
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            ml.GradientDescentRegressor(backend="per-sample", learning_rate=1e-4).fit(X, X[:, :2000])
        except KeyboardInterrupt:
            pass
    """
    assert in_new_process(script)[-1] == "True"


@linux_only
def test_a_fit_under_a_limit_on_address_space_succeeds_or_gives_its_size():
    # Each thread's stack and malloc arena count against the limit, so more room can mean less for the fit.
    script = """
        import resource

        X, _ = data(3000, 1200)
        for megabytes in (5, 30, *range(100, 700, 50)):
            if child := os.fork():
                print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
                continue
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20),) * 2)
            try:
                ml.Ridge(n_threads=16).fit(X, X[:, 0])
            except MemoryError as error:
                os._exit(3 if "MiB" in str(error) else 1)
            os._exit(0)
    """
    statuses = in_new_process(script)
    assert (statuses[0], statuses[-1], set(statuses)) == ("3", "0", {"0", "3"})
