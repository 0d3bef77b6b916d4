import math

import pytest
import torch

from fullpoint_detection.losses import cross_entropy, focal, mean_where, smooth_l1


def test_focal_loss_by_hand():
    logits = torch.tensor([0.0, 0.0, math.log(3), math.log(3)])  # probabilities 1/2 and 3/4
    expected = [
        0.25 * (1 / 2) ** 2 * math.log(2),
        0.75 * (1 / 2) ** 2 * math.log(2),
        0.25 * (1 / 4) ** 2 * math.log(4 / 3),
        0.75 * (3 / 4) ** 2 * math.log(4),
    ]
    assert focal(logits, torch.tensor([True, False, True, False])).tolist() == pytest.approx(expected)


def test_focal_loss_of_a_confident_mistake_keeps_its_gradient():
    logits = torch.tensor([-200.0, 200.0], requires_grad=True)
    focal(logits, torch.tensor([1, 0])).sum().backward()
    assert logits.grad.tolist() == [-0.25, 0.75]


def test_smooth_l1_by_hand():
    assert smooth_l1(torch.tensor([0.0, -0.25, 0.5, -2.0]), beta=0.5).tolist() == [0, 0.0625, 0.25, 1.75]


def test_cross_entropy_takes_classes_on_the_last_axis():
    logits = torch.tensor([[[1.0, 3.0], [2.0, 2.0]]]).log()
    expected = [math.log(4 / 3), math.log(2)]
    assert cross_entropy(logits, torch.tensor([[1, 0]]))[0].tolist() == pytest.approx(expected)


def test_a_mean_over_nothing_is_zero_with_zero_gradients():
    values = torch.tensor([1.0, 2.0, 6.0], requires_grad=True)
    assert mean_where(values, torch.tensor([False, True, True])) == 4
    nothing = mean_where(values, torch.zeros(3, dtype=torch.bool))
    nothing.backward()
    assert nothing == 0 and values.grad.tolist() == [0, 0, 0]
