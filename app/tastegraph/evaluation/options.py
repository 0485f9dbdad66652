"""What an evaluation can be asked for. No NumPy here, so that the command's help is quick."""

from dataclasses import dataclass
from typing import Literal

Split = Literal["replay", "k-fold", "random", "latest", "time", "new-users", "new-items"]


@dataclass(frozen=True)
class Splitting:
    split: Split = "k-fold"
    folds: int = 5
    test_share: float | None = None  # for every split but k-fold
    repeats: int = 1
    seed: int = 0

    @property
    def share(self) -> float:
        """A replay holds out less, since its model goes stale over the stretch."""
        return self.test_share or (0.1 if self.split == "replay" else 0.2)

    @property
    def count(self) -> int:
        """Of folds, in all."""
        return self.repeats * (self.folds if self.split == "k-fold" else 1)


@dataclass(frozen=True)
class Listing:
    """How lists are drawn and judged."""

    lengths: tuple[int, ...] = (10,)  # with none, only ratings are predicted
    liked_from: float | None = None  # the lowest rating that makes a hit; None for the data's mean
    most_lists: int | None = None  # in a fold, or in each situation of a replay
    new_item_share: float = 0.0
