"""The model as Lightning trains it."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import lightning
import torch
from timm.optim import Muon
from torch import Tensor
from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.evaluation import evaluate
from zb_perception.inference.backends.interface import LoadedModel
from zb_perception.inference.segmenter import Segmenter
from zb_perception.io.coco import DataSet
from zb_training.data.batches import Batch
from zb_training.fitting.clock import Clock
from zb_training.fitting.cpu_speedups import Float32Muon
from zb_training.fitting.thresholds import choose_threshold
from zb_training.model.foundation import FROZEN_PREFIX
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.model.objective import training_losses
from zb_training.run import BEST, LAST, Run, describe, read_checkpoint
from zb_training.torch_backend import TorchBackend

_SAVE_EVERY_SECONDS = 60


@dataclass
class TrainState:
    """A run's progress. Checkpoints store these fields under the key `clock`, so their names must not change."""

    seconds: float = 0
    validations: int = 0
    best: dict[str, Any] | None = None
    finished: bool = False
    thresholds: dict[str, float] | None = None
    """As the latest validation chose them."""

    @classmethod
    def read(cls, checkpoint: Path) -> tuple["TrainState", int]:
        """Return a checkpoint's state and its number of steps, or the initial state if it does not exist yet."""
        if not checkpoint.exists():
            return cls(), 0
        saved = read_checkpoint(checkpoint)
        return cls(**saved["clock"]), saved["global_step"]


class Training(lightning.LightningModule):
    """Validates and saves by the clock rather than by epochs, so that a schedule fits any budget and data size."""

    def __init__(self, model: MaskRcnn, run: Run, val: DataSet | None, clock: Clock, state: TrainState) -> None:
        super().__init__()
        self.model, self.run, self.val, self.clock, self.state = model, run, val, clock, state
        self._saved_at = clock.seconds()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        schedule = self.model.recipe.schedule
        groups: dict[tuple[bool, bool], list[Tensor]] = {}
        for name, parameter in self.model.named_parameters():
            if not name.startswith(FROZEN_PREFIX):
                pretrained = name.startswith("backbone.") and not name.startswith("backbone.foundation.")
                groups.setdefault((pretrained, parameter.ndim > 1), []).append(parameter)
        settings = [
            {
                "params": parameters,
                "peak_lr": schedule.learning_rate * (schedule.backbone_rate if backbone else 1),
                "weight_decay": schedule.weight_decay * decays,
            }
            for (backbone, decays), parameters in groups.items()
        ]
        if schedule.optimiser == "sgd":
            return torch.optim.SGD(settings, momentum=schedule.momentum)
        if schedule.optimiser == "muon":
            kind = Float32Muon if self.trainer.precision == "32-true" else Muon
            return kind(settings, momentum=schedule.momentum, nesterov=True, betas=(0.9, 0.99))
        # A fused optimiser unscales fp16 gradients itself, too late for clipping.
        return torch.optim.AdamW(settings, betas=(schedule.momentum, 0.999), fused=self.trainer.precision != "16-mixed")

    def configure_gradient_clipping(self, optimizer: torch.optim.Optimizer, *_: Any, **__: Any) -> None:
        torch.nn.utils.clip_grad_norm_(self.parameters(), 10, foreach=True)

    def on_train_start(self) -> None:
        self._progress = self._agreed(self.clock.progress(self.global_step))
        layout, hidden = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}", None if self.trainer.is_global_zero else True
        self._bar = tqdm(total=100, initial=100 * self._progress, bar_format=layout, disable=hidden)

    def _agreed[T](self, value: T) -> T:
        """Return the first process's `value`. Each process has its own clock, but all must act at the same step."""
        return self.trainer.strategy.broadcast(value)

    def training_step(self, batch: Batch, _: int) -> Tensor:
        factor = self.clock.rate_factor(self.global_step, self._progress)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["peak_lr"] * factor
        losses = training_losses(self.model, *batch)
        total = torch.stack(list(losses.values())).sum()
        if not total.isfinite():
            raise ZbError(
                f"the loss is not a number at step {self.global_step}; lower schedule.learning_rate. "
                "Earlier checkpoints are intact"
            )
        if self.global_step % 10 == 0 and self.logger:
            values = {f"loss/{name}": loss.item() for name, loss in (losses | {"total": total}).items()}
            self.logger.log_metrics(values | {"rate_factor": factor}, self.global_step)
            self._bar.set_postfix(step=self.global_step, loss=f"{total.item():.2f}", refresh=False)
        return total

    def on_train_batch_end(self, *_: Any) -> None:
        save_due = self.clock.seconds() - self._saved_at > _SAVE_EVERY_SECONDS
        progress, save_due = self._agreed((self.clock.progress(self.global_step), save_due))
        self._progress, state = progress, self.state
        self._bar.update(min(100 * progress, 99.99) - self._bar.n)
        due = int(progress * self.model.recipe.schedule.validations)
        state.finished = self.trainer.should_stop = progress >= 1
        if due > state.validations or state.finished:
            started, state.validations = self.clock.seconds(), due
            self._validate()
            self._save(LAST)
            self.clock.reserve_seconds = 2 * (self.clock.seconds() - started) + 2
        elif save_due:
            self._save(LAST)

    def on_train_end(self) -> None:
        self._bar.close()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["clock"] = asdict(self.state)

    def _save(self, name: str) -> None:
        if not all(values.isfinite().all() for values in self.model.state_dict().values()):
            raise ZbError(f"the weights are not numbers at step {self.global_step}. Earlier checkpoints are intact")
        self._saved_at = self.state.seconds = self.clock.seconds()
        self.trainer.save_checkpoint(self.run.folder / name, weights_only=name == BEST)

    def _score(self, val: DataSet) -> dict[str, float]:
        info = describe(self.model, self.run.record.classes, self.run.record.provenance)
        scored = evaluate(Segmenter(LoadedModel(TorchBackend(self.model.eval()), info)), val)
        self.model.train()
        chosen = {name: choose_threshold(name, matches) for name, matches in scored.matches.items()}
        self.state.thresholds = {name: value for name, value in chosen.items() if value}
        scores = {key: scored.metrics[key] for key in ("box_ap", "box_ap50", "mask_ap", "mask_ap50")}
        if self.logger:
            self.logger.log_metrics({f"val/{key}": value for key, value in scores.items()}, self.global_step)
        line = ", ".join(f"{key} {value:.3f}" for key, value in scores.items())
        self._bar.write(f"step {self.global_step}: {line}", file=sys.stderr)
        return scores

    def _validate(self) -> None:
        if self.val is None:
            return
        scores = self._agreed(self._score(self.val) if self.trainer.is_global_zero else {})
        # AP over all IoU thresholds is steadier than AP50 on a small validation set.
        if self.state.best is None or scores["mask_ap"] >= self.state.best["mask_ap"]:
            self.state.best = scores | {"step": self.global_step}
            self._save(BEST)
