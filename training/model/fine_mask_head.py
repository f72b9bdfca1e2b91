"""Masks at stride 4 over the whole image, so that their detail does not depend on the size of the box.

The detail path runs once an image and gives a basis F. Each region then draws its mask from it:

    logit(p) = w . F(p) + b - g r(p)^2

w, b and g > 0 come from the box head. r is the Mahalanobis distance from the region's ellipse, which keeps a
neighbouring shoot of the same look out of the mask. The graph gives F and these terms, and leaves the drawing to
`zb_perception.inference.slot_masks`.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zb_training.model import ellipses
from zb_training.model.boxes import centres_and_sizes
from zb_training.model.detail_fusion import DetailFusion
from zb_training.model.integral_pooling import pool
from zb_training.model.layers import conv_relu, start_small
from zb_training.model.types import Pyramid, Regions, Truth, take
from zb_training.recipe import Recipe

_STRIDE = 4
_OUTSIDE_LOGIT = -16.0
# The loss looks at 4x4 windows of 2 px pitch: so many on the mask's outline, on its neighbours', and anywhere near.
_WINDOW, _PITCH = 4, 2.0
_ON_OUTLINE, _ON_NEIGHBOURS, _ANYWHERE = 16, 12, 28


def _cell_centres(logits: Tensor) -> tuple[Tensor, Tensor]:
    y, x = ((torch.arange(cells, device=logits.device) + 0.5) * _STRIDE for cells in logits.shape[-2:])
    return x, y[:, None]


def crop(logits: Tensor, boxes: Tensor) -> Tensor:
    """Blank the masks [B, R, h, w] outside their boxes."""
    x, y = _cell_centres(logits)
    x0, y0, x1, y1 = boxes[:, :, None, None].unbind(-1)
    columns, lines = (((t >= low) & (t <= high)).float() * 2 - 1 for t, low, high in ((x, x0, x1), (y, y0, y1)))
    ceiling = torch.minimum(columns * -_OUTSIDE_LOGIT, lines * -_OUTSIDE_LOGIT)
    return torch.minimum(logits.clamp(min=_OUTSIDE_LOGIT), ceiling)


def draw(basis: Tensor, terms: Tensor) -> Tensor:
    """Return mask logits [B, R, h, w] from the basis [B, h, w, C] and the terms [B, R, C + 6]."""
    drawn = (terms[..., :-6] @ basis.flatten(1, 2).transpose(1, 2)).float().unflatten(2, basis.shape[1:3])
    bias, centre_x, centre_y, p, q, r = terms[..., None, None, -6:].unbind(-1)
    x, y = _cell_centres(drawn)
    u, v = p * (x - centre_x) + q * (y - centre_y), r * (y - centre_y)
    return drawn + (bias - v * v) - u * u


class FineMaskHead(nn.Module):
    """Gives a mask basis for the image, and the terms with which each region draws its mask from it."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        config, channels, self.input_size = recipe.mask_head, recipe.mask_head.channels, recipe.input_size
        self.context = conv_relu(recipe.width(3), channels, 1, norm=True)
        self.fusion = DetailFusion(config.attention, channels, recipe.width(2), norm=True) if config.detail else None
        self.basis = conv_relu(channels, channels, 3, norm=True)
        self.kernel = nn.Linear(recipe.box_head.hidden, channels + 2)
        start_small(self.kernel)

    def parts(self, pyramid: Pyramid, regions: Regions, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Return the basis [B, H / 4, W / 4, C], and terms [B, R, C + 6]: w, b, centre, whitening times root g."""
        features = F.interpolate(self.context(pyramid[3]), scale_factor=2.0)
        basis = self.basis(features if self.fusion is None else self.fusion(features, pyramid[2]))
        kernel = self.kernel(hidden).float()
        shapes = (ellipses.from_boxes(regions.boxes) if regions.ellipses is None else regions.ellipses).detach()
        falloff = torch.stack(ellipses.whitening(shapes), -1) * (F.softplus(kernel[..., 1:2]) + 1e-12).sqrt()
        return basis.permute(0, 2, 3, 1), torch.cat([kernel[..., 2:], kernel[..., :1], shapes[..., :2], falloff], -1)

    def forward(self, pyramid: Pyramid, regions: Regions, hidden: Tensor) -> Tensor:
        """Logits [B, R, H / 4, W / 4]."""
        return draw(*self.parts(pyramid, regions, hidden))

    def sample(
        self, logits: Tensor, boxes: Tensor, truth: Truth, images: Tensor, instances: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Sample R masks for the loss. `images` and `instances` name their true masks.

        Return logits [R, windows, 4, 4] and their pixels [R, windows, 4, 4, 2]. The logits are interpolated as they
        will be on the robot, so they learn edges finer than their own grid.
        """
        count, device, (_, slots, length, _) = len(images), logits.device, truth.outlines.shape
        centre, size = centres_and_sizes(truth.boxes[images, instances, None])
        reach = size * 0.65 + _STRIDE
        points = truth.outlines.flatten(1, 2)[images]
        own = torch.arange(slots * length, device=device) // length == instances[:, None]
        near = ((points - centre).abs() < reach).all(-1) & truth.present[images].repeat_interleave(length, 1)
        picks = [(own.float(), _ON_OUTLINE), (near * torch.where(own, 0.05, 1.0) + 1e-6, _ON_NEIGHBOURS)]
        outlines = take(points, torch.cat([odds.multinomial(n, replacement=True) for odds, n in picks], 1))
        anywhere = centre + reach * (2 * torch.rand(count, _ANYWHERE, 2, device=device) - 1)
        middles = torch.cat([outlines + 1.5 * torch.randn_like(outlines), anywhere], 1)
        steps = (torch.arange(_WINDOW, device=device) - (_WINDOW - 1) / 2) * _PITCH
        places = middles[:, :, None, None] + torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
        x, y = places.flatten(2, 3).unbind(-1)
        grid = torch.stack([x * (2 / self.input_size[1]), y * (2 / self.input_size[0])], -1) - 1
        sampled = F.grid_sample(logits[:, None], grid, padding_mode="border", align_corners=False)
        return sampled.reshape(places.shape[:-1]), places

    def spans(self, boxes: Tensor) -> Tensor:
        """Return the rectangles that the logits cover, which is the whole input."""
        return boxes.new_tensor([0, 0, *self.input_size[::-1]]).expand_as(boxes)

    def within_boxes(self, logits: Tensor, boxes: Tensor, size: int) -> Tensor:
        """Return mask probabilities pooled over each box, [B * R, 1, size, size]."""
        masks = logits.flatten(0, 1)[:, None].sigmoid()
        return pool(masks, boxes.reshape(-1, 1, 4), size, _STRIDE).squeeze(-1)
