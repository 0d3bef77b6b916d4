"""PointRCNN and PV-RCNN as wholes."""

import pickle

import pytest
import torch
from torch.testing import assert_close

from fullpoint.networks import create_model, design_of
from fullpoint_core.errors import InputError
from fullpoint_detection.driving.coding import encode
from fullpoint_detection.driving.points import label_points, one_hot
from fullpoint_detection.driving.refinement import Refinement, region_codes
from fullpoint_detection.driving.regions import Regions, match
from fullpoint_sparse.anchors import AnchorOutputs, direction_of
from tests.detection.roads import packed, road, small

each_detector = pytest.mark.parametrize("name", ["pointrcnn", "pvrcnn"])
each_backbone = pytest.mark.parametrize("backbone", ["pointnet2", "point_transformer", "fptransformer"])

NOTHING = torch.zeros(0, 3), torch.zeros(0, 1), torch.zeros(0, 7), torch.zeros(0)
OUT_OF_RANGE = torch.tensor([[-5.0, 0, 0], [5, 90, 0], [5, 0, 70]]), torch.ones(3, 1), *NOTHING[2:]
ONE_POINT = torch.tensor([[5.0, 0, 0]]), torch.ones(1, 1), *NOTHING[2:]
NO_BOX = *road()[:2], torch.tensor([[90.0, 0, 0, 4, 2, 2, 0]]), torch.zeros(1)  # none within range


def step(detector, *frames):
    inputs, truth = packed(*frames)
    losses = detector.loss(detector(*inputs, targets=truth), truth)
    losses["loss"].backward()
    return losses


@torch.no_grad()
def detect(detector, *frames):
    return detector.detect(detector.eval()(*packed(*frames)[0]))


def sure(chosen):
    return 40.0 * chosen - 20


def perfect_points(detector, first, scans, truth):
    labels = label_points(scans.pos, scans.sizes, truth)
    codes = detector.point_codes(labels.boxes, scans.pos, labels.classes) * labels.foreground[:, None]
    return first._replace(logits=sure(one_hot(labels.classes, 3)), codes=codes)


def perfect_anchors(detector, first, scans, truth):
    labels, keypoints = detector.anchors.label(truth), scans.pyramid
    codes = encode(labels.boxes, detector.anchors.anchors.view(-1, 7)) * (labels.classes >= 0)[..., None]
    codes[..., 6] += torch.pi * torch.randint(-1, 2, labels.classes.shape)  # which the loss cannot see
    directions = sure(one_hot(direction_of(labels.boxes[..., 6]), 2))
    foreground = label_points(keypoints.pos, keypoints.sizes, truth).foreground
    return first._replace(
        anchors=AnchorOutputs(sure(one_hot(labels.classes, 3)), codes, directions),
        keypoints=first.keypoints._replace(logits=sure(foreground[:, None])),
    )


@pytest.mark.parametrize(("name", "published"), [("pointrcnn", 4.04e6), ("pvrcnn", 13.12e6)])
def test_the_originals_have_their_published_sizes(name, published):
    with torch.device("meta"):
        count = sum(weight.numel() for weight in create_model(name).parameters())
    assert count == pytest.approx(published, abs=5000)


@pytest.mark.parametrize(("name", "perfect"), [("pointrcnn", perfect_points), ("pvrcnn", perfect_anchors)])
@torch.no_grad()
def test_perfect_outputs_cost_nothing_and_decode_to_the_true_boxes(name, perfect):
    detector, (inputs, truth) = small(name).eval(), packed(road(), road([1, 2], seed=1))
    outputs = detector(*inputs)
    first = perfect(detector, outputs.first, outputs.scans, truth)
    proposals = detector.choose_regions(first, outputs.scans, None)
    assert (match(proposals, truth).iou > 0.999).sum(1).tolist() == [4, 2]

    # Leave the second stage something to correct, and drop the regions whose ideal confidence is a fraction.
    boxes = proposals.boxes + torch.tensor([0.02, -0.01, 0.03, 0.04, 0.01, -0.02, 0.03])
    targets, iou = match(Regions(boxes, proposals.classes), truth)
    regions = Regions(boxes, proposals.classes.where((iou > 0.75) | (iou < 0.25), -1))
    refined = Refinement(regions, sure(iou > 0.75), region_codes(targets, boxes))
    outputs = outputs._replace(first=first, refined=refined)

    assert all(0 <= value < 1e-6 for value in detector.loss(outputs, truth).values())
    for found, true, classes in zip(detector.detect(outputs), truth.boxes, truth.classes, strict=True):
        true, classes = true[classes >= 0], classes[classes >= 0]
        nearest = torch.cdist(true, found.boxes).argmin(1)
        assert len(found) == len(true) and torch.equal(found.classes[nearest], classes)
        assert_close(found.boxes[nearest], true, atol=1e-4, rtol=0)


@each_detector
@each_backbone
def test_a_step_reaches_every_weight_and_repeats_exactly(name, backbone):
    first, second = (
        [step(detector, road(), road([0]))["loss"], *(weight.grad for weight in detector.parameters())]
        for detector in map(small, [name] * 2, [backbone] * 2)
    )
    assert all(value is not None and value.isfinite().all() for value in first)
    assert all(map(torch.equal, first, second))


@each_detector
def test_the_second_stage_trains_the_first_only_in_pvrcnn(name):
    detector, (inputs, truth) = small(name), packed(road())
    regions = Regions(truth.boxes + 0.05, truth.classes)
    detector.loss(detector(*inputs, regions=regions), truth)["corners"].backward()
    assert (next(detector.parameters()).grad is not None) == (name == "pvrcnn")


@each_detector
@pytest.mark.parametrize(
    "frames",
    [[NOTHING], [OUT_OF_RANGE], [ONE_POINT], [NO_BOX], [NOTHING, NO_BOX, NOTHING]],
    ids=["empty", "out of range", "one point", "no box", "empty beside full"],
)
def test_frames_without_objects_teach_the_background(name, frames):
    detector = small(name)
    losses = step(detector, *frames)
    assert losses["boxes"] == losses["refinement"] == losses["corners"] == 0 < losses["loss"] < torch.inf
    assert all(weight.grad.isfinite().all() for weight in detector.parameters())
    assert all(value.isfinite().all() for value in detector.state_dict().values())


@each_detector
def test_a_frame_gives_the_same_boxes_whatever_is_beside_it_or_out_of_range(name):
    detector, frame = small(name), road()
    (alone,) = detect(detector, frame)
    wider = [torch.cat([far[:2], near]) for far, near in zip(OUT_OF_RANGE[:2], frame, strict=False)]
    empty, other, outside, among = detect(detector, NOTHING, ONE_POINT, OUT_OF_RANGE, (*wider, *frame[2:]))
    assert len(alone) > 0 == len(empty) == len(outside) == len(detect(detector, NOTHING)[0])
    assert other.boxes.isfinite().all()
    assert_close(vars(among), vars(alone), atol=1e-4, rtol=1e-4)


@each_detector
def test_mixed_precision_keeps_boxes_in_float32(name):
    detector = small(name)
    with torch.autocast("cpu", torch.bfloat16):
        losses, (found,) = step(detector, road()), detect(detector, road())
    assert losses["loss"].dtype == found.boxes.dtype == torch.float32
    assert all(weight.grad.isfinite().all() for weight in detector.parameters())


@each_detector
def test_an_overflow_reaches_the_loss_where_training_can_skip_it(name):
    detector = small(name)
    with torch.no_grad():
        (detector.regress[-1] if name == "pointrcnn" else detector.anchors.predict).bias.fill_(torch.inf)
    assert not step(detector, road())["loss"].isfinite()


@each_detector
def test_a_loader_can_build_the_geometry(name):
    detector, ((pos, features, batch), _) = small(name).eval(), packed(road())
    scans = pickle.loads(pickle.dumps(detector.layout)).build(pos, batch).to("cpu")
    assert torch.equal(
        detector(pos, features, batch, scans).refined.codes, detector(pos, features).refined.codes
    )
    with pytest.raises(InputError, match="other points"):
        detector(pos[1:], features[1:], None, scans)


def test_pvrcnn_keeps_fewer_voxels_in_training():
    detector, pos = small("pvrcnn"), torch.rand(17_000, 3) * torch.tensor([14, 6, -3])
    assert len(detector.layout.build(pos).pyramid.voxels.centres(0)[0]) == 16_000
    assert len(detector.eval().layout.build(pos).pyramid.voxels.centres(0)[0]) > 16_000


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pointrcnn", {"extent": [0, 0, 0, 1, 1]}, "extent must be a list of 6"),
        ("pointrcnn", {"extent": [0, 0, 0, 1, -1, 1]}, "extent must list"),
        ("pointrcnn", {"region_points": 8}, "from 16 up"),
        ("pointrcnn", {"keypoints": 8}, "Unknown option"),
        ("pvrcnn", {"backbone": "mlp"}, "Choose from pointnet2"),
        ("pvrcnn", {"regions": 0}, "regions must be"),
        ("pvrcnn", {"voxel_widths": [16]}, "must list 5 widths"),
        ("pvrcnn", {"backbone": "fptransformer", "source_widths": [12] * 5}, "multiples of 8"),
        ("pvrcnn", {"voxel_size": [0.3, 0.3, 0.1]}, "whole, positive number of voxels"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(InputError, match=message):
        design_of(name, options)


@each_detector
def test_other_tasks_and_classes_are_refused(name):
    with pytest.raises(InputError, match="Choose from detection"):
        create_model(name, task="segmentation")
    with pytest.raises(InputError, match="classes must be 3"):
        create_model(name, classes=18)
