"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, or $5 and 15.00 USD."""

import polars as pl

from tastegraph.errors import InvalidInputError

MINUS_SIGN = "\u2212"
CURRENCY_SIGN = "(?:[A-Z]{0,2}[$\u00a2-\u00a5\u0e3f\u20a0-\u20c0]|kr\\.?|z\u0142|K\u010d|Ft)"
CURRENCY = f"(?:[A-Z]{{3}}|{CURRENCY_SIGN})"
_SPACERS = "\u00a0\u202f '\u2019"
_OTHER_MARK = {".": ",", ",": "."}
_THOUSAND_OR_DECIMAL = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def number_pattern(mark: str) -> str:
    """Numbers with this decimal mark, with or without marks between the thousands."""
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACERS}][0-9]{{3}})+"
    return f"[-+{MINUS_SIGN}]?(?:(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def parse_numbers(
    text: pl.Series, name: str, stated_mark: str | None, likely_mark: str | None, may_be_money: bool = False
) -> pl.Series:
    """One column's numbers, with null for anything else. The whole column has one decimal mark and one currency."""
    spellings = text.drop_nulls().unique()
    trimmed = spellings.str.strip_chars()
    if may_be_money and trimmed.str.contains(CURRENCY).any():
        trimmed, likely_mark = _without_currency(trimmed, name), ","  # €1.234 is hardly a decimal
    mark = stated_mark or _evident_mark(trimmed, name, likely_mark)
    digits = trimmed.str.replace_all(f"[{_OTHER_MARK[mark]}{_SPACERS}]", "").str.replace(MINUS_SIGN, "-")
    numbers = digits.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)
    is_number = _matches(trimmed, mark) & numbers.is_finite()
    return text.replace_strict(spellings, numbers.set(~is_number, None), default=None, return_dtype=pl.Float64)


def _without_currency(text: pl.Series, name: str) -> pl.Series:
    bare = text.str.replace(rf"\s*{CURRENCY}\s*", "")
    amounts = text.filter(_matches(bare, ".") | _matches(bare, ","))
    currencies = amounts.str.extract(f"({CURRENCY})").drop_nulls().unique().sort()
    if len(currencies) > 1:
        raise InvalidInputError(
            f"Column {name!r} has amounts in {' and '.join(currencies[:3])}. Bring them to one currency."
        )
    return bare.zip_with(text.str.contains(f"^[-+{MINUS_SIGN}]?{CURRENCY}|{CURRENCY}$"), text)


def _matches(text: pl.Series, mark: str) -> pl.Series:
    return text.str.contains(f"^{number_pattern(mark)}$")


def _evident_mark(text: pl.Series, name: str, likely_mark: str | None) -> str:
    with_point, with_comma = _matches(text, "."), _matches(text, ",")
    for_point, for_comma = (with_point & ~with_comma).sum(), (with_comma & ~with_point).sum()
    if for_point or for_comma:
        return "," if for_comma > for_point else "."
    doubtful = text.filter(text.str.contains(_THOUSAND_OR_DECIMAL))
    if likely_mark != ",":  # 1.234 is then what it seems
        doubtful = doubtful.filter(doubtful.str.contains(","))
    if len(doubtful):
        raise InvalidInputError(
            f"In column {name!r}, {doubtful.min()!r} could be a decimal or a number of thousands. "
            "Say which with --decimal-mark . or --decimal-mark ,"
        )
    return "."
