"""`evaluate`: methods side by side on one body of data, with at most one parameter swept."""

from collections.abc import Sequence

from tastegraph.errors import InvalidInputError
from tastegraph.evaluation.measuring import MOST_LISTS, describe_hits, measure
from tastegraph.evaluation.methods import Entry
from tastegraph.evaluation.options import Listing, Split, Splitting
from tastegraph.evaluation.report import Report, Section
from tastegraph.evaluation.splits import describe_split
from tastegraph.evaluation.stored import StoredData, has_ratings
from tastegraph.evaluation.verdict import compare_by_replay
from tastegraph.model.parameters import PRESETS
from tastegraph.model.replay import Log
from tastegraph.model.splits import latest_stretch
from tastegraph.progress import Progress


def usual_split(stored: StoredData, entries: Sequence[Entry], splitting: Splitting, listing: Listing) -> Split:
    if not stored.has_times:
        return "k-fold"
    can_replay = latest_stretch(Log.of(stored.data).rows.time, splitting.share) is not None
    return "replay" if can_replay and not _beyond_a_replay(entries, splitting, listing) else "latest"


def usual_methods(stored: StoredData, split: Split) -> list[str]:
    if split == "replay":
        return ["default"]
    return ["default", "popularity", "bias"] if has_ratings(stored.data) else ["default", "popularity"]


def compare(
    stored: StoredData,
    entries: Sequence[Entry],
    axis: str | None,
    splitting: Splitting,
    listing: Listing,
    progress: Progress,
) -> Report:
    if not len(stored.data.histories.cells.item):
        raise InvalidInputError("There is nothing to measure on: import or post some ratings or events first.")
    if splitting.split == "replay":
        if option := _beyond_a_replay(entries, splitting, listing):
            raise InvalidInputError(f"The replay does not take {option}. Leave it out, or use --split latest.")
        return compare_by_replay(stored, entries, axis, splitting, listing, progress)
    results = list(measure(stored, entries, splitting, listing, progress).values())
    notes = [
        f"Data: {stored.describe()}.",
        describe_split(splitting),
        f"{describe_hits(stored, listing)} Up to {listing.most_lists or MOST_LISTS:,} users a fold get a list.",
    ]
    return Report("Evaluation", notes, [Section(f"Sweep of {axis}" if axis else "Methods", results, axis=axis)])


def _beyond_a_replay(entries: Sequence[Entry], splitting: Splitting, listing: Listing) -> str | None:
    """A replay is played once, and asks for served lists: the other methods cannot follow a history as it grows."""
    options = {
        **{f"--method {entry.name}": entry.candidate.method not in PRESETS for entry in entries},
        "--by-rating": entries[0].candidate.by_rating,
        "--no-lists": not listing.lengths,
        "--repeats": splitting.repeats > 1,
    }
    return next(filter(options.get, options), None)
