"""How much browsers may do. Each server process counts for itself, in memory, and keeps no address."""

import math
import statistics
import time
from collections.abc import Hashable
from functools import lru_cache
from ipaddress import IPv6Address, IPv6Network

from tastegraph.web.problems import HttpError

# In a minute. A request counts one, and so does each event in it.
BY_USER = 600
BY_ADDRESS = 3_000
GUESTS_BY_ADDRESS = 120
# In a day, of guests' views, clicks and carts from one address on one item.
WHOLE_EVENTS = 6
KEPT_EVENTS = 60

MOST_COUNTED = 100_000  # keys in one tally
HOUSEHOLD_BITS = 56  # a subscriber gets all the IPv6 addresses with one prefix


class Tally:
    """Counts by key, which all start again after a fixed time."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._ends = seconds, -math.inf
        self._counts: dict[int, int] = {}

    @property
    def seconds_left(self) -> float:
        return self._ends - time.monotonic()

    def add(self, key: Hashable, amount: int = 1) -> int:
        if self.seconds_left <= 0:
            self._counts, self._ends = {}, time.monotonic() + self._seconds
        if len(self._counts) >= MOST_COUNTED:  # the busiest stay, so a flood of new keys frees nobody
            median = statistics.median_low(self._counts.values())
            self._counts = {code: count for code, count in self._counts.items() if count > median}
        code = hash(key)
        self._counts[code] = count = self._counts.get(code, 0) + amount
        return count


class Limits:
    def __init__(self, factor: float) -> None:
        self._factor, self._minute, self._day = factor, Tally(60), Tally(86_400)

    def spend(self, address: str, user_id: str | None, amount: int = 1) -> None:
        """The user comes first, so that one who is refused uses up nothing of their neighbours' share."""
        if user_id is not None:
            self._spend("requests and events for one user", user_id, amount, BY_USER)
        self._spend("requests and events from one address", _network(address), amount, BY_ADDRESS)

    def spend_on_guest(self, address: str) -> None:
        self._spend("new guests from one address", _network(address), 1, GUESTS_BY_ADDRESS)

    def weight(self, address: str, item_id: str) -> float:
        """The `count` of a guest's event, or 0 to drop it. Guests cost nothing to make, so their address has the vote.

        The nth event counts min(1, (WHOLE_EVENTS / n)^2), which sums to under 2 * WHOLE_EVENTS.
        """
        nth = self._day.add((_network(address), item_id)) / self._factor
        return min(1.0, (WHOLE_EVENTS / nth) ** 2) if nth <= KEPT_EVENTS else 0.0

    def _spend(self, what: str, who: str, amount: int, usual: int) -> None:
        if self._minute.add((what, who), amount) > (most := math.ceil(usual * self._factor)):
            wait = max(1, math.ceil(self._minute.seconds_left))
            detail = f"The limit is {most:,} {what} in a minute. Try again in {wait} seconds."
            raise HttpError(429, detail, {"Retry-After": str(wait)})


@lru_cache(1)  # one request asks several times
def _network(address: str) -> str:
    try:
        parsed = IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or IPv6Network((int(parsed), HOUSEHOLD_BITS), strict=False))
