"""The transformer decoder of Group-Free-3D. Its recipe trains everything here at a tenth of the rate."""

from torch import Tensor, nn

from fullpoint_core.layers.dense import Dense, Linear
from fullpoint_core.precision import full_precision


class PlaceCode(nn.Module):
    """(B, n, inputs) coordinates → (B, n, width)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.enter, self.leave = Dense(inputs, width), Linear(width, width)

    def forward(self, places: Tensor) -> Tensor:
        with full_precision(places):
            x = self.enter(places.flatten(0, 1))
        return self.leave(x).unflatten(0, places.shape[:2])


class DecoderLayer(nn.Module):
    """Self-attention, attention to the seeds, and a feed-forward network, each normalised after its sum."""

    def __init__(self, width: int, heads: int, feedforward: int, dropout: float) -> None:
        super().__init__()
        self.box_code, self.seed_code = PlaceCode(6, width), PlaceCode(3, width)
        self.among, self.across = (
            nn.MultiheadAttention(width, heads, dropout, batch_first=True) for _ in range(2)
        )
        self.feed = nn.Sequential(
            nn.Linear(width, feedforward), nn.ReLU(), nn.Dropout(dropout), nn.Linear(feedforward, width)
        )
        self.norms, self.dropout = nn.ModuleList(nn.LayerNorm(width) for _ in range(3)), nn.Dropout(dropout)

    def forward(self, x: Tensor, boxes: Tensor, seeds: Tensor, seed_pos: Tensor) -> Tensor:
        """(B, O, width) candidates with their last (B, O, 6) boxes, and (B, S, width) seeds at (B, S, 3)."""
        code, seeds = self.box_code(boxes), seeds + self.seed_code(seed_pos)
        placed = x + code  # values carry the codes too
        x = self.norms[0](x + self.dropout(self.among(placed, placed, placed, need_weights=False)[0]))
        x = self.norms[1](x + self.dropout(self.across(x + code, seeds, seeds, need_weights=False)[0]))
        return self.norms[2](x + self.dropout(self.feed(x)))


class Decoder(nn.Module):
    """Only the weights: the detector runs a head between each layer and the next."""

    def __init__(self, width: int, layers: int, heads: int, feedforward: int, dropout: float) -> None:
        super().__init__()
        self.to_queries, self.to_keys = nn.Linear(width, width), nn.Linear(width, width)
        self.layers = nn.ModuleList(DecoderLayer(width, heads, feedforward, dropout) for _ in range(layers))
        for weight in self.layers.parameters():
            if weight.ndim > 1:
                nn.init.xavier_uniform_(weight)
