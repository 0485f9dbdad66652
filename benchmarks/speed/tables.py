"""The results as Markdown. They are kept between runs, so that one row can be measured again alone."""

import json
import re
import sys

HEADINGS = {
    "targets": ("Work", "Tastegraph", "Beside", "Ratio", "Target", "Met"),
    "sizes": ("Feedback", "Users x items", "Training", "Peak memory", "Model", "Basis"),
    "routes": ("Request", "MovieLens 1M", "Shop"),
    "commands": ("Command", "MovieLens 1M", "Shop"),
}


def target(work, ours, beside, ratio, wanted, is_met):
    return "targets", work, ours, beside, f"{ratio:.2f}x" if ratio else "", wanted, "yes" if is_met else "**no**"


def duration(seconds):
    value, unit = (seconds, "s") if seconds >= 1 else (seconds * 1000, "ms")
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def size(count):
    return f"{count / 1e9:.2f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


class Results:
    """A line is its table's name, then its cells."""

    def __init__(self, path, order):
        self._path = path
        self._lines = {name: [] for name in order} | (json.loads(path.read_text()) if path.exists() else {})

    def record(self, name, lines):
        self._lines[name] = lines
        self._path.write_text(json.dumps(self._lines))
        print(*(_markdown(cells) for _, *cells in lines), sep="\n", file=sys.stderr)

    def tables(self):
        rows = {name: [headings, ["---"] * len(headings)] for name, headings in HEADINGS.items()}
        for lines in self._lines.values():
            for name, *cells in lines:
                rows[name].append(cells)
        return {name: "\n".join(map(_markdown, table)) for name, table in rows.items() if table[2:]}

    def write_into(self, page):
        """A table on the page is known by its headings."""
        text = page.read_text()
        for name, table in self.tables().items():
            if old := re.search(rf"^{re.escape(_markdown(HEADINGS[name]))}(\n\|.*)*", text, re.MULTILINE):
                text = text.replace(old[0], table)
        page.write_text(text)


def _markdown(cells):
    return f"| {' | '.join(cells)} |"
