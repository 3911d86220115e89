"""Packs, weights, cached embeddings and checkpoints: damaged, repaired and erased."""

import shutil
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from torch import nn

import labelstore
from labelstore.db import packs
from labelstore.db.session import Session
from labelstore.engine import content
from labelstore.errors import DamageError, InputError
from labelstore.models import tensor_files
from labelstore.models.muon import Muon
from labelstore.models.network import Network
from labelstore.upkeep import stored_files
from labelstore.upkeep.stored_files import weights
from tests.models.test_networks import CPU, blobs, spec_of
from tests.support import pictures
from tests.support.invoking import invoke
from tests.support.learning import filled
from tests.support.pictures import noise
from tests.support.stores import rows, votes

HARMS = ["truncated", "zeroed", "changed", "deleted"]
IMAGES = {item: noise(seed) for seed, item in enumerate("abc")}
NUMBERS = np.random.default_rng(0).random((30, 4), np.float32)


def harm(path, how, at=0.5):
    data = path.read_bytes()
    at = int(len(data) * at)
    changed = data[:at] + bytes(byte ^ 1 for byte in data[at : at + 4]) + data[at + 4 :]
    path.unlink()
    if how != "deleted":
        harmed = {"truncated": data[:at], "zeroed": bytes(len(data)), "changed": changed}
        path.write_bytes(harmed[how])


def hidden(store, pattern):
    return sorted(path for path in (store.folder / ".labelstore").glob(pattern) if path.is_file())


def packed_bytes(store):
    return b"".join(path.read_bytes() for path in hidden(store, "content/*"))


def damage(store, thorough=True, **options):
    return stored_files.damage(store._workspace, thorough=thorough, **options)


def repair(store, backup=None):
    return stored_files.repair(store._workspace, backup)


def sweep(store):
    stored_files.sweep(store._workspace)


def reader(store, task=None):
    return content.TaskContent(store._workspace, store._workspace.task(task))


def images_of(items):
    return pd.DataFrame({"item": list(items), "image": [IMAGES[item] for item in items]})


def numbers():
    return pd.DataFrame(NUMBERS, columns=list("pqrs")).assign(item=[f"{n:02}" for n in range(30)])


def matrix(store):
    return reader(store).embeddings()[1]


def execute(store, sql):
    with store._workspace.db.write(publish=True) as session:
        session.execute(sql)


def as_format_0001(store):
    """Its packs had no checksum, and its weights no record."""
    for pack in hidden(store, "content/*"):
        pack.with_name(pack.name.replace(".crc", "")).write_bytes(pack.read_bytes()[:-4])
        pack.unlink()
    execute(store, "UPDATE _blobs SET pack = replace(pack, '.crc', ''); DELETE FROM _weight_files")


def backed_up(store, folder):
    store.copy(folder)
    return folder


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def with_images(store):
    store.import_(votes("a=xx b=yy c=xz"))
    store.attach(images_of("abc"))
    return store


def with_numbers(store):
    store.import_(votes(" ".join(f"{item}=xx" for item in numbers()["item"])))
    store.attach(numbers())
    return store


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    store = labelstore.open(tmp_path_factory.mktemp("trained"))
    filled(store, 90)
    store.run("aggregate", "train")
    return store.folder


@pytest.fixture
def trained(trained_once, tmp_path):
    return labelstore.open(shutil.copytree(trained_once, tmp_path / "labels"))


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return pictures.text_encoder(tmp_path_factory.mktemp("bert"))


def with_texts(store, bert, task, texts):
    store.import_(votes("0=xx"), task=task)
    store.attach(pd.DataFrame({"item": range(len(texts)), "text": texts}), task=task)
    store.configure(text_encoder=bert, task=task)
    return reader(store, task).embeddings()[1]


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("how", HARMS)
def test_damaged_features_are_never_read_and_attaching_again_mends_them(
    duck_store, tmp_path, how, is_old
):
    store = with_numbers(duck_store)
    if is_old:
        as_format_0001(store)
    assert_array_equal(matrix(store), NUMBERS)
    [pack] = hidden(store, "content/*")
    harm(pack, how)
    with pytest.raises(DamageError, match=f"{pack.name}.*verify --repair"):
        store.export(tmp_path / "out")
    n_items = {"truncated": 15, "changed": 1}.get(how, 30)
    [sentence] = damage(store)
    assert str(pack) in sentence
    assert f"features of {n_items} item" in sentence
    assert bool(damage(store, thorough=False)) == (how in ("truncated", "deleted"))

    assert store.attach(numbers()).mended == {"features": n_items}
    assert_array_equal(matrix(store), NUMBERS)
    assert not damage(store)


def test_the_command_says_that_it_mended(duck_store, tmp_path):
    store = with_images(duck_store)
    images_of("abc").to_parquet(tmp_path / "images.parquet")
    harm(hidden(store, "content/*")[0], "changed")
    said = invoke(store, "attach", tmp_path / "images.parquet").stdout
    assert "Mended the damaged images of 1 item." in said
    assert "Nothing new" not in said


def test_a_small_attach_checks_only_its_own_content(duck_store, monkeypatch):
    store, hashed, hash_of = duck_store, [], packs.hash_of
    store.import_(votes("0=xx"))
    table = pd.DataFrame(np.arange(40_000.0).reshape(-1, 4), columns=list("pqrs"))
    table["item"] = table.index
    store.attach(table)
    monkeypatch.setattr(packs.Packs, "checksum_holds", None)
    monkeypatch.setattr(packs, "hash_of", lambda data: hashed.append(1) or hash_of(data))
    assert not store.attach(table[:3]).mended
    assert len(hashed) == 3


def test_a_pack_does_not_pass_for_another_of_its_size(duck_store):
    store = with_numbers(duck_store)
    [first] = hidden(store, "content/*")
    store.attach(numbers().assign(p=7.0))
    [second] = set(hidden(store, "content/*")) - {first}
    second.write_bytes(first.read_bytes())
    with pytest.raises(DamageError):
        matrix(store)


@pytest.mark.parametrize("how", HARMS)
def test_an_older_backup_with_other_packs_mends_what_it_has(store, tmp_path, how):
    store.import_(votes("a=xx b=yy c=xz"))
    store.attach(images_of("ba"))
    backup = backed_up(store, tmp_path / "backup")
    store.detach("images")
    sweep(store)
    store.attach(images_of("abc"))
    harm(hidden(store, "content/*")[0], how)
    before = snapshot(backup)

    mended, lost = repair(store, backup)
    assert len(mended) == 1
    assert snapshot(backup) == before
    assert not damage(store)
    kept = IMAGES if how == "changed" else IMAGES | {"c": None}
    assert {item: store.content(item).image for item in "abc"} == kept
    assert ["1 item" in each and "'c'" in each for each in lost] == [True] * (how != "changed")


def test_lost_content_is_detached_and_a_later_backup_brings_it_back(store, tmp_path):
    backup = backed_up(with_numbers(store), tmp_path / "backup")
    harm(hidden(store, "content/*")[0], "truncated")
    revision = rows(store, "SELECT max(revision) FROM _events")

    mended, [lost] = repair(store)
    assert not mended
    assert all(part in lost for part in ("15 items", "'15'", "'24' and more", "item_content"))
    gone = rows(store, "SELECT item FROM item_content WHERE features_hash IS NULL ORDER BY 1")
    assert gone == [(str(n),) for n in range(15, 30)]
    assert rows(store, "SELECT max(revision) FROM _events") > revision
    assert not damage(store)
    assert repair(store) == ([], [])

    store.attach(numbers()[29:].assign(p=7.0))
    [mended], lost = repair(store, backup)
    assert "14 items" in mended
    assert_array_equal(matrix(store)[:29], NUMBERS[:29])
    assert matrix(store)[29:, 0].tolist() == [7]


def test_content_that_the_user_has_since_detached_does_not_come_back(duck_store, tmp_path):
    backup = backed_up(with_numbers(duck_store), tmp_path / "backup")
    harm(hidden(duck_store, "content/*")[0], "truncated")
    repair(duck_store)
    duck_store.detach("features")
    assert repair(duck_store, backup) == ([], [])


def test_a_backups_damage_is_not_taken_over(duck_store, tmp_path):
    backup = backed_up(with_images(duck_store), tmp_path / "backup")
    harm(hidden(duck_store, "content/*")[0], "deleted")
    harm(next(backup.glob(".labelstore/content/*")), "changed")
    [mended], [lost] = repair(duck_store, backup)
    assert "2 items" in mended
    assert "'b'" in lost


def test_a_backup_on_a_server_serves_too(duck_store, tmp_path, postgres_server):
    with_images(duck_store).copy(tmp_path / "backup", database=postgres_server.new_database())
    harm(hidden(duck_store, "content/*")[0], "zeroed")
    assert not repair(duck_store, tmp_path / "backup")[1]
    assert duck_store.content("b").image == IMAGES["b"]


@pytest.mark.parametrize("name", ["kld-fold0.safetensors", "classes.json"])
@pytest.mark.parametrize("how", HARMS)
def test_damaged_weights_are_found_given_up_and_restored(trained, tmp_path, how, name):
    backup = backed_up(trained, tmp_path / "backup")
    [file] = hidden(trained, f"models/*/*/{name}")
    before = file.read_bytes()
    harm(file, how, at=0.9)
    [sentence] = damage(trained)
    assert str(file) in sentence
    assert bool(damage(trained, thorough=False)) == (how in ("truncated", "deleted"))

    _, [lost] = repair(trained)
    assert "run train --force" in lost
    assert not damage(trained)
    assert len(repair(trained, backup)[0]) == 1
    assert file.read_bytes() == before
    file.unlink()
    assert damage(trained)


def test_weights_are_recorded_on_each_back_end_and_pruning_is_no_damage(store, monkeypatch):
    filled(store, 90)
    store.configure(keep_models=1, promote="always")
    store.run("aggregate", "train")
    is_whole = weights._is_whole

    def after_another_training(*arguments):
        monkeypatch.undo()
        store.run("train", force=True)
        assert not is_whole(*arguments)
        return False

    monkeypatch.setattr(weights, "_is_whole", after_another_training)
    assert not damage(store)
    harm(hidden(store, "models/*/*/*.safetensors")[0], "changed")
    assert len(damage(store)) == 1


def test_weights_of_format_0001_come_back_only_from_their_own_store(trained, tmp_path):
    as_format_0001(trained)
    assert not damage(trained)
    own, other = (backed_up(trained, tmp_path / name) for name in ("own", "other"))
    execute(labelstore.open(other), "UPDATE _runs SET started_at = '2001-01-01'")
    every = hidden(trained, "models/*/*/*")
    harm(every[-1], "truncated")
    assert len(damage(trained)) == 1
    shutil.rmtree(every[0].parent)
    assert len(damage(trained)) == 1
    assert not repair(trained, other)[0]
    assert not damage(trained)
    assert repair(trained, own)[0]
    assert hidden(trained, "models/*/*/*") == every


@pytest.mark.parametrize("how", HARMS)
def test_damaged_embeddings_are_computed_again(duck_store, bert, how):
    before = with_texts(duck_store, bert, "t", ["red fox", "old cat", "a text"])
    [file] = hidden(duck_store, "embeddings/*/*")
    harm(file, how, at=0.65)
    assert len(damage(duck_store)) == (how != "deleted")
    assert not damage(duck_store, caches=False)
    assert_array_equal(matrix(duck_store), before)
    assert not damage(duck_store)
    harm(file, how, at=0.65)
    assert len(repair(duck_store)[0]) == (how != "deleted")
    assert not file.exists()


def test_embeddings_without_a_checksum_are_used(duck_store, bert):
    with_texts(duck_store, bert, "t", ["red fox"])
    [file] = hidden(duck_store, "embeddings/*/*")
    arrays = tensor_files.load(file)
    safetensors.numpy.save_file(arrays | {"vectors": np.ones_like(arrays["vectors"])}, file)
    assert (matrix(duck_store) == 1).all()


@pytest.mark.parametrize("how", HARMS)
def test_a_training_with_a_damaged_checkpoint_starts_over(tmp_path, monkeypatch, how):
    features, targets = blobs()
    model = Network(lambda _: nn.Linear(features.shape[1], targets.shape[1]), epochs=2)
    specs, setup = [spec_of(targets, 20)], replace(CPU, checkpoints=tmp_path)
    [whole] = model.fit(features, specs, setup)
    harm(next(tmp_path.iterdir()), how, at=0.95)
    steps, step = [], Muon.step
    monkeypatch.setattr(Muon, "step", lambda *given: steps.append(given[1]) or step(*given))
    [again] = model.fit(features, specs, setup)
    assert steps[0] == 0
    assert_array_equal(again.predicted, whole.predicted)


def test_looking_for_damage_needs_neither_torch_nor_transformers(trained):
    tensor_files.save(trained.folder / ".labelstore/checkpoints/a/b.safetensors", {"a": NUMBERS})
    script = f"""
import sys, labelstore
from labelstore.upkeep import stored_files
assert not stored_files.damage(labelstore.open({str(trained.folder)!r})._workspace, thorough=True)
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def with_b_unused(store):
    with_images(store).attach(images_of("a").assign(item="b"))
    return store


@pytest.mark.parametrize("is_old", [False, True])
def test_a_sweep_erases_unused_content_under_a_reader(store, is_old):
    with_b_unused(store)
    if is_old:
        as_format_0001(store)
    (store.folder / ".labelstore/content/.left.partial").write_bytes(IMAGES["b"])
    reading = reader(store)
    before = reading.image_bytes()[1]
    sweep(store)
    assert packed_bytes(store)[:-4] == IMAGES["a"] + IMAGES["c"]
    assert rows(store, "SELECT count(*) FROM _blobs") == [(2,)]
    assert reading.image_bytes()[1] == before
    swept = hidden(store, "content/*")
    sweep(store)
    assert hidden(store, "content/*") == swept


def test_a_sweep_during_a_check_is_no_damage(duck_store, monkeypatch):
    store, whole = with_b_unused(duck_store), packs.Packs.whole
    as_format_0001(store)
    monkeypatch.setattr(packs.Packs, "whole", lambda *given: sweep(store) or whole(*given))
    assert not damage(store)


def test_a_sweep_erases_past_damage_and_does_not_hide_it(store, tmp_path):
    backup = backed_up(with_b_unused(store), tmp_path / "backup")
    harm(hidden(store, "content/*")[0], "changed", at=0.9)
    sweep(store)
    assert packed_bytes(store)[:-4] == IMAGES["a"]
    [sentence] = damage(store, thorough=False)
    assert "'c'" in sentence
    repair(store, backup)
    assert store.content("c").image == IMAGES["c"]


@pytest.mark.parametrize("before", ["content.add_blobs", "erase"])
def test_a_killed_sweep_loses_nothing_and_the_next_finishes(store, before):
    with_b_unused(store)
    script = f"""
import os, labelstore
from labelstore.upkeep.stored_files import packed, sweep
packed.{before} = lambda *_: os._exit(9)
sweep(labelstore.open({str(store.folder)!r})._workspace)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert not damage(store)
    sweep(store)
    assert packed_bytes(store)[:-4] == IMAGES["a"] + IMAGES["c"]


def test_a_sweep_waits_for_an_attach_that_relies_on_unused_content(store, monkeypatch):
    with_b_unused(store)
    sweeping = threading.Thread(target=sweep, args=[labelstore.open(store.folder)])
    whole = packs.Packs.whole

    def then_sweeping(*given):
        found = whole(*given)
        sweeping.start()
        sweeping.join(1)
        return found

    monkeypatch.setattr(packs.Packs, "whole", then_sweeping)
    store.attach(images_of("b"))
    sweeping.join()
    assert store.content("b").image == IMAGES["b"]


def test_nothing_is_attached_to_a_task_that_was_deleted_meanwhile(duck_store, monkeypatch):
    store, whole = duck_store, packs.Packs.whole
    store.import_(votes("a=xx"))

    def after_the_deletion(*given):
        execute(store, "DELETE FROM _tasks")
        return whole(*given)

    monkeypatch.setattr(packs.Packs, "whole", after_the_deletion)
    with pytest.raises(InputError, match="just deleted"):
        store.attach(images_of("a"))
    sweep(store)
    assert not hidden(store, "content/*")


def test_looking_for_damage_writes_nothing(duck_store, monkeypatch):
    harm(hidden(with_images(duck_store), "content/*")[0], "changed")
    monkeypatch.setattr(type(duck_store._workspace.db), "write", None)
    monkeypatch.setattr(Session, "stage", None)
    assert len(damage(duck_store)) == 1


def test_a_sweep_keeps_only_the_embeddings_of_content_in_use(duck_store, bert):
    with_texts(duck_store, bert, "gone", ["red fox", "old cat"])
    kept = with_texts(duck_store, bert, "kept", ["old cat"])
    duck_store.detach("texts", task="gone")
    sweep(duck_store)
    [file] = hidden(duck_store, "embeddings/*/*")
    assert_array_equal(tensor_files.load(file)["vectors"], kept)


def test_a_sweep_removes_the_model_files_of_no_task(trained):
    root = trained.folder / ".labelstore"
    shutil.copytree(root / "models/1", root / "models/2")
    kept = [*hidden(trained, "models/1/*/*"), root / "checkpoints/train-1/a/b.safetensors"]
    for path in (kept[-1], root / "checkpoints/train-2/a/b", root / "models/1/99/b"):
        tensor_files.save(path, {"a": NUMBERS})
    sweep(trained)
    assert hidden(trained, "models/**/*") + hidden(trained, "checkpoints/**/*") == kept
