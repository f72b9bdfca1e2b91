"""`zb train`: start or resume a run."""

import logging
import math
import signal
import tempfile
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import lightning
import torch
from filelock import FileLock, Timeout
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch.utils.data import DataLoader

from zb_perception.common.memory import keep_freed_memory
from zb_perception.errors import ZbError
from zb_perception.evaluation import check_classes
from zb_perception.io import atomic
from zb_perception.io.coco import DataSet, read_data_set
from zb_perception.io.file_names import ascii_alias
from zb_training import hardware
from zb_training.data.anchors import with_clustered_anchors
from zb_training.data.batches import Batches
from zb_training.data.input_size import with_input_size
from zb_training.data.leaks import refuse_leak
from zb_training.data.on_disk import PhotosOnDisk
from zb_training.fitting import cpu_speedups
from zb_training.fitting.clock import Clock
from zb_training.fitting.distributed import World
from zb_training.fitting.lightning_module import Training, TrainState
from zb_training.fitting.record import new_record, same_run
from zb_training.fitting.teacher import ANNOTATIONS, Teacher
from zb_training.labelling.names import near_miss_warnings
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.recipe import Recipe
from zb_training.run import BEST, LAST, RECORD, TAUGHT, Run, read_checkpoint
from zb_training.weights import starting_weights

_log = logging.getLogger(__name__)


class _SafeCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        try:
            with atomic.replacing(Path(path)) as scratch:
                torch.save(checkpoint, scratch)
        except (OSError, RuntimeError) as error:
            raise ZbError(
                f"cannot write {path} (is the disk full?). Earlier checkpoints are intact: {error}"
            ) from error

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path))


def _with_drawn_classes(data: DataSet, val: DataSet | None, out: Path) -> DataSet:
    """Drop the classes that a labelling tool lists and nobody has drawn. A resumed run keeps those it began with."""
    if (out / LAST).exists():
        return replace(data, classes=Run.open(out).record.classes)
    photos = (*data.photos, *(val.photos if val else ()))
    drawn = {label.class_name for photo in photos for label in photo.labels if not label.crowd}
    if dropped := [name for name in data.classes if name not in drawn]:
        _log.warning("the model will not have these classes, which have no instance: %s", ", ".join(dropped))
    return replace(data, classes=tuple(name for name in data.classes if name in drawn))


def _fit(training: Training, data: DataSet, taught: DataSet | None, device: str, step: int, world: World) -> None:
    folder = training.run.folder
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    batches = Batches(data, training.model.recipe, (step, world.rank), taught)
    if device == "cpu":
        keep_freed_memory(everything=True)
        cpu_speedups.use_fast_depthwise(training.model)
    workers = hardware.loader_workers(device) // world.on_this_machine
    with warnings.catch_warnings(), ascii_alias(folder) as alias:
        warnings.filterwarnings("ignore", module="lightning")
        trainer = lightning.Trainer(
            accelerator=device,
            devices=world.on_this_machine,
            num_nodes=world.size // world.on_this_machine,
            # A batch with no object leaves some heads unused.
            strategy="ddp_find_unused_parameters_true" if world.size > 1 else "auto",
            use_distributed_sampler=False,
            precision=hardware.choose_precision(device),
            max_epochs=-1,
            benchmark=True,
            logger=TensorBoardLogger(alias, name="tensorboard", version="", default_hp_metric=False),
            plugins=[_SafeCheckpoints(), TorchElasticEnvironment() if world.size > 1 else LightningEnvironment()],
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        loader = DataLoader(batches, batch_size=None, num_workers=workers, pin_memory=device == "cuda")
        try:
            trainer.fit(training, loader, ckpt_path=folder / LAST if step else None)
        except SIGTERMException:  # Lightning would exit with 0, and a script would go on to export half a run.
            raise SystemExit(128 + signal.SIGTERM) from None


def _claim(run: Run, stack: ExitStack) -> None:
    """Make the run's folder, and keep other trainings out of it until `stack` closes."""
    if not (run.folder / LAST).exists():
        run.write_record()
    try:
        stack.enter_context(FileLock(run.folder / ".lock", timeout=0))
    except Timeout as error:
        raise ZbError(f"another process is training {run.folder}") from error
    for leftover in run.folder.glob(f"{atomic.PARTIAL_PREFIX}*"):
        leftover.unlink()


def _fitted(recipe: Recipe, data: DataSet, out: Path) -> Recipe:
    """Fit the recipe's input size and anchors to the data. A resumed run keeps those that it began with."""
    if recipe.fit_to_data and (out / LAST).exists():
        stored = Run.open(out).record.recipe
        anchors = stored.rpn.model_dump(include={"anchor_sizes", "anchor_ratios"})
        return recipe.model_copy(update={"input_size": stored.input_size, "rpn": recipe.rpn.model_copy(update=anchors)})
    if recipe.fit_to_data:
        recipe = with_input_size(recipe, data)
        _log.info("the input is %d wide and %d high, to suit the photos", *recipe.input_size[::-1])
    return with_clustered_anchors(recipe, data) if recipe.fit_to_data or recipe.rpn.cluster_anchors else recipe


def _taught(teacher: Teacher, out: Path, world: World) -> DataSet:
    """Return the set that the teacher labels, which is kept in the run. The first process makes it."""
    with closing(teacher):
        while not (path := out / TAUGHT / ANNOTATIONS).exists():
            if world.rank == 0:
                teacher.label(path.parent)
            else:
                time.sleep(1)
    return read_data_set(path)


def train(
    recipe: Recipe,
    data_path: Path,
    out: Path,
    val_path: Path | None = None,
    minutes: float | None = None,
    device: str = "auto",
    *,
    teacher: Path | None = None,
    unlabelled: Sequence[Path] = (),
) -> dict[str, Any] | None:
    """Train into the folder `out`, going on from its last checkpoint if it has one.

    The model `teacher` labels the `unlabelled` photos, videos and bags, which then make up a share of each batch.
    Returns a summary; under `torchrun`, in the first process only.
    """
    if bool(teacher) != bool(unlabelled):
        raise ZbError("--teacher and --unlabelled go together: the one labels the other")
    schedule, world = recipe.schedule, World.current()
    clock = Clock(schedule, minutes and 60 * minutes, schedule.steps)
    device = hardware.choose_device(device)
    data, val = read_data_set(data_path), read_data_set(val_path) if val_path else None
    check_classes(data, data.classes)
    if val:
        check_classes(val, data.classes)
        if world.rank == 0 and not (out / LAST).exists():
            refuse_leak(data, val)
    data = _with_drawn_classes(data, val, out)
    for sentence in near_miss_warnings(data.classes):
        _log.warning("%s", sentence)
    if schedule.epochs:
        clock.steps = math.ceil(schedule.epochs * len(data.photos) / (schedule.batch_size * world.size))
    recipe.thresholds(data.classes)  # A misspelt class fails now, not after the training.
    recipe = _fitted(recipe, data, out)
    state, step = TrainState.read(out / LAST)
    # A run that is killed between its two checkpoints has a better model than the last one knows of.
    state.best = TrainState.read(out / BEST)[0].best
    start = None if step else starting_weights(recipe)
    labeller = Teacher(teacher, unlabelled, data.classes) if teacher else None
    run = Run(out, new_record(recipe, data, val, minutes, device, start, labeller))
    if (out / RECORD).exists():
        stored = same_run(out, run.record)
        run = stored if step else run
    elif world.rank == 0:
        atomic.refuse_to_overwrite(out)
    if state.finished:
        _log.info("%s is already finished", out)
    else:
        if step:
            _log.info("resuming from step %d", step)
        lightning.seed_everything((schedule.seed + step + world.rank * 2**20) % 2**32, verbose=False)
        if start:
            model = start.build(run.record.recipe, data.classes)
        else:
            model = MaskRcnn(run.record.recipe, len(data.classes), pretrained=recipe.backbone.pretrained and not step)
        model.train().to(memory_format=torch.channels_last)
        clock.earlier_seconds = state.seconds
        training = Training(model, run, val, clock, state)
        with ExitStack() as stack:
            if world.rank == 0:
                _claim(run, stack)
            with clock.paused():
                taught = _taught(labeller, out, world) if labeller else None
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            data = replace(data, photos=PhotosOnDisk(data.photos, scratch / "labels"))
            taught = taught and replace(taught, photos=PhotosOnDisk(taught.photos, scratch / "taught"))
            _fit(training, data, taught, device, step, world)
        step = training.global_step
    summary = {"run": str(out), "steps": step, "minutes": round(state.seconds / 60, 2), "best": state.best}
    return None if world.rank else summary
