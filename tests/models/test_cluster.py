"""A real Dask scheduler and two worker processes, all on loopback."""

import json
import os
import socket
import time
from contextlib import ExitStack, contextmanager
from subprocess import DEVNULL
from threading import Timer

import pytest
from distributed import Client, get_worker

from labelstore import InputError, UnavailableError
from labelstore.kinds.texts import readings
from labelstore.models.cluster import Cluster
from tests.support.scheduling import add_settings, learnable, process, until
from tests.support.stores import command, open_new, rows, votes
from tests.support.transcriptions import sentences, simulate_typists

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def dask_scheduler(folder):
    note = folder / "scheduler.json"
    options = (*LOOPBACK, "--port", 0, "--scheduler-file", note)
    with process("distributed.cli.dask_scheduler", *options, stderr=DEVNULL) as started:
        until(lambda: note.exists() and note.read_text().endswith("}"))
        yield json.loads(note.read_text())["address"], started


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with dask_scheduler(folder) as (address, _), ExitStack() as running:
        options = (*LOOPBACK, "--no-nanny", "--nthreads", 1, "--local-directory", folder)
        for _ in range(2):
            worker = process("distributed.cli.dask_worker", address, *options, stderr=DEVNULL)
            running.enter_context(worker)
        client = running.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=180)
        yield client


@pytest.fixture
def address(client):
    return client.scheduler.address


def test_results_keep_their_order_and_gpu_work_goes_to_workers_that_declare_one(client, address):
    def where(shared, piece):
        time.sleep(0.1)
        return shared + piece, get_worker().address

    def declare(dask_worker, gpus):
        return dask_worker.loop.add_callback(dask_worker.set_resources, GPU=gpus)

    def declared():
        workers = client.scheduler_info()["workers"].values()
        return sum(worker["resources"].get("GPU", 0) for worker in workers)

    cluster = Cluster(address, patience=5)
    sums, workers = zip(*cluster.map(where, 100, range(8), gpu=True), strict=True)
    assert (sums, len(set(workers))) == (tuple(range(100, 108)), 2)
    client.run(declare, gpus=1, workers=workers[:1])
    until(declared)
    assert {at for _, at in cluster.map(where, 0, range(4), gpu=True)} == {workers[0]}
    client.run(declare, gpus=0, workers=workers[:1])
    until(lambda: not declared())


def test_an_error_of_the_work_arrives_as_it_was_raised(address):
    def refuse(shared, piece):
        raise InputError("No such device.")

    with pytest.raises(InputError, match="No such device"):
        list(Cluster(address, patience=5).map(refuse, None, [1]))


def test_transcriptions_aligned_on_the_cluster_equal_the_local_ones(address, tmp_path, monkeypatch):
    monkeypatch.setattr(readings, "_SHARD_BYTES", 2_000)
    sent, spread = [], Cluster.map
    monkeypatch.setattr(Cluster, "map", lambda *given: sent.extend(given[3]) or spread(*given))
    typed = simulate_typists(sentences(60), [0.05, 0.1, 0.2, 0.3], per_item=3)
    results = []
    for where in ("local", address):
        store = open_new(tmp_path / str(len(results)))
        store.import_(typed)
        add_settings(store, top=f'cluster = "{where}"')
        store.run("aggregate")
        results.append(rows(store, "SELECT * FROM item_quality ORDER BY item"))
    assert results[0] == results[1] and len(sent) > 2


def test_models_trained_on_the_cluster_equal_the_local_ones_though_a_worker_is_killed(
    client, address, tmp_path
):
    """The last test of this cluster, as it leaves one worker."""
    local, spread = (open_new(tmp_path / name) for name in ("local", "spread"))
    for store in (local, spread):
        learnable(store, model="tests.support.scheduling:doomed_network", epochs=5)
    local.run()
    doomed = next(iter(client.nthreads()))
    client.run(lambda: os.environ.update(DIE_AT_BATCH="3"), workers=[doomed])
    spread.run(cluster=address)
    assert len(client.nthreads()) == 1
    query = "SELECT item, model, label, probability FROM prediction_probabilities ORDER BY 1, 2, 3"
    here, there = local.sql(query), spread.sql(query)
    assert here.iloc[:, :3].equals(there.iloc[:, :3]) and len(here) > 200
    assert there.probability.to_numpy() == pytest.approx(here.probability.to_numpy(), abs=1e-6)


def test_a_cluster_without_workers_or_one_that_goes_away_is_a_clear_error(tmp_path):
    with dask_scheduler(tmp_path) as (address, started):
        with pytest.raises(UnavailableError, match="had no worker for 1 s"):
            list(Cluster(address, patience=1).map(max, 1, [2]))
        Timer(1, started.kill).start()
        with pytest.raises(UnavailableError, match=r"went away|No Dask scheduler"):
            list(Cluster(address, patience=60).map(max, 1, [2]))


def test_an_unreachable_cluster_is_a_clear_error_before_any_work(duck_store):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
    duck_store.import_(votes("a=xx"))
    done = command(duck_store, "run", "--cluster", address, check=False)
    assert done.returncode == 75 and done.stderr.startswith("Error: No Dask scheduler answered")
    assert duck_store.runs() == []
    with pytest.raises(InputError, match="must look like"):
        duck_store.run(cluster="tcp://127.0.0.1:port")
