import json
import os
import signal

import cv2
import numpy as np
import pytest

from support.scenes import cracked

torch = pytest.importorskip("torch")
from attx_ros.labelled import read_tiles
from attx_ros.vision.checkpoint import Classifier, load_checkpoint
from attx_ros.vision.networks import build_network
from attx_training.classifier_task import ClassifierTask, focal_loss
from attx_training.degradations import DEGRADATIONS, turned
from attx_training.export import fit_calibration
from attx_training.loop import rate_factor
from attx_training.recipe import RECIPES, Focal, read_recipe
from attx_training.splits import split_tiles

TINY = """
name: tiny
architecture: {kind: classifier, input_px: 64}
start_from: scratch
split: {by: tile, shares: [0.5, 0.25, 0.25]}
degradations: {shadow: 0.5}
schedule: {epochs: 2, warmup_epochs: 1, batch_size: 4, rate: 0.001, weight_decay: 0.0001}
"""


@pytest.fixture
def labelled(tmp_path):
    for folder, depth in (("Cracked", 0.8), ("Non-cracked", 0)):
        (tmp_path / "data" / folder).mkdir(parents=True)
        for seed in range(8):
            pixels, _ = cracked((256, 256), (0, 99), (256, 150), 9, depth=depth, seed=seed)
            cv2.imwrite(str(tmp_path / "data" / folder / f"{seed}.png"), pixels)
    return tmp_path / "data"


def test_the_network_is_the_papers_size():
    assert round(sum(p.numel() for p in build_network(Classifier()).parameters()) / 1e6, 2) == 11.21


def test_focal_loss_by_hand():
    loss = focal_loss(torch.logit(torch.tensor([0.9, 0.2])), torch.tensor([1.0, 0.0]), Focal())
    assert loss.item() == pytest.approx(
        -(0.75 * 0.01 * np.log(0.9) + 0.25 * 0.04 * np.log(0.8)) / 2, rel=1e-4
    )


def test_the_rate_warms_up_then_follows_a_cosine():
    assert [rate_factor(step, 10, 110) for step in (0, 9, 10, 60, 110)] == pytest.approx(
        [0.1, 1, 1, 0.5, 0]
    )


@pytest.mark.parametrize("name", DEGRADATIONS)
def test_each_degradation_is_seeded_and_changes_grey_and_colour(name):
    for shape in ((64, 64), (64, 64, 3)):
        pixels = np.random.default_rng(0).integers(40, 200, shape, np.uint8)
        first, second = (DEGRADATIONS[name](pixels, np.random.default_rng(2)) for _ in range(2))
        assert (first.shape, first.dtype) == (shape, np.uint8)
        assert np.array_equal(first, second)
        assert not np.array_equal(first, pixels)


def test_there_are_eight_symmetries():
    assert (
        len({turned(np.arange(4, dtype=np.uint8).reshape(2, 2), n).tobytes() for n in range(8)})
        == 8
    )


def test_calibration_recovers_a_known_line():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 20_000)
    assert fit_calibration(
        logits, rng.random(20_000) < 1 / (1 + np.exp(1 - 0.5 * logits))
    ) == pytest.approx((0.5, -1), abs=0.05)


def test_shipped_recipes_are_valid():
    assert all(read_recipe(path.stem).name == path.stem for path in RECIPES.glob("*.yaml"))


def test_splits_share_no_tile_and_slabs_do_not_leak(shared):
    folder = shared / "data/sdnet2018"
    by_tile = split_tiles(read_recipe("attxnet"), folder)
    assert [len(part) for part in by_tile] == [7232, 1550, 1550]
    assert {tile for part in by_tile for tile in part} == set(read_tiles(folder))
    by_slab = split_tiles(read_recipe("attxnet_held_out"), folder)
    assert by_slab == split_tiles(read_recipe("dense_held_out"), shared)
    assert max(t.place[0] for t in by_slab.training + by_slab.validation) < min(
        t.place[0] for t in by_slab.test
    )


def test_an_interrupted_run_ends_as_an_unbroken_one_and_is_a_model(
    attx, labelled, tmp_path, monkeypatch
):
    (tmp_path / "tiny.yaml").write_text(TINY)
    job = "train", tmp_path / "tiny.yaml", "--data", labelled, "--device", "cpu", "--out"
    attx(*job, tmp_path / "unbroken")
    batch = ClassifierTask.batch

    def interrupting(task, epoch, step):
        if (epoch, step) == (1, 0):
            os.kill(os.getpid(), signal.SIGINT)
        return batch(task, epoch, step)

    with monkeypatch.context() as patch:
        patch.setattr(ClassifierTask, "batch", interrupting)
        attx(*job, tmp_path / "broken", status=130)
    attx(*job, tmp_path / "broken")
    first, second = (
        torch.load(tmp_path / run / "last.pt")["network"] for run in ("unbroken", "broken")
    )
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert b".py" not in load_checkpoint(tmp_path / "broken").graph
    assert json.loads(attx("evaluate", labelled, "--model", tmp_path / "broken"))["tiles"] == 16
    (tmp_path / "tiny.yaml").write_text(TINY + "seed: 1")
    assert "another recipe" in attx(*job, tmp_path / "broken", status=1)


def test_the_dense_recipe_runs_from_a_checkpoint(attx, shared, tmp_path):
    (tmp_path / "D/CD").mkdir(parents=True)
    (tmp_path / "D/UD").mkdir()
    for path in (shared / "data/sdnet2018").glob("D/*/700[12]-*.jpg"):
        (tmp_path / "D" / path.parent.name / path.name).symlink_to(path)
    (tmp_path / "slabs.csv").write_text("photo,slab\n7001,1\n7002,1\n")
    (tmp_path / "r.yaml").write_text(
        "name: tuned\narchitecture: {kind: dense}\nstart_from: dense\nstart_share: 0.5\n"
        "split: {by: slab, test_slabs: [], validation_photos: [7002]}\n"
        "scenes: {steps_per_epoch: 3, tiles_share: 1, drawn_share: 1}\n"
        "schedule: "
        "{optimiser: muon, epochs: 1, warmup_epochs: 0, batch_size: 6, rate: 0.0002, weight_decay: 0}"
    )
    attx("train", tmp_path / "r.yaml", "--data", tmp_path, "--out", tmp_path / "run")
    before, after = (
        load_checkpoint(model).weights["stem.0.weight"] for model in ("dense", tmp_path / "run")
    )
    assert 0 < np.abs(after - before).max() < 0.01
    assert json.loads(attx("evaluate", tmp_path / "D", "--model", tmp_path / "run"))["f1"] > 0.5
    cv2.imwrite(str(tmp_path / "a.png"), cracked((256, 256), (0, 99), (256, 150))[0])
    attx("detect", tmp_path / "a.png", "--out", tmp_path, "--masks", "--model", tmp_path / "run")
    assert np.count_nonzero(cv2.imread(str(tmp_path / "masks/a.png"), 0)) > 500
