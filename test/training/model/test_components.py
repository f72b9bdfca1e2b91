import copy

import pytest
import torch
from helpers import QUICK
from torch import nn
from torch.overrides import TorchFunctionMode

from zb_training.fitting.cpu_speedups import use_fast_depthwise
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.model.rpn import Rpn
from zb_training.model.sk_attention import SkAttention
from zb_training.recipe import load_recipe


@pytest.mark.parametrize("choice", [0, 1, 2])
def test_sk_attention_selects_among_kernels_of_1_3_and_5(choice):
    attention, features = SkAttention(4, norm=False), torch.randn(2, 4, 9, 9)
    nn.init.zeros_(attention.select.weight)
    attention.select.bias.data = 50.0 * (torch.arange(12) // 4 == choice)
    assert attention.split[choice][0].kernel_size == (2 * choice + 1,) * 2
    torch.testing.assert_close(attention(features), attention.split[choice](features))


def test_the_pruning_recipe_has_the_papers_anchors():
    anchors = Rpn(load_recipe("branch-resnext")).anchors
    shapes = set(map(tuple, (anchors[:, 2:] - anchors[:, :2]).round().unique(dim=0).tolist()))
    assert shapes >= {(128, 128), (128, 512), (512, 128)}


@pytest.mark.parametrize(("kernel", "stride", "size"), [(5, 1, 8), (5, 2, 8), (3, 2, 9), (7, 1, 5), (5, 2, 7)])
def test_the_fast_depthwise_gradients_are_the_plain_ones(kernel, stride, size):
    plain = nn.Conv2d(4, 4, kernel, stride, kernel // 2, groups=4, bias=False)
    model, x = nn.Sequential(copy.deepcopy(plain)), torch.randn(2, 4, size, size + 3, requires_grad=True)
    use_fast_depthwise(model)
    (fast,) = model
    assert type(fast) is not nn.Conv2d
    expected, actual = (torch.autograd.grad(conv(x).square().sum(), (x, conv.weight)) for conv in (plain, fast))
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


class NoHostData(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function not in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor), function
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("name", ["lite", "strong", "cluster-swin", "branch-resnext"])
def test_inference_could_be_captured_as_a_cuda_graph(name):
    """Meta tensors hold no values, so a shape or a branch that depends on one raises, as does a stray CPU tensor."""
    with torch.device("meta"):
        model = MaskRcnn(load_recipe(name, {"mask_head.scoring": True}), 3).eval()
        images = torch.zeros(2, *model.recipe.input_size, 3, dtype=torch.uint8)
    with NoHostData():
        assert model.to("meta")(images).class_probs.shape == (2, model.recipe.box_head.detections, 3)


def test_images_in_a_batch_do_not_affect_each_other():
    torch.manual_seed(0)
    model, images = MaskRcnn(load_recipe("lite", QUICK), 2), torch.randint(255, (3, 64, 96, 3), dtype=torch.uint8)
    for _ in range(30):  # Fresh batch-norm statistics would flatten every score into a tie.
        model(images)
    model.eval()
    for together, alone in zip(model(images)[:2], model(images[2:])[:2], strict=True):
        torch.testing.assert_close(together[2:, :4], alone[:, :4], atol=1e-3, rtol=1e-3)
