"""Long work on the event loop, done in turns so that other requests are answered between them."""

import asyncio
from collections.abc import Generator, Iterator
from time import monotonic

type Steps[Result] = Generator[None, None, Result]  # work that can be paused at each step

TURN_SECONDS = 0.0005
LOOPS_A_REQUEST = 3  # rounds of the event loop, from reading a request to sending its answer
LONELY_FACTOR = 10  # each slice has a fixed cost, so they are this much longer while no other request needs a turn
CROWDED_SECONDS = 1.0

_paused = 0  # pieces of work that are waiting for their next turn
_crowded_until = 0.0


def slices(count: int, size: int) -> Iterator[slice]:
    """At least one. `size` is about a millisecond of work."""
    stop = 0
    while stop < max(count, 1):
        start, stop = stop, stop + size * (1 if monotonic() < _crowded_until else LONELY_FACTOR)
        yield slice(start, stop)


def at_once[Result](steps: Steps[Result]) -> Result:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: Result = end.value
            return result


async def in_turns[Result](steps: Steps[Result]) -> Result:
    """Writes may be applied between two steps."""
    global _paused, _crowded_until
    turn_began = monotonic()
    if _paused:
        _crowded_until = turn_began + CROWDED_SECONDS
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: Result = end.value
            return result
        if monotonic() > turn_began + TURN_SECONDS:
            _paused += 1
            try:
                for _ in range(LOOPS_A_REQUEST):
                    await asyncio.sleep(0)
            finally:
                _paused -= 1
            turn_began = monotonic()
