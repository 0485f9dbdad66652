"""CPU time of `GET /v1/items?search=` less its HTTP, on a generated catalogue: python benchmarks/search.py [ITEMS]"""

import asyncio
import random
import sys
import time
from statistics import median
from types import SimpleNamespace

from tastegraph.serving.search import ItemSearch

WORDS = "the red blue café steel oak mug lamp chair t-shirt wool large small set of with garden kitchen"
SEARCHES = ("oak lamp 1234", "sku-19999", "cafe", "the", "e")


async def main(size: int) -> None:
    draw = random.Random(0)
    titles = [f"{' '.join(draw.sample(WORDS.split(), 5)).title()} ({draw.randrange(10_000)})" for _ in range(size)]
    catalogue = SimpleNamespace(names=SimpleNamespace(ids=[f"SKU-{n}" for n in range(size)]), titles=titles)
    search = ItemSearch()

    async def timed(text: str) -> tuple[float, int]:
        started = time.process_time()
        found = await search.find(catalogue, text, 100)
        return 1000 * (time.process_time() - started), found.total

    print(f"The first search of {size:,} items: {(await timed('mug'))[0]:.0f} ms")
    for text in SEARCHES:
        times, totals = zip(*[await timed(text) for _ in range(5)], strict=True)
        print(f"{text!r}, {totals[0]:,} matches: {median(times):.0f} ms")
    titles[0] = "Another"
    print(f"After a title has changed: {(await timed('another'))[0]:.0f} ms")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 200_000))
