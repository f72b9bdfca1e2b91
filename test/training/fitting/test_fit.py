import json
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys

import pytest
import torch
from helpers import QUICK, TAUGHT, TINY, ZB, as_options, slow_but, wait_for, zb_json
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from zb_perception import Segmenter, ZbError
from zb_training.fitting import lightning_module
from zb_training.fitting.clock import Clock
from zb_training.fitting.fit import train
from zb_training.recipe import Schedule, load_recipe
from zb_training.run import read_checkpoint


def quick(**schedule):
    return load_recipe("lite", QUICK | {f"schedule.{key}": value for key, value in schedule.items()})


def scalars(run, tag):
    return EventAccumulator(str(run / "tensorboard")).Reload().Scalars(tag)


def test_a_run_learns_and_keeps_its_best_and_last_checkpoints(run):
    losses, scores = scalars(run, "loss/total"), scalars(run, "val/mask_ap")
    assert losses[-1].value < losses[0].value / 2
    assert read_checkpoint(run / "best.ckpt")["global_step"] == max(scores, key=lambda event: event.value).step
    assert read_checkpoint(run / "last.ckpt")["global_step"] == TAUGHT["schedule.steps"]


@pytest.mark.parametrize("number", slow_but(signal.SIGKILL, [signal.SIGKILL, signal.SIGTERM]))
def test_a_killed_run_goes_on_from_its_checkpoint(train_set, tmp_path, number):
    overrides, out = QUICK | {"schedule.steps": 120, "schedule.validations": 12}, tmp_path / "run"
    process = subprocess.Popen([*ZB, "train", "lite", "--data", train_set, "--out", out, *as_options(overrides)])
    try:
        wait_for((out / "last.ckpt").exists, 180)
    finally:
        process.send_signal(number)
    assert process.wait() != 0
    killed = read_checkpoint(out / "last.ckpt")
    assert 0 < killed["global_step"] < 120
    train(load_recipe("lite", overrides), train_set, out)
    resumed = read_checkpoint(out / "last.ckpt")
    assert resumed["global_step"] == resumed["optimizer_states"][0]["state"][0]["step"] == 120
    assert resumed["clock"]["seconds"] > killed["clock"]["seconds"]
    assert [event.step for event in scalars(out, "loss/total")].count(0) <= 1


@pytest.mark.slow
def test_minutes_replace_the_steps_of_the_whole_schedule(train_set, tmp_path, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(Clock, "seconds", lambda self: next(ticks) / 3)
    summary = train(quick(steps=10**6, validations=2), train_set, tmp_path / "run", minutes=1)
    rates = [event.value for event in scalars(tmp_path / "run", "rate_factor")]
    assert 0.9 < summary["minutes"] <= 1
    assert rates[0] < 0.1 < 0.7 < max(rates)
    assert rates[-1] < 0.1


def test_time_spent_before_a_resume_counts():
    assert Clock(Schedule(), budget_seconds=6000, earlier_seconds=3000).progress(0) == pytest.approx(0.5, abs=0.01)


def test_epochs_depend_on_the_size_of_the_set(val_set, tmp_path):
    assert train(quick(epochs=2), val_set, tmp_path / "run")["steps"] == 2 * 8 / 2


def test_nothing_is_overwritten(train_set, val_set, tmp_path):
    out = tmp_path / "run"
    train(quick(), train_set, out)
    before = (out / "last.ckpt").read_bytes()
    assert train(quick(), train_set, out)["steps"] == 4
    for recipe, data, cause in ((quick(steps=5), train_set, "another recipe"), (quick(), val_set, "another --data")):
        with pytest.raises(ZbError, match=cause):
            train(recipe, data, out)
    with pytest.raises(ZbError, match="already exists"):
        train(quick(), train_set, tmp_path)
    assert (out / "last.ckpt").read_bytes() == before


def test_validating_on_training_photos_is_refused(train_set, tmp_path):
    with pytest.raises(ZbError, match="shares 200 photos"):
        train(quick(), train_set, tmp_path / "run", train_set)


def test_a_loss_that_is_not_a_number_spares_the_last_checkpoint(train_set, tmp_path, monkeypatch):
    real, factors = lightning_module.training_losses, iter([1, 1, float("nan")])
    monkeypatch.setattr(lightning_module, "training_losses", lambda *a: {"all": sum(real(*a).values()) * next(factors)})
    with pytest.raises(ZbError, match="not a number at step 2"):
        train(quick(validations=4), train_set, tmp_path / "run")
    assert Segmenter(tmp_path / "run").info.provenance.steps == 2


def test_a_checkpoint_cannot_run_code(run, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "run.json").write_bytes((run / "run.json").read_bytes())
    torch.save({"state_dict": MakesAFolder()}, tmp_path / "last.ckpt", pickle_module=pickle)
    with pytest.raises(ZbError, match="more than weights"):
        Segmenter(tmp_path)
    assert not (tmp_path / "ran").exists()


WITH_DIGEST = """
import hashlib, os, pathlib, sys
from zb_training.fitting.lightning_module import Training
from zb_perception.cli import main

def note(training, batch, _):
    digests = [b"".join(t.detach().numpy().tobytes() for t in ts) for ts in (training.parameters(), batch[:1])]
    text = " ".join(hashlib.sha256(digest).hexdigest() for digest in digests)
    pathlib.Path(sys.argv[0]).with_name(f"rank{os.environ['RANK']}").write_text(text)

Training.on_train_batch_start = lambda self, *a: note(self, *a) if self.global_step % 50 == 49 else None
main()
"""


@pytest.mark.slow
def test_two_processes_train_one_model_on_different_batches(train_set, val_set, tmp_path):
    (tmp_path / "zb.py").write_text(WITH_DIGEST)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    options = as_options(TINY | {"schedule.steps": 200, "schedule.batch_size": 2})
    paths = "--data", train_set, "--val", val_set, "--out", tmp_path / "run"
    command = [*launcher, f"--master-port={port}", tmp_path / "zb.py", "train", "lite", *paths, *options]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    summary = json.loads(subprocess.check_output([*command, "--device=cpu", "--json"], env=environment, timeout=600))
    (weights, batch), (other_weights, other_batch) = ((tmp_path / f"rank{i}").read_text().split() for i in (0, 1))
    assert weights == other_weights
    assert batch != other_batch
    assert summary["steps"] == 200
    assert summary["best"]["mask_ap50"] > 0.5
    evaluated = zb_json("eval", tmp_path / "run", "--data", val_set, "--precision", "fp32")
    assert evaluated["mask_ap50"] == pytest.approx(summary["best"]["mask_ap50"], abs=0.02)


def test_a_run_stored_without_the_newer_recipe_keys_opens_and_resumes(train_set, tmp_path, monkeypatch):
    out, real, factors = tmp_path / "run", lightning_module.training_losses, iter([1, 1, float("nan")])
    earlier = {"start_from": None, "box_head.axis_points": 0, "loss.cells": 0, "schedule.validations": 4}
    with monkeypatch.context() as patch:
        patch.setattr(lightning_module, "training_losses", lambda *a: {"all": sum(real(*a).values()) * next(factors)})
        with pytest.raises(ZbError, match="not a number"):
            train(load_recipe("lite", QUICK | earlier), train_set, out)
    record = json.loads((out / "run.json").read_text())
    recipe = record["recipe"]
    del recipe["start_from"], recipe["class_thresholds"], recipe["box_head"]["axis_points"], recipe["loss"]["cells"]
    del (
        recipe["backbone"]["freeze_stem"],
        record["provenance"]["synthetic_only"],
        record["provenance"]["real_instances"],
    )
    (out / "run.json").write_text(json.dumps(record))
    assert train(quick(validations=4), train_set, out)["steps"] == Segmenter(out).info.provenance.steps == 4


def test_a_run_killed_between_its_two_checkpoints_keeps_its_best_model(train_set, val_set, tmp_path, monkeypatch):
    scores, save, out = iter([0.2, 0.9, 0.5, 0.6]), lightning_module.Training._save, tmp_path / "run"
    monkeypatch.setattr(lightning_module.Training, "_score", lambda *_: {"mask_ap": next(scores)})

    def killed_after_the_best(training, name):
        save(training, name)
        if training.state.best["mask_ap"] == 0.9:
            raise ZbError("killed")

    monkeypatch.setattr(lightning_module.Training, "_save", killed_after_the_best)
    with pytest.raises(ZbError, match="killed"):
        train(quick(steps=3, validations=3), train_set, out, val_set)
    monkeypatch.setattr(lightning_module.Training, "_save", save)
    assert train(quick(steps=3, validations=3), train_set, out, val_set)["best"] == {"mask_ap": 0.9, "step": 2}
    assert read_checkpoint(out / "best.ckpt")["clock"]["best"]["mask_ap"] == 0.9


def test_a_set_and_a_run_may_have_names_in_gbk(train_set, tmp_path):
    data, out = (tmp_path / os.fsdecode(name.encode("gbk")) for name in ("果园", "训练"))
    shutil.copytree(train_set.parent, data)
    train(quick(steps=1), data / train_set.name, out)
    assert Segmenter(out).info.provenance.data == f"果园/{train_set.name}"
    assert list((out / "tensorboard").iterdir())
