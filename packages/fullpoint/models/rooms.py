"""A trained model of rooms or any other scenes. It checks a scan, and labels it in people's own codes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from fullpoint.compatibility import check_scan, only_inputs
from fullpoint.model_folder import ModelCard
from fullpoint.models import TrainedModel, check_cloud
from fullpoint.models.predictor import ScenePredictor
from fullpoint.settings import Precision
from fullpoint.units import in_metres
from fullpoint_core.errors import InputError
from fullpoint_datasets.cloud import IGNORE, Cloud
from fullpoint_datasets.formats.scan import CHUNK_POINTS, Scan
from fullpoint_datasets.spill import spill_in
from fullpoint_datasets.survey import survey


@dataclass(frozen=True, eq=False)
class Prediction:
    """For each point, in the cloud's order. One that is not finite has the label −1 and no confidence."""

    labels: np.ndarray  # (N,) int64, in the class codes of the training data
    confidence: np.ndarray  # (N,) float32, the probability that the network gives that label
    names: dict[int, str]  # of the codes


class Model(TrainedModel):
    """Labels the points of scans."""

    def __init__(
        self, card: ModelCard, network: torch.nn.Module, device: str = "auto", precision: Precision = "auto"
    ) -> None:
        super().__init__(card, network, device, precision)
        self.predictor = ScenePredictor(network, card.preprocessing, len(card.classes), device, precision)

    @property
    def codes(self) -> tuple[int, ...]:
        return self.card.labelling.codes

    def predict(
        self, cloud: Cloud, *, quick: bool = True, units: str | None = None, force: bool = False
    ) -> Prediction:
        """Label every point of a cloud of any size.

        The quick mode labels one point of each voxel, and the others take its label. `quick=False` is the
        benchmarks' protocol, which passes every point through the network. `units` is for a cloud that is not
        in metres, and `force` for one that is unlike the training data.
        """
        check_cloud(cloud, "predict")
        scan = _scan_of(cloud)
        parts = list(self.predict_scan(scan, quick=quick, units=units, force=force))
        return Prediction(
            np.concatenate([np.empty(0, np.int64), *(part.labels for part in parts)]),
            np.concatenate([np.empty(0, np.float32), *(part.confidence for part in parts)]),
            self.card.names_by_code,
        )

    def predict_scan(
        self,
        scan: Scan,
        *,
        quick: bool = True,
        units: str | None = None,
        force: bool = False,
        scratch: Path | None = None,
        report: Callable[[float], None] = lambda share: None,
    ) -> Iterator[Prediction]:
        """Predictions for consecutive runs of the scan's points.

        The quick mode keeps its work in a temporary file under `scratch`, and tells `report` the share done.
        """
        scan, preprocessing = in_metres(scan, units), self.card.preprocessing
        masks: list[tuple[np.ndarray, int]] = []  # of each chunk's finite points, a bit each

        def finite_chunks() -> Iterator[Cloud]:
            masks.clear()
            for chunk in scan.chunks():
                finite = chunk.finite
                masks.append((np.packbits(finite), len(chunk)))
                yield only_inputs(chunk, preprocessing.inputs, scan.path).where(finite)

        found = survey(finite_chunks(), scan.points, scratch)
        if not force:
            check_scan(found, preprocessing, scan.path)
        if not quick and found.points:
            logits = self.predictor.by_fragments(Cloud.joined(list(finite_chunks())))
            finite = np.concatenate([_unpacked(*mask) for mask in masks])
            yield self._decode(logits, np.arange(len(logits)), finite)
            return
        with spill_in(scratch) as spill:
            labelled = self.predictor.by_tiles(finite_chunks(), found.low, spill, report)
            for index, (logits, voxel_of_point) in enumerate(labelled):
                yield self._decode(logits, voxel_of_point, _unpacked(*masks[index]))

    def _decode(self, logits: np.ndarray, row_of_point: np.ndarray, finite: np.ndarray) -> Prediction:
        if not np.isfinite(logits).all():
            raise InputError("The network's output is not finite. Check the scan's units, or train again.")
        labels, confidence = np.full(len(finite), IGNORE), np.zeros(len(finite), np.float32)
        labels[finite] = np.array(self.codes)[logits.argmax(axis=1)][row_of_point]
        confidence[finite] = torch.from_numpy(logits).softmax(dim=1).amax(dim=1).numpy()[row_of_point]
        return Prediction(labels, confidence, self.card.names_by_code)


def _scan_of(cloud: Cloud) -> Scan:
    def chunks() -> Iterator[Cloud]:
        for start in range(0, len(cloud), CHUNK_POINTS):
            yield cloud.take(np.arange(start, min(start + CHUNK_POINTS, len(cloud))))

    return Scan(Path("the cloud"), len(cloud), tuple(cloud.fields), chunks, cloud.metres_per_unit)


def _unpacked(bits: np.ndarray, count: int) -> np.ndarray:
    return np.unpackbits(bits, count=count).view(bool)
