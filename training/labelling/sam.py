"""Masks for boxes, by SAM 2.1."""

import cv2
import numpy as np
import torch
from transformers import Sam2Model, Sam2Processor
from transformers.utils import logging

from zb_perception.errors import ZbError
from zb_perception.inference.paste import paste_mask
from zb_perception.instances import MaskCrop
from zb_training import hardware

_BOXES_AT_ONCE = 8
_MARGIN = 0.02


class Sam:
    """SAM 2.1, prompted with boxes."""

    def __init__(self, name: str, device: str) -> None:
        """`name` is a model on huggingface.co, or a folder. Only safetensors are read, and no code."""
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._device = hardware.choose_device(device)
        try:
            self._processor = Sam2Processor.from_pretrained(name)
            # By default, transformers fetches compiled kernels from the hub and runs them.
            model = Sam2Model.from_pretrained(name, use_safetensors=True, use_kernels=False)
            self._model = model.to(self._device).eval()
        except (OSError, ValueError) as error:
            raise ZbError(
                f"cannot load {name}; with no internet, give --sam a folder that holds it: {error}"
            ) from error

    @torch.inference_mode()
    def __call__(self, rgb: np.ndarray, boxes_xyxy: np.ndarray) -> list[MaskCrop | None]:
        """Return a mask inside each box, or None where SAM finds nothing."""
        size_hw, crops = (rgb.shape[0], rgb.shape[1]), []
        inputs = self._processor(images=rgb, input_boxes=[boxes_xyxy.tolist()], return_tensors="pt").to(self._device)
        with torch.autocast(
            self._device, enabled=hardware.choose_precision(self._device) == "bf16-mixed", dtype=torch.bfloat16
        ):
            features = self._model.get_image_embeddings(inputs["pixel_values"])
            logits = [
                self._model(image_embeddings=features, input_boxes=boxes, multimask_output=False).pred_masks[0, :, 0]
                for boxes in inputs["input_boxes"].split(_BOXES_AT_ONCE, 1)
            ]
        for box, values in zip(boxes_xyxy, torch.cat(logits).float().cpu().numpy(), strict=True):
            crop = paste_mask(values, [0, 0, size_hw[1], size_hw[0]], size_hw)
            crops.append(crop and _inside(crop, box))
        return crops


def _inside(crop: MaskCrop, box_xyxy: np.ndarray) -> MaskCrop | None:
    """Clip a mask to its box, and fill the pinholes that SAM leaves between berries."""
    margin = _MARGIN * (box_xyxy[2:] - box_xyxy[:2])
    left, top = np.maximum(np.floor(box_xyxy[:2] - margin) - (crop.x, crop.y), 0).astype(int).tolist()
    right, bottom = np.maximum(np.ceil(box_xyxy[2:] + margin) - (crop.x, crop.y), 0).astype(int).tolist()
    pixels = np.ascontiguousarray(crop.pixels[top:bottom, left:right]).view(np.uint8)
    if not pixels.any():
        return None
    contours = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    small = 0.02 * np.count_nonzero(pixels)
    holes = [contour for contour in contours if 0 < cv2.contourArea(contour, oriented=True) < small]
    cv2.drawContours(pixels, holes, -1, 1, cv2.FILLED)
    return MaskCrop.tight(pixels.view(bool), crop.x + left, crop.y + top)
