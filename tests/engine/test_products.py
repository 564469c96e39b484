import pytest
import torch

from editsuite.engine.products import FrozenWeight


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
