"""A fit starts no process, stops at Ctrl-C, and runs the kernels of the installed source."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import cloudpickle
import numpy as np
import pytest
from pymc.backends.ndarray import NDArray

import histmix_bayes as hb
from histmix_bayes.gibbs import step
from histmix_bayes.gibbs.options import SamplerOptions
from histmix_bayes.interrupts import interruptible
from histmix_bayes.kernels import chain
from histmix_bayes.kernels.compiler import announcing_compilation, kernel
from histmix_bayes.model import sampling
from histmix_bayes.threads import in_threads, threads

PACKAGE = Path(hb.__file__).parent


@pytest.fixture(scope="module")
def model():
    data = hb.simulation.paper_simulation(3).sample(300, 0)
    return hb.build_model(data.assign(x2=data["x2"] > data["x2"].median()), 2, bins=4)


def sample(model, **options):
    options = SamplerOptions(**{"draws": 50, "tune": 80, "progressbar": False} | options)
    with threads(options.cores), patch.object(step, "_THREADED_NANOSECONDS", 0):
        return sampling.sample(model, [model.definition.start], options, np.random.default_rng(0))[
            1
        ].states


def python(*arguments, path, **variables):
    environment = os.environ | {"PYTHONPATH": str(path), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_other_threads_draw_chains_and_change_no_draw(model, monkeypatch):
    alone, draw, others_began = sample(model, cores=1), chain.GibbsChain.draw, threading.Event()

    def after_another_thread(self, n, *args, **kwargs):
        if threading.current_thread() is not threading.main_thread():
            others_began.set()
        calls.append(None)  # the first compiles the kernel, before any thread is started
        assert len(calls) == 1 or others_began.wait(60)
        return draw(self, n, *args, **kwargs)

    monkeypatch.setattr(chain.GibbsChain, "draw", after_another_thread)
    for cores in (2, 3, 9):
        others_began.clear()
        calls = []
        assert np.array_equal(sample(model, cores=cores), alone)
    assert len(np.unique(alone[:, -1, 0, 0])) == 4


UNGUARDED = """
import multiprocessing, os
import histmix_bayes as hb
from histmix_bayes import threads
from histmix_bayes.gibbs import step

print("began")
step._THREADED_NANOSECONDS = threads._LEAST_SECONDS = 0  # every fit is a long one
multiprocessing.process.BaseProcess.start = os.fork = None
data = hb.simulation.paper_simulation(3).sample(300, 0)
for cpus, cores in ((1, None), (8, None), (8, 2)):
    threads.cpu_count = multiprocessing.cpu_count = lambda: cpus
    hb.fit(data, 2, bins=4, draws=50, cores=cores, progressbar=False)
    multiprocessing.set_start_method("spawn", force=cpus > 1)  # fails if the fit has set it
hb.select_k(data, ks=[1, 2], progressbar=False)
hb.select_bins(data, 2, progressbar=False)
hb.simulation.repeat(lambda rng: 0, 2)
print("ended")
"""


def test_a_script_runs_where_no_process_can_be_started(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    assert python(tmp_path / "script.py", path=PACKAGE.parent) == ["began", "ended"]


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.fixture
def keyboard():
    """A shell's background jobs inherit an ignored SIGINT."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, inherited) is signal.default_int_handler


@pytest.mark.usefixtures("keyboard")
@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize(
    ("owner", "method", "call", "interrupt"),
    [
        (NDArray, "record", 1, press_ctrl_c),
        (NDArray, "record", 200, press_ctrl_c),
        (NDArray, "record", 4 * 130, press_ctrl_c),
        (hb.LabelGibbs, "step", 200, raise_interrupt),
    ],
)
def test_ctrl_c_ends_sampling(model, monkeypatch, cores, owner, method, call, interrupt):
    original, calls, before = getattr(owner, method), [], set(threading.enumerate())

    def interrupted(*args, **kwargs):
        calls.append(None)
        if len(calls) == call:
            interrupt()
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, method, interrupted)
    with pytest.raises(KeyboardInterrupt):
        sample(model, cores=cores)
    assert len(calls) == call
    assert set(threading.enumerate()) <= before


@pytest.mark.usefixtures("keyboard")
def test_ctrl_c_stops_a_thread_in_the_middle_of_its_chain(model, monkeypatch):
    draw, shutdown = chain.GibbsChain.draw, ThreadPoolExecutor.shutdown
    began, ending, batches = threading.Event(), threading.Event(), []

    def held(self, *args, **kwargs):
        if threading.current_thread() is not threading.main_thread():
            batches.append(None)
            began.set()
            ending.wait(600)
        return draw(self, *args, **kwargs)

    monkeypatch.setattr(chain.GibbsChain, "draw", held)
    monkeypatch.setattr(NDArray, "record", lambda *_, **__: began.wait(600) and press_ctrl_c())
    monkeypatch.setattr(
        ThreadPoolExecutor, "shutdown", lambda *a, **k: ending.set() or shutdown(*a, **k)
    )
    with pytest.raises(KeyboardInterrupt):
        sample(model, draws=5000, cores=2)
    assert len(batches) == 1


@pytest.mark.usefixtures("keyboard")
def test_ctrl_c_outlives_code_that_swallows_everything():
    with pytest.raises(KeyboardInterrupt), interruptible(), contextlib.suppress(BaseException):
        press_ctrl_c()


def test_a_fit_runs_outside_the_main_thread(model):
    results = []
    thread = threading.Thread(target=lambda: results.append(sample(model, cores=2)))
    thread.start()
    thread.join()
    assert np.array_equal(results[0], sample(model))


def test_a_cached_kernel_follows_the_files_that_it_imports_and_no_other(tmp_path):
    kernels = tmp_path / "histmix_bayes" / "kernels"
    kernels.mkdir(parents=True)
    (kernels.parent / "__init__.py").touch()
    shutil.copy(PACKAGE / "interrupts.py", kernels.parent)
    shutil.copy(PACKAGE / "kernels" / "compiler.py", kernels)
    (kernels / "outer.py").write_text(
        "from histmix_bayes.kernels.compiler import kernel\n"
        "from histmix_bayes.kernels.inner import g\n"
        "@kernel\ndef f(): return g()"
    )
    script = "from histmix_bayes.kernels.outer import f; print(f(), len(f.stats.cache_hits))"
    for run, (value, hits) in enumerate(["10", "11", "20"]):
        (kernels / "unrelated.py").write_text(f"RUN = {run}")
        (kernels / "inner.py").write_text(
            f"from .compiler import subkernel\n@subkernel\ndef g(): return {value}"
        )
        assert python("-c", script, path=tmp_path) == [value, hits]


@pytest.mark.parametrize("show", [True, False])
def test_compiling_is_announced_once_and_only_if_asked(show, capsys):
    first, second = kernel(lambda: 1), kernel(lambda: 2)
    for function in (first, second):
        function._cache.disable()
    for expected in (show, 0):  # the second time there is nothing to compile
        with announcing_compilation(show):
            assert first() + second() == 3
        assert capsys.readouterr().err.count("Compiling") == expected


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    copy = tmp_path / "histmix_bayes"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops the superuser too, as permissions would not.
    for blocked in (tmp_path / "home", *(folder / "__pycache__" for folder in copy.glob("*/"))):
        blocked.touch()
    (copy / "kernels" / "one.py").write_text(
        "from .compiler import kernel\n@kernel\ndef f(): return 1"
    )
    script = (
        "import histmix_bayes as hb; from histmix_bayes.kernels.one import f;"
        "print(hb.fit.__name__, f(), f.stats.cache_path);"
        "import pytensor, pytensor.link.numba.cache; print(pytensor.config.compiledir.is_dir())"
    )
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    printed = python("-c", script, path=tmp_path, PYTENSOR_FLAGS="", **home)
    assert printed == ["fit", "1", "None", "True"]


def test_a_disabled_compiler_is_named():
    with pytest.raises(AssertionError, match="cannot run with NUMBA_DISABLE_JIT"):
        script = "import histmix_bayes.kernels.chain"
        python("-c", script, path=PACKAGE.parent, NUMBA_DISABLE_JIT="1")


def test_threads_keep_the_order_and_stop_when_no_more_is_asked_for():
    done = []

    def slow(item):
        time.sleep(0.005)
        done.append(threading.current_thread())
        return item

    with threads(3):
        assert list(islice(in_threads(slow, range(1000)), 10)) == list(range(10))
    assert len(done) <= 14 and len(set(done)) > 1
    assert not any(thread.is_alive() for thread in set(done) - {threading.current_thread()})


def test_a_repaired_fit_is_the_same_in_any_number_of_threads(normals, monkeypatch):
    monkeypatch.setattr("histmix_bayes.threads._LEAST_SECONDS", 0)
    monkeypatch.setattr(step, "_THREADED_NANOSECONDS", 0)
    rows = normals(1000, rho=0.7)[0]
    one, three = (hb.fit(rows, 2, cores=cores, random_seed=0) for cores in (1, 3))
    assert one.repair is not None and one.dependence.excess == three.dependence.excess
    assert np.array_equal(one.draws(), three.draws())


LIGHT = """
import sys
from histmix_bayes.cli.main import main

for arguments in (["--help"], ["fit", "--help"], ["fit", "a.csv", "--prob", "2"], ["fit", "a.csv"],
                  ["fit", "a.csv", "-k", "1"], ["fit", "absent.csv", "-k", "2"]):
    try:
        assert main(arguments) == 1
    except SystemExit:
        pass
print(len({"pymc", "numba", "pandas"} & set(sys.modules)))
"""


def test_help_and_mistaken_options_import_nothing_slow():
    assert python("-c", LIGHT, path=PACKAGE.parent)[-1] == "0"


def test_an_unpickled_model_finds_its_step(model, tmp_path):
    (path := tmp_path / "model").write_bytes(cloudpickle.dumps(model))
    script = (
        "import pickle, sys, pymc; model = pickle.load(open(sys.argv[1], 'rb'));"
        "print(*pymc.sample(5, model=model, chains=1, quiet=True)['sample_stats'])"
    )
    assert python("-c", script, path, path=PACKAGE.parent) == ["hamiltonian"]
