"""The peers, each as a function from a frame to masks.

Their COCO weights are not used. The time of a network does not depend on its weights, but that of its mask stage
depends on the number of detections, so each peer is made to give as many as `lite` found in the same frame.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.models.detection import maskrcnn_resnet50_fpn

from zb_perception.inference.cpu import import_openvino

Contender = Callable[[int], int]
"""Segments the frame of that index, and returns the number of masks."""


def _import_yolo(scratch: Path) -> Any:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(scratch))
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import_openvino()
    import ultralytics

    ultralytics.settings.update(sync=False)
    return ultralytics.YOLO


def _untrained_yolo(yolo: Any, frames: list[np.ndarray], size_hw: tuple[int, int], path: Path) -> None:
    """One class. Fresh batch-norm statistics would flatten all scores into a tie, so they are measured on frames."""
    from ultralytics.nn.tasks import SegmentationModel

    torch.manual_seed(0)
    model = yolo("yolo26n-seg.yaml")
    model.model = SegmentationModel("yolo26n-seg.yaml", nc=1, verbose=False).train()
    for module in model.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        batch = torch.from_numpy(np.stack(frames[:8])).permute(0, 3, 1, 2) / 255
        model.model(torch.nn.functional.interpolate(batch, size_hw))
    model.model.task = "segment"
    model.save(path)


def _yolo_contender(model: Any, frames: list[np.ndarray], counts: list[int], **options: Any) -> Contender:
    """Each frame gets the confidence threshold that lets through the wanted number of detections."""
    options |= {"device": "cpu", "verbose": False, "retina_masks": False}
    bgr, thresholds = [np.ascontiguousarray(frame[..., ::-1]) for frame in frames], []
    for frame, count in zip(bgr, counts, strict=True):
        scores = model.predict(frame, conf=1e-6, max_det=count + 1, **options)[0].boxes.conf
        thresholds.append(float(scores[-2:].mean()) if count else 1.0)

    def segment(index: int) -> int:
        # Straight to the predictor, which skips the merging of options that `predict` repeats on every call.
        model.predictor.args.conf, model.predictor.args.max_det = thresholds[index], max(counts[index], 1)
        masks = model.predictor(bgr[index])[0].masks
        return 0 if masks is None else len(masks.data)

    return segment


def yolo_contenders(
    frames: list[np.ndarray], counts: list[int], size_hw: tuple[int, int], scratch: Path
) -> Iterator[tuple[str, Contender]]:
    """YOLO26n-seg with masks left at the network's size, with each of its two heads."""
    yolo = _import_yolo(scratch)
    for head, nms in (("NMS", None), ("NMS-free", False)):
        weights = scratch / f"yolo26n-seg-{head}.pt"
        _untrained_yolo(yolo, frames, size_hw, weights)
        for runtime, kind in (("PyTorch", None), ("ONNX Runtime", "onnx"), ("OpenVINO", "openvino")):
            path = yolo(weights).export(format=kind, imgsz=size_hw, nms=nms) if kind else weights
            contender = _yolo_contender(yolo(path, task="segment"), frames, counts, imgsz=size_hw, nms=nms)
            yield f"YOLO26n-seg, {runtime}, {head}", contender


def torchvision_contender(frames: list[np.ndarray], counts: list[int], size_hw: tuple[int, int]) -> Contender:
    torch.manual_seed(0)
    sizes = {"min_size": min(size_hw), "max_size": max(size_hw)}
    model = maskrcnn_resnet50_fpn(weights=None, weights_backbone=None, num_classes=2, box_score_thresh=0, **sizes)
    tensors = torch.from_numpy(np.stack(frames[:2])).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
        model.backbone(model.transform.eval()(list(tensors))[0].tensors)
    model.eval()

    @torch.inference_mode()
    def segment(index: int) -> int:
        model.roi_heads.detections_per_img = counts[index]
        return len(model([torch.from_numpy(frames[index]).permute(2, 0, 1) / 255])[0]["masks"] > 0.5)

    return segment
