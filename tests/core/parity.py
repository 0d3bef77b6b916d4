"""Compare any path of a module with its plain path in float64."""

import copy

import torch

from fullpoint_core.paths import use_path


def scramble(module):
    """Move batch norms off their initial values, negative scales included, so that no term can hide."""
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm1d):
            with torch.no_grad():
                if part.affine:
                    part.weight.uniform_(0.5, 1.5).mul_(
                        torch.where(torch.rand_like(part.weight) < 0.3, -1, 1)
                    )
                    part.bias.uniform_(-0.5, 0.5)
                part.running_mean.uniform_(-0.2, 0.2)
                part.running_var.uniform_(0.5, 1.5)
    return module


def observe(module, x, call, *, path, dtype=torch.float32, device="cpu", training=True, half=False):
    """Everything that a pass of `call(module, x)` produces, by name, as float64 on the CPU."""
    module = copy.deepcopy(module).to(device, dtype).train(training)
    use_path(module, path)
    x = x.detach().to(device, dtype).requires_grad_()
    with torch.autocast(x.device.type, torch.bfloat16, enabled=half):
        out = call(module, x)
    direction = torch.randn(out.shape, generator=torch.Generator().manual_seed(1))
    (out * direction.to(device, dtype)).sum().backward()
    seen = {"output": out, "gradient of the input": x.grad}
    seen |= {f"gradient of {name}": weight.grad for name, weight in module.named_parameters()}
    seen |= {name: buffer.clone() for name, buffer in module.named_buffers()}
    with torch.no_grad(), torch.autocast(x.device.type, torch.bfloat16, enabled=half):
        seen["inference"] = call(module.eval(), x)
    return {name: value.detach().cpu().double() for name, value in seen.items()}


def assert_matches_plain(module, x, call, *, tolerance, training=True, **options):
    """Outputs, every gradient and every running statistic agree to `tolerance`, relative to their norm.

    `call` gets tensors on the device under test, and must move its geometry to `x.device` itself.
    """
    expected = observe(module, x, call, path="plain", dtype=torch.float64, training=training)
    actual = observe(module, x, call, training=training, **options)
    # Some gradients cancel exactly. Their rounding noise is judged against the size of a typical gradient.
    # Outputs and statistics have none of the jumps that a flipped ReLU gives a gradient, so they stay close.
    typical = torch.stack([value.norm() for name, value in expected.items() if "gradient" in name]).median()
    for name, value in expected.items():
        size, allowed = value.norm(), tolerance if "gradient" in name else min(tolerance, 0.02)
        if "gradient" in name:
            size = max(size, typical * (1 if size < 1e-6 * typical else 0.25))
        error = (actual[name] - value).norm()
        assert error <= allowed * size, f"{name}: off by {error:.2e} in {size:.2e}"
