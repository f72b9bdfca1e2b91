"""`strong` beside RF-DETR-Seg Nano, at a like pixel count and on the same runtime. Needs the extra `sam`.

python benchmarks/strong_speed.py

The peer has random weights, which do not change its time, so this says nothing of accuracy. It is timed for its network
alone. `strong` is timed from a 720p frame to full-size masks.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import typer
from transformers import RfDetrConfig, RfDetrDinov2Config, RfDetrForInstanceSegmentation

from zb_perception import Segmenter
from zb_perception.apps.bench import demo_frames
from zb_perception.evaluation.text import table
from zb_perception.inference.backends.cpu import has_bf16
from zb_perception.inference.backends.telemetry import import_openvino
from zb_training.export.exporter import export

PEER_SIDE, OUR_HW = 312, (256, 384)


class Nano(torch.nn.Module):
    """With the sizes of `RFDETRSegNanoConfig` in rfdetr 1.14. What only training needs is pruned on export."""

    def __init__(self) -> None:
        super().__init__()
        stages = {"hidden_size": 384, "num_attention_heads": 6, "out_indices": [3, 6, 9, 12]}
        backbone = RfDetrDinov2Config(image_size=PEER_SIDE, patch_size=12, num_windows=1, **stages)
        config = RfDetrConfig(backbone_config=backbone, decoder_layers=4, decoder_n_points=2, num_queries=100)
        self.model = RfDetrForInstanceSegmentation(config)

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.model(pixels)
        return outputs.logits, outputs.pred_boxes, outputs.pred_masks


def main(rounds: int = 20) -> None:
    frame, openvino, works = demo_frames(1280)[0], import_openvino(), dict[str, Callable[[], object]]()
    pixels = torch.randn(1, 3, PEER_SIDE, PEER_SIDE)
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(Nano().eval(), (pixels,), peer := Path(folder, "peer.onnx"), verbose=False)
        export(Path("strong-starter"), ours := Path(folder, "strong.onnx"), overrides={"input_size": OUR_HW})
        for name, hint in (("fp32", "f32"), *[("bf16", "bf16")] * has_bf16()):
            segmenter = Segmenter(ours, "cpu", precision="fp32" if name == "fp32" else "auto")
            config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": hint}
            works[f"strong, {name}"] = partial(segmenter, frame)
            works[f"RF-DETR-Seg Nano, {name}"] = partial(
                openvino.Core().compile_model(peer, "CPU", config), pixels.numpy()
            )
    ms: dict[str, list[float]] = {name: [] for name in works}
    for name, work in [*works.items()] * rounds:
        started = time.perf_counter()
        work()
        ms[name].append(1000 * (time.perf_counter() - started))
    print(table(["", "median ms"], [[name, f"{np.median(values):.0f}"] for name, values in ms.items()]))


if __name__ == "__main__":
    typer.run(main)
