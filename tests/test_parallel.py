import os
import subprocess
import sys
import warnings
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor

from pyro_survlda import SurvLDA, simulate
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.inference.workers.pool import Workers

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore:Fewer topics")
OUTCOME = {"duration_col": "time", "event_col": "event"}
DATA = simulate(200, 3, n_features=20).data


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
    get_reusable_executor().shutdown()


@pytest.fixture(params=["loky", "dask"])
def backend(request, client):
    options = {"client": client} if request.param == "dask" else {"n_jobs": 2}
    with joblib.parallel_config(request.param, **options):
        yield request.param


def fit_and_infer():
    model = SurvLDA([2, 3], eta=10, penalty=1, n_steps=10, words="counts").fit(DATA, **OUTCOME)
    chains = model.infer(DATA[:40], method="nuts", draws=4, warmup=3, chains=2)
    with patch.object(Batches, "blocks", return_value=[range(2), range(2, 4)]):
        resamples = model.infer(DATA, method="bootstrap", draws=4)
    return model, [found.posterior["beta"].to_numpy().ravel() for found in (chains, resamples)]


@pytest.fixture(scope="module")
def serial():
    with joblib.parallel_config(n_jobs=1):
        return fit_and_infer()


def run(function, blocks, shared=None, n_jobs=None):
    with Workers(shared, n_jobs, lambda: None) as workers:
        return workers.map(function, [(block,) for block in blocks])


@pytest.mark.filterwarnings("ignore")
def test_results_equal_the_serial_ones(serial, backend):
    model, draws = fit_and_infer()
    for name in ("cv_results_", "oof_weights_", "history_"):
        pd.testing.assert_frame_equal(
            getattr(model, name), getattr(serial[0], name), check_exact=True
        )
    pd.testing.assert_frame_equal(model.summary(), serial[0].summary(), check_exact=True)
    np.testing.assert_equal(draws, serial[1])


def test_shared_data_reaches_each_worker_once(backend, client, tmp_path):
    def arrive():
        with open(tmp_path / "arrivals", "a") as log:
            print(os.getpid(), file=log)
        return 100

    class Shared:
        def __reduce__(self):
            return arrive, ()

    reports, results = [], []
    with Workers(Shared(), None, lambda: reports.append(1)) as workers:
        for _ in range(3):
            blocks = [(i,) for i in range(6)]
            results += workers.map(lambda shared, i: (shared + i, os.getpid()), blocks)
    values, processes = zip(*results, strict=True)
    assert values == tuple(range(100, 106)) * 3 and len(reports) == 18
    assert os.getpid() not in processes
    assert sorted(map(int, (tmp_path / "arrivals").read_text().split())) == sorted(set(processes))
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "survlda" not in str(plugins)


def test_warnings_and_errors_arrive_unchanged(backend):
    def complain(shared, number):
        warnings.warn(f"block {number}", RuntimeWarning, stacklevel=1)
        if number:
            raise KeyError(number)

    with pytest.warns(RuntimeWarning) as caught, pytest.raises(KeyError) as raised:
        run(complain, [0, 1, 2])
    assert [str(warning.message) for warning in caught] == ["block 0", "block 1"]
    assert raised.value.args == (1,) and "complain" in str(raised.value.__cause__)


def test_a_lost_worker_does_not_lose_the_run(backend, tmp_path):
    def die_once(shared, number):
        if number == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return shared + number

    assert run(die_once, range(6), shared=10) == list(range(10, 16))
    assert (tmp_path / "died").exists()


def test_a_block_that_always_kills_its_worker_is_an_error(monkeypatch):
    monkeypatch.setattr("pyro_survlda.inference.workers.pool._MOST_RESTARTS", 0)
    with pytest.raises(BrokenExecutor):
        run(lambda shared, code: os._exit(code), [1, 1], n_jobs=2)


@pytest.mark.parametrize(
    ("name", "n_jobs", "n_blocks"),
    [(None, None, 2), ("threading", 2, 2), ("loky", 1, 2), (None, 2, 1)],
)
def test_work_that_stays_in_this_process(name, n_jobs, n_blocks):
    shared = []
    with joblib.parallel_config(name, n_jobs=2) if name else nullcontext():
        run(list.append, range(n_blocks), shared, n_jobs)
    assert shared == list(range(n_blocks))


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all", True])
def test_bad_n_jobs(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        SurvLDA(n_jobs=n_jobs).fit(DATA, **OUTCOME)


def test_serial_use_imports_no_dask():
    script = (
        "import sys; from pyro_survlda.inference.workers.pool import Workers\n"
        "with Workers(1, None, int) as workers: assert workers.map(max, [(0,), (2,)]) == [1, 2]\n"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
