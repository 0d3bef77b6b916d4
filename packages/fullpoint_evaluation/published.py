"""Figures from "Full Point Encoding for Local Feature Aggregation in 3D Point Clouds", in percent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PublishedScores:
    method: str
    source: str
    miou: float
    macc: float
    oa: float
    iou: dict[str, float]


# The paper heads indices 7 to 10 "chair, table, bookcase, sofa", after its release's list of names. Its chair
# and table figures mirror those of other methods, so we read those two columns as swapped; this is an
# inference. Bookcase and sofa agree with other methods as printed. The means are unaffected.
_COLUMNS = (
    *("ceiling", "floor", "wall", "beam", "column", "window", "door"),
    *("table", "chair", "bookcase", "sofa", "board", "clutter"),
)


def _table_2(method: str, miou: float, macc: float, oa: float, iou: list[float]) -> PublishedScores:
    return PublishedScores(method, "Table II", miou, macc, oa, dict(zip(_COLUMNS, iou, strict=True)))


# fmt: off
S3DIS_6FOLD = {  # by network name
    "fptransformer": _table_2(
        "FPTransformer", 76.0, 84.0, 91.0,
        [95.0, 97.6, 86.0, 59.7, 60.2, 68.3, 78.6, 75.2, 84.3, 75.2, 69.6, 71.5, 67.0],
    ),
    "point_transformer": _table_2(
        "Point Transformer", 73.5, 81.9, 90.2,
        [94.3, 97.5, 84.7, 55.6, 58.1, 66.1, 78.2, 74.1, 77.6, 71.2, 67.3, 65.7, 64.8],
    ),
}
# fmt: on
