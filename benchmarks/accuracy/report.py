"""The results as Markdown."""

METRICS = {"rmse": "RMSE", "ndcg": "nDCG@10", "ndcg_after_5": "nDCG@10 after 5 ratings"}
EASE = "irspack EASE"


def report(results):
    """`results` holds, by task, whichever of "ours" and "peers" were measured."""
    sections = {
        "Beside the best peer": _accuracy(results),
        "By fifths of confidence: RMSE (chance claimed of a small error, share that had one)": _confidence(results),
    }
    tables = {title: list(rows) for title, rows in sections.items()}
    return "\n\n".join(f"### {title}\n\n{markdown(*rows)}" for title, rows in tables.items() if rows[1:])


def _accuracy(results):
    yield "Task", "Metric", "Tastegraph", "Best peer", "Its score", "Ratio", "Coverage", "EASE's coverage"
    for metric, label in METRICS.items():
        for task, ours in _measured(results, metric).items():
            peers, beside = results[task].get("peers", {}).get(metric, {}), ("", "", "")
            if peers:
                values = {peer: marks["value"] for peer, marks in peers.items()}
                best = (min if metric == "rmse" else max)(values, key=values.get)
                beside = best, f"{values[best]:.4f}", f"{ours['value'] / values[best]:.3f}x"
            coverages = (marks.get("coverage") for marks in (ours, peers.get(EASE, {})))
            yield task, label, f"{ours['value']:.4f}", *beside, *(f"{part:.1%}" if part else "" for part in coverages)


def _confidence(results):
    yield "Task", "Least confident", "2nd", "3rd", "4th", "Most confident"
    for task, ours in _measured(results, "rmse").items():
        yield task, *(f"{rmse:.3f} ({claimed:.0%}, {found:.0%})" for claimed, found, rmse in ours["bands"])


def _measured(results, metric):
    return {task: parts["ours"][metric] for task, parts in results.items() if metric in parts.get("ours", {})}


def markdown(headings, *rows):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows))
