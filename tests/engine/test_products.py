import pytest
import torch

from editsuite.engine.products import FrozenWeight, supports_repacking


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_widened_product_and_its_gradient_are_the_exact_ones_rounded(dtype):
    draw = torch.Generator().manual_seed(0)
    x, weight, bias, grad = (
        torch.randn(shape, generator=draw).to(dtype) for shape in [(5, 64), (64, 9), (9,), (5, 9)]
    )
    frozen = FrozenWeight(weight, bias, repack=False)
    frozen.widen = True
    y = frozen(x.requires_grad_())
    y.backward(grad)
    torch.testing.assert_close(y, (x.double() @ weight.double() + bias).to(dtype))
    torch.testing.assert_close(x.grad, (grad.double() @ weight.double().T).to(dtype))


@pytest.mark.skipif(not supports_repacking(torch.device("cpu"), torch.float32), reason="needs oneDNN")
@pytest.mark.parametrize("repack", [False, True])
@pytest.mark.parametrize("layout", ["in by out", "out by in", "a slice"])
def test_onednn_gives_the_product_and_its_gradient_in_any_layout(repack, layout):
    draw = torch.Generator().manual_seed(0)
    x, weight, bias, grad = (torch.randn(shape, generator=draw) for shape in [(5, 64), (64, 9), (9,), (5, 9)])
    stored = {
        "in by out": weight,
        "out by in": weight.T.contiguous().T,
        "a slice": weight.repeat(1, 2)[:, :9],
    }
    frozen = FrozenWeight(stored[layout], bias, repack)
    frozen.always_onednn = True
    y = frozen(x.requires_grad_())
    y.backward(grad)
    torch.testing.assert_close(y, x @ weight + bias)
    torch.testing.assert_close(x.grad, grad @ weight.T)
