"""A replay's report: the served methods beside the simple lists, and a sentence on which did better."""

from collections.abc import Sequence
from datetime import UTC, datetime

from tastegraph.errors import InvalidInputError
from tastegraph.evaluation.measuring import describe_hits
from tastegraph.evaluation.methods import Entry, scorer_of
from tastegraph.evaluation.options import Listing, Splitting
from tastegraph.evaluation.replaying import Replay, Situation, served
from tastegraph.evaluation.report import Report, Result, Section, describe_spread
from tastegraph.evaluation.simple_lists import MEANINGS, SimpleLists
from tastegraph.evaluation.stored import StoredData
from tastegraph.model.metrics import CLEAR_ERRORS
from tastegraph.model.replay import VISIT_START
from tastegraph.progress import Progress

FEWEST_USERS = 30  # with fewer, a standard error means little
SHOWN = ("ndcg", "precision", "recall", "coverage")
AHEAD, BEHIND = "beats the best simple list", "trails the best simple list"
LEVEL, UNKNOWN = "cannot be told apart from the best simple list", "has too few users to be judged"


def compare_by_replay(
    stored: StoredData,
    entries: Sequence[Entry],
    axis: str | None,
    splitting: Splitting,
    listing: Listing,
    progress: Progress,
) -> Report:
    replay = Replay(stored, splitting, listing)
    progress("Replaying the simple lists", 0)
    simple = SimpleLists(replay.earlier.data)
    theirs = replay.play(simple.trends, simple.listers)
    if not theirs:
        raise InvalidInputError("Nobody in the latest stretch liked an item that a list may hold. Raise --test-share.")
    ours: dict[Situation, list[Result]] = {situation: [] for situation in replay.situations}
    for place, entry in enumerate(entries):
        progress(f"Training and replaying {entry.label}", (place + 0.2) / (len(entries) + 0.2))
        scorer = scorer_of(entry.candidate, replay.earlier.data, listing.new_item_share)
        scorer.visible = stored.catalogue
        for (situation, _), answers in replay.play(scorer.trends, {entry.name: served(scorer)}).items():
            ours[situation].append(Result(entry.name, replay.scores(answers), None, entry.candidate.settings, entry.at))
        del scorer  # one model in memory at a time

    sections, findings = [], []
    for situation in filter(ours.get, ours):
        names = [name for name in simple.listers if situation.repeats or name != "habits"]
        rivals = [Result(name, replay.scores(theirs[situation, name])) for name in names]
        users = [answer.user for answer in theirs[situation, names[0]]]
        notes = [f"{_describe(situation)} {len(users):,} lists, for {len(set(users)):,} users."]
        shown = [f"{metric}@{n}" for n in listing.lengths for metric in SHOWN]
        sections.append(Section(situation.name.capitalize(), ours[situation] + rivals, notes, axis, shown))
        findings.append(finding(situation.name, ours[situation][0], rivals, shown[0], len(set(users))))
    start = datetime.fromtimestamp(replay.starts_at, UTC)
    notes = [
        f"Data: {stored.describe()}.",
        f"Trained on the feedback before {start:%Y-%m-%d %H:%M} UTC. The latest {splitting.share * 100:g}% was then "
        "played in order, with no retraining.",
        describe_hits(stored, listing),
        "ndcg is 1 if every list leads with the hits, and 0 if none has any. " + describe_spread(1),
        *MEANINGS[: 2 + any(situation.repeats for situation in ours)],
    ]
    return Report("Replay", notes, sections, verdict(entries[0].label, findings))


def finding(where: str, ours: Result, rivals: Sequence[Result], metric: str, users: int) -> tuple[str, str]:
    """How we stand beside the best of the rivals, and by how much."""
    if users < FEWEST_USERS:
        return UNKNOWN, where
    best = max(rivals, key=lambda rival: rival.scores[metric].value)
    own, other = ours.scores[metric], best.scores[metric]
    lead = own.minus(other)
    is_clear = abs(lead.value) > CLEAR_ERRORS * (lead.spread or 0)
    margin = "where none of them has a hit"
    if other.value:
        margin = f"{abs(lead.value) / other.value:.0%} {'above' if lead.value > 0 else 'below'} {best.name}"
    return (AHEAD if lead.value > 0 else BEHIND) if is_clear else LEVEL, f"{where} ({margin})"


def verdict(name: str, findings: Sequence[tuple[str, str]]) -> str:
    clauses = []
    for standing in (AHEAD, BEHIND, LEVEL, UNKNOWN):
        if places := [where for found, where in findings if found == standing]:
            clauses.append(f"{standing} {' and '.join(filter(None, [', '.join(places[:-1]), places[-1]]))}")
    return f"On this data, Tastegraph{'' if name == 'default' else f' ({name})'} {'; it '.join(clauses)}."


def _describe(situation: Situation) -> str:
    rest = "the visit" if situation.kind == VISIT_START else "the rest of the visit"
    which = "old favourites included (repeats=true)" if situation.repeats else "counting only items new to the user"
    return f"Each list should foresee {rest}, {which}."
