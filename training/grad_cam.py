"""Grad-CAM (Selvaraju et al., 2017), as in the cluster paper's figure 10, with a weight for each place.

    heat = sum over channels k of ReLU(dy / dA_k * A_k)

A is one stage of the backbone, and y the summed scores of the detections. The paper averages the gradient over the
image. A detector's is local, and a stage with no final ReLU has both signs, so that average can cancel to no heat.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.inference.letterbox import letterbox
from zb_perception.io import atomic
from zb_perception.io.images import PHOTO_SUFFIXES, read_photo, write_photo
from zb_perception.io.sources import OutputNames, find_media
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.run import Run


def grad_cam(model: MaskRcnn, rgb: np.ndarray, stage: int, class_index: int | None = None) -> np.ndarray:
    """Return heat from 0 to 1 at the photo's size, for backbone stage C2 to C5. It is zero if nothing is detected."""
    canvas = np.empty((*model.recipe.input_size, 3), np.uint8)
    scale_x, scale_y = letterbox(rgb, canvas)
    with torch.no_grad():
        stages = model.backbone(torch.from_numpy(canvas)[None])
    activations = stages[stage - 2].requires_grad_()
    found = model.detect(stages)
    chosen = found.scores >= model.recipe.score_threshold
    if class_index is not None:
        chosen &= found.class_probs.argmax(-1) == class_index
    (gradient,) = torch.autograd.grad((found.scores * chosen).sum(), activations, allow_unused=True)
    if gradient is None:
        raise ZbError(f"this model's scores do not depend on stage {stage}; choose a later one")
    heat = (gradient * activations).relu().sum(1)[0].detach().numpy()
    heat = cv2.resize(heat, canvas.shape[1::-1])[: round(rgb.shape[0] * scale_y), : round(rgb.shape[1] * scale_x)]
    return cv2.resize(heat / max(heat.max(), 1e-20), rgb.shape[1::-1])


def explain(folder: Path, paths: Sequence[Path], out: Path, stage: int, class_name: str | None) -> dict[str, Any]:
    """Write a heat map of each photo into the new folder `out`, from the run in `folder`."""
    atomic.refuse_to_overwrite(out)
    if folder.is_file():
        raise ZbError(f"{folder}: Grad-CAM needs gradients, so it reads a training run rather than a model file")
    model, info = Run.open(folder).load()
    if class_name is not None and class_name not in info.classes:
        raise ZbError(f"the model has no class {class_name}; its classes are {', '.join(info.classes)}")
    model.requires_grad_(False)
    photos, names, blank = find_media(paths, PHOTO_SUFFIXES), OutputNames(), []
    for source, name in tqdm(photos.items(), unit="photo", disable=None):
        rgb = read_photo(source)
        heat = grad_cam(model, rgb, stage, info.classes.index(class_name) if class_name else None)
        colours = cv2.cvtColor(cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_JET), cv2.COLOR_BGR2RGB)
        write_photo(out / names.claim(name, ".jpg"), cv2.addWeighted(rgb, 0.55, colours, 0.45, 0))
        blank += [str(name)] * (not heat.any())
    return {"images": len(photos), "without_heat": blank, "out": str(out)}
