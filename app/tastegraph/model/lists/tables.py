"""What the lists keep from training: each signal's table, laid end to end with others of its kind, and its weights."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tastegraph.model.liking import LikingScale
from tastegraph.model.lists import layout as at
from tastegraph.model.lists.guess import Guess
from tastegraph.model.lists.history import Memory
from tastegraph.model.signals.corpus import Corpus
from tastegraph.model.signals.kinds import KINDS, ByItem, Dot, Habit, Match, Reading, Signal, Spread, Vectors
from tastegraph.model.signals.network import strongest
from tastegraph.model.signals.table import SIGNALS
from tastegraph.model.terms import Terms
from tastegraph.progress import Progress, part_of
from tastegraph.sparse.blocks import stack
from tastegraph.sparse.rows import Array, Rows
from tastegraph.sparse.short_vectors import RANK

LEAST_EDGES, EDGES_A_USER = 24, 10  # what an item keeps of each signal's edges, so that size follows feedback


@dataclass(frozen=True)
class ListTables:
    signals: list[str]  # those that the data supported. One that the table of signals no longer has is skipped
    scale: LikingScale
    known: Array  # int32; the items that had feedback, busiest first
    terms: Terms
    edges: Rows
    edge_rows: dict[str, tuple[int, int]]  # by signal: its first row, and how many it has
    vectors: Array  # float32; a row for each known item
    vector_columns: dict[str, int]
    numbers: dict[str, Array]  # by item key
    guess: Guess | None

    @classmethod
    def build(cls, corpus: Corpus, signals: Iterable[Signal], progress: Progress) -> Self:
        supported = [signal for signal in signals if signal.needs(corpus)]
        tables = {}
        for done, signal in enumerate(supported):
            corpus.progress = part_of(progress, done / len(supported), (done + 1) / len(supported))
            corpus.progress(f"Learning {signal.name}", 0)
            if signal.build:
                tables[signal.name] = corpus.once(signal.build)
        edges = {name: table for name, table in tables.items() if isinstance(table, Rows)}
        for name in [name for name in edges if _reads_history(SIGNALS[name].readings[0])]:
            edges[name] = strongest(edges[name], LEAST_EDGES + EDGES_A_USER * corpus.popularity)
        vectors = {name: table for name, table in tables.items() if isinstance(table, Vectors)}
        learned = [table.learned[corpus.known] for table in vectors.values()]
        first_rows = np.cumsum([0, *(rows.height for rows in edges.values())]).tolist()
        first_columns = np.cumsum([0, *(part.shape[1] for part in learned)]).tolist()
        return cls(
            [signal.name for signal in supported],
            corpus.scale,
            corpus.known,
            corpus.terms,
            stack([Rows.empty(0), *edges.values()]),
            {name: (first, rows.height) for (name, rows), first in zip(edges.items(), first_rows, strict=False)},
            np.hstack([np.zeros((len(corpus.known), 0)), *learned], dtype=np.float32),
            dict(zip(vectors, first_columns, strict=False)),
            {name: table for name, table in tables.items() if isinstance(table, np.ndarray)},
            next((table.guess for table in vectors.values() if table.guess), None),
        )

    @cached_property
    def columns(self) -> list[tuple[Signal, Reading]]:
        """Every reading, kind by kind."""
        signals = [SIGNALS[name] for name in self.signals if name in SIGNALS]
        return [
            (own, reading) for kind in KINDS for own in signals for reading in own.readings if type(reading) is kind
        ]

    def of_kind[Kind](self, kind: type[Kind]) -> list[tuple[str, Kind]]:
        return [(signal.name, reading) for signal, reading in self.columns if isinstance(reading, kind)]

    def plan(self, fitted: Mapping[str, Array], of_users: Array) -> at.Plan:
        """`fitted` has weights by signal, each as in `Plan`. A signal without any keeps its first ones."""
        memories: dict[Memory, int] = {}

        def number(start: Memory | int) -> int:
            return memories.setdefault(start, len(memories)) if isinstance(start, Memory) else start

        def column(name: str, vector: int) -> int:
            return vector if vector == at.DESCRIBED else self.vector_columns[name] + RANK * vector

        spreads = [(number(own.start), *self.edge_rows[name], own.edges) for name, own in self.of_kind(Spread)]
        dots = [
            (number(own.memory), column(name, own.start), column(name, own.end), own.is_cosine)
            for name, own in self.of_kind(Dot)
        ]
        matches = [(number(own.memory), own.channel) for _, own in self.of_kind(Match)]
        weights = first_weights(self.columns)
        for name in fitted.keys() & {signal.name for signal, _ in self.columns}:
            weights[:, :, self.columns_of(name)] = fitted[name]
        return at.Plan(
            np.array(list(memories), np.float32).reshape(-1, len(Memory._fields)),
            np.array(spreads, np.int64).reshape(-1, 4),
            np.array(dots, np.int64).reshape(-1, 4),
            np.array(matches, np.int64).reshape(-1, 2),
            weights,
            self.edges,
            self.vectors,
            self.known,
            of_users,
        )

    def columns_of(self, name: str) -> list[int]:
        return [column for column, (signal, _) in enumerate(self.columns) if signal.name == name]


def first_weights(columns: list[tuple[Signal, Reading]]) -> Array:
    """Where the table of signals is not all there, as for the papers' methods, what is there counts for more."""
    weights = np.zeros((len(at.SITUATIONS), len(at.STANDINGS), len(columns), 2), np.float32)
    everything = [reading for signal in SIGNALS.values() for reading in signal.readings]
    lacking = _personal_weight(everything) / max(_personal_weight([reading for _, reading in columns]), 1)
    for column, (_, reading) in enumerate(columns):
        first = reading.first
        fresh = np.full(len(at.SITUATIONS), first.usual)
        for situations, weight in (
            (at.UNKNOWN_USER, first.unknown_user),
            (slice(at.FIRST_STEPS, None), first.in_visit),
        ):
            fresh[situations] = first.usual if weight is None else weight
        fresh[[at.FIRST_STEPS, at.JUST_RETURNED]] = fresh[at.FIRST_STEPS].clip(first.least or None)
        fresh *= lacking if _reads_history(reading) else 1
        for standing, weight in ((at.FRESH, None), (at.SEEN, first.seen), (at.COLD, first.cold)):
            weights[:, standing, column] = fresh[:, None] if weight is None else weight
        weights[at.LIKE_AN_ITEM, :, column] = first.alike
        weights[:, :, column] *= (1, 0) if is_linear(reading) else (0.5, 0.5)
    return weights


def is_linear(reading: Reading) -> bool:
    """Whether it starts with no weight on its root: logarithms need none."""
    return isinstance(reading, ByItem | Habit) or (isinstance(reading, Dot) and not reading.is_cosine)


def _reads_history(reading: Reading) -> bool:
    return isinstance(reading, Dot | Match) or (isinstance(reading, Spread) and isinstance(reading.start, Memory))


def _personal_weight(readings: list[Reading]) -> float:
    return math.sqrt(sum(reading.first.usual for reading in readings if _reads_history(reading)))
