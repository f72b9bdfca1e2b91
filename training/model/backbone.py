"""A timm network as the source of C2 to C5."""

import logging
from typing import Any, Self

import timm
import torch
from timm.layers import LayerNorm2d
from torch import Tensor, nn

from zb_perception.errors import ZbError
from zb_training.model.foundation import Foundation
from zb_training.recipe import Recipe

_STRIDES = [4, 8, 16, 32]


class Backbone(nn.Module):
    """Normalises uint8 images, and gives C2 to C5 at strides 4 to 32."""

    mean: Tensor
    gain: Tensor

    def __init__(self, recipe: Recipe, pretrained: bool) -> None:
        super().__init__()
        self.config, name, foundation = recipe.backbone, recipe.backbone.name, recipe.backbone.foundation
        if not timm.is_model(name):
            raise ZbError(f"backbone.name: timm has no model {name}")
        # timm warns that the classifier's weights go unused, which is the intention.
        logging.getLogger("timm").setLevel(logging.ERROR)
        # Swin fixes its attention masks, and would shrink its windows, for the size that it is told.
        options: dict[str, Any] = (
            {"img_size": recipe.input_size, "always_partition": True} if name.startswith("swin_") else {}
        )
        # Beside a foundation backbone, only the stem is used. timm's getter drops the later stages' weights.
        options |= (
            {"out_indices": (-4, -3), "feature_cls": "getter"} if foundation else {"out_indices": (-4, -3, -2, -1)}
        )
        try:
            body: Any = timm.create_model(name, pretrained=pretrained, features_only=True, **options)
        except (OSError, RuntimeError) as error:
            raise ZbError(f"cannot load the backbone {name}: {error}") from error
        if (strides := body.feature_info.reduction()) != (expected := _STRIDES[: len(options["out_indices"])]):
            raise ZbError(f"backbone {name} has strides {strides}, expected {expected}")
        self.body = body
        self.channels: list[int] = body.feature_info.channels()
        self.foundation = (
            Foundation(foundation, self.channels[1], recipe.input_size, pretrained) if foundation else None
        )
        self.channels += self.foundation.channels if self.foundation else ()
        self.channels_last = getattr(body, "output_fmt", None) == "NHWC"
        self.norms = nn.ModuleList(LayerNorm2d(c) if self.config.norm_outputs else nn.Identity() for c in self.channels)
        self.register_buffer("mean", 255 * torch.tensor(body.pretrained_cfg["mean"]).view(1, 3, 1, 1))
        self.register_buffer("gain", 1 / (255 * torch.tensor(body.pretrained_cfg["std"]).view(1, 3, 1, 1)))
        if self.config.freeze_stem and self.config.pretrained:
            self._freeze_stem(recipe.input_size)

    def _freeze_stem(self, size_hw: tuple[int, int]) -> None:
        """Freeze the parameters that C2 depends on. timm's families give the stem's layers different names."""
        parameters = list(self.body.parameters())
        with torch.inference_mode(False), torch.enable_grad():
            c2 = self.body.eval()(torch.zeros(1, 3, *size_hw))[0]
            gradients = torch.autograd.grad(c2.sum(), parameters, allow_unused=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.requires_grad_(gradient is None)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        all_norms = self.config.freeze_norm and self.config.pretrained
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d) and (all_norms or not module.weight.requires_grad):
                module.eval()
        return self

    def forward(self, images: Tensor) -> list[Tensor]:
        """RGB uint8 [B, H, W, 3] to four feature maps."""
        # TensorRT cannot transpose uint8, so the cast comes first.
        normalised = (images.float().permute(0, 3, 1, 2) - self.mean) * self.gain
        stages = [stage.permute(0, 3, 1, 2) if self.channels_last else stage for stage in self.body(normalised)]
        if self.foundation:
            stages += self.foundation(normalised, stages[1])
        return [norm(stage) for norm, stage in zip(self.norms, stages, strict=True)]
