"""What each part of the model earns: python benchmarks/accuracy/ablation.py SOURCE...

A SOURCE is a data set's folder, or the file of a SQLite store. Its test rows are set aside. The model is trained again
without each part, and scored on validation rows: by replay or, with no times, on a random fifth.
"""

import argparse
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from ours import store_of
from report import markdown
from sources import read_tables

from tastegraph.evaluation.measuring import measure
from tastegraph.evaluation.methods import Candidate, Entry, scorer_of
from tastegraph.evaluation.options import Listing, Splitting
from tastegraph.evaluation.replaying import Replay, served
from tastegraph.evaluation.splits import make_folds
from tastegraph.evaluation.stored import has_ratings, read_stored
from tastegraph.model.ratings.blend import RATING_BELIEFS
from tastegraph.model.signals.table import SIGNALS
from tastegraph.settings import Settings
from tastegraph.store.opening import open_database

FULL, EVERY_ITEM = "nothing", "the candidate draw"
CLEAR_ERRORS = 2
MOST_SCORED_IN_FULL = 20_000_000  # pairs of a question and an item; past this, fewer questions are asked
REPLAY, RANDOM = Splitting("replay"), Splitting("random")


def without(*signals, **parameters):
    return replace(Candidate.of("default", parameters), without=signals)


PAPERS = {
    "all propagation": without("propagation", steps=1),
    "the SPGraph fill": without(filled_cells=0),
}
LIST_PARTS = {FULL: without(), **{name: without(name) for name in SIGNALS}, **PAPERS}
RATING_PARTS = {FULL: without(), **{name: without(name) for name in RATING_BELIEFS if name != "constant"}, **PAPERS}


def by_replay(stored, parts):
    """Yields a column's name, a part, and the score without it."""
    replay = Replay(stored, REPLAY, Listing())
    for part, candidate in parts.items():
        scorer = scorer_of(candidate, replay.earlier.data)
        for (situation, _), answers in replay.play(scorer.trends, {part: served(scorer)}).items():
            yield f"nDCG@10 {situation.name}", part, replay.scores(answers)["ndcg@10"]


def by_split(stored, parts, metric):
    listing = Listing(lengths=()) if metric == "rmse" else Listing()
    entries = [Entry(*pair) for pair in parts.items()]
    for entry, result in measure(stored, entries, RANDOM, listing).items():
        yield metric, entry.name, result.scores[metric]


def missed_by_the_draw(stored):
    """The served ten, beside the best ten when every item is scored."""
    replay = Replay(stored, REPLAY, Listing(most_lists=min(MOST_SCORED_IN_FULL // stored.data.n_items, 1_000)))
    scorer = scorer_of(without(), replay.earlier.data)

    def best_of_all(question):
        items = np.setdiff1d(np.flatnonzero(question.ask.eligible), question.ask.excluded).astype(np.int32)
        scores = scorer.score(scorer.profile(question.user, question.history), items).scores
        return items[np.argsort(-scores, kind="stable")[: question.ask.n]]

    answers = replay.play(scorer.trends, {FULL: served(scorer), EVERY_ITEM: best_of_all})
    for situation in (situation for situation, name in answers if name == FULL):
        drawn, best = answers[situation, FULL], answers[situation, EVERY_ITEM]
        missed = np.array([np.isin(b.listed, d.listed, invert=True).mean() for d, b in zip(drawn, best, strict=True)])
        gains = (replay.scores(own)["ndcg@10"] for own in (best, drawn))
        yield situation.name, f"{len(missed):,}", f"{missed.mean():.2%}", f"{(missed > 0).mean():.1%}", change(*gains)


def change(score, full):
    """Bold where it is clear of the paired standard error."""
    shift = score.minus(full)
    text = f"{shift.value / full.value:+.2%}"
    return f"**{text}**" if abs(shift.value) > CLEAR_ERRORS * (shift.spread or 0) > 0 else text


def table(scores):
    columns = {}
    for column, part, score in scores:
        columns.setdefault(column, {})[part] = score
    rows = [(FULL, *(f"{own[FULL].value:.4f}" for own in columns.values()))]
    for part in list(columns[column])[1:]:
        rows.append((part, *(change(own[part], own[FULL]) for own in columns.values())))
    return markdown(("Without", *columns), *rows)


def validation_data(source):
    url = f"sqlite:///{source}"
    with store_of(read_tables(source)) if source.is_dir() else closing(open_database(Settings(database_url=url))) as db:
        stored = read_stored(db)
    if stored.has_times:
        return Replay(stored, REPLAY, Listing()).earlier
    return stored.earlier(next(make_folds(stored, RANDOM)).train)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE")
    names = list(LIST_PARTS | RATING_PARTS | {EVERY_ITEM: None})[1:]
    parser.add_argument("--without", action="append", choices=names, help="all in turn unless told; may be repeated")
    options = parser.parse_args()
    if missing := [str(source) for source in options.sources if not source.exists()]:
        parser.error(f"no such source: {', '.join(missing)}")
    chosen = {FULL, *(options.without or names)}
    of_lists, of_ratings = ({n: own[n] for n in own if n in chosen} for own in (LIST_PARTS, RATING_PARTS))
    for source in options.sources:
        stored = validation_data(source)
        print(f"### {source.stem}\n")
        if len(of_lists) > 1:
            scores = by_replay(stored, of_lists) if stored.has_times else by_split(stored, of_lists, "ndcg@10")
            print(table(scores), "\n")
        if len(of_ratings) > 1 and has_ratings(stored.data):
            print(table(by_split(stored, of_ratings, "rmse")), "\n")
        if EVERY_ITEM in chosen and stored.has_times:
            headings = "Asked", "Lists", "Best ten not drawn", "Lists that miss one", "nDCG@10 if all were scored"
            print(markdown(headings, *missed_by_the_draw(stored)), "\n", flush=True)


if __name__ == "__main__":
    main()
