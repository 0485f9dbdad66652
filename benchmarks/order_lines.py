"""The CPU time to import Shopify order lines, beside that of as many plain events: python benchmarks/order_lines.py

Both files have the same buyers, items and times. The orders have every column of Shopify's export, quoted as it does.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

LINES = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
LINES_AN_ORDER, LINES_A_BUYER, ITEMS = 2.5, 10, 20_000
REFUNDED_EVERY = 50

HEADER = """\
Name,Email,Financial Status,Paid at,Fulfillment Status,Fulfilled at,Accepts Marketing,Currency,Subtotal,Shipping,Taxes,\
Total,Discount Code,Discount Amount,Shipping Method,Created at,Lineitem quantity,Lineitem name,Lineitem price,\
Lineitem compare at price,Lineitem sku,Lineitem requires shipping,Lineitem taxable,Lineitem fulfillment status,\
Billing Name,Billing Street,Billing Address1,Billing Address2,Billing Company,Billing City,Billing Zip,\
Billing Province,Billing Country,Billing Phone,Shipping Name,Shipping Street,Shipping Address1,Shipping Address2,\
Shipping Company,Shipping City,Shipping Zip,Shipping Province,Shipping Country,Shipping Phone,Notes,Note Attributes,\
Cancelled at,Payment Method,Payment Reference,Refunded Amount,Vendor,Outstanding Balance,Employee,Location,Device ID,\
Id,Tags,Risk Level,Source,Lineitem discount,Tax 1 Name,Tax 1 Value,Tax 2 Name,Tax 2 Value,Tax 3 Name,Tax 3 Value,\
Tax 4 Name,Tax 4 Value,Tax 5 Name,Tax 5 Value,Phone,Receipt Number,Duties,Billing Province Name,\
Shipping Province Name,Payment ID,Payment Terms Name,Next Payment Due At,Payment References"""
COLUMNS = HEADER.split(",")


def write_files(folder):
    rng = np.random.default_rng(0)
    orders = np.sort(rng.integers(int(LINES / LINES_AN_ORDER), size=LINES))
    buyers = rng.integers(LINES // LINES_A_BUYER, size=orders.max() + 1)[orders]
    lines = pl.DataFrame({"order": orders, "buyer": buyers, "item": rng.integers(ITEMS, size=LINES)})
    order, time = pl.col("order"), pl.from_epoch(1_700_000_000 + 60 * pl.col("order"))
    email, sku = pl.format("buyer{}@example.com", "buyer"), pl.format("SKU-{}", "item")
    lines.select(user_id=email, item_id=sku, type=pl.lit("purchase"), timestamp=time).write_csv(folder / "events.csv")

    created = time.dt.to_string("%Y-%m-%d %H:%M:%S -0500")
    of_each_line = {
        "Name": pl.format("#{}", order),
        "Email": email,
        "Created at": created,
        "Lineitem quantity": 1 + pl.col("item") % 3,
        "Lineitem name": pl.format("Linen apron {} - L / Red", "item"),
        "Lineitem price": pl.format("{}.99", pl.col("item") % 90),
        "Lineitem sku": sku,
        "Lineitem requires shipping": pl.lit("true"),
        "Lineitem taxable": pl.lit("true"),
        "Lineitem fulfillment status": pl.lit("fulfilled"),
        "Lineitem discount": pl.lit("0.00"),
        "Vendor": pl.lit("Loom, Ltd."),
    }
    of_each_order = {
        "Financial Status": pl.when(order % REFUNDED_EVERY == 0).then(pl.lit("refunded")).otherwise(pl.lit("paid")),
        "Notes": pl.when(order % 20 == 0).then(pl.lit("Ring twice,\nthen wait")).otherwise(pl.lit("")),
        **dict.fromkeys(["Paid at", "Fulfilled at"], created),
        **dict.fromkeys(["Subtotal", "Shipping", "Taxes", "Total", "Discount Amount"], pl.lit("10.00")),
        **{name: pl.lit("1 High St, A") for name in COLUMNS if name.startswith(("Billing ", "Shipping "))},
    }
    cells = of_each_line | {name: pl.when(order.is_first_distinct()).then(cell) for name, cell in of_each_order.items()}
    export = lines.lazy().select(cells.get(name, pl.lit(None, pl.String)).alias(name) for name in COLUMNS)
    export.sink_csv(folder / "orders.csv")


def cpu_seconds(command, path):
    """Of the whole command, into an empty SQLite store."""
    variables = os.environ | {"TASTEGRAPH_DATABASE_URL": f"sqlite:///{path.with_suffix('.db')}"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [sys.executable, "-m", "tastegraph", "import", command, path]
    subprocess.run(words, env=variables, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"import {command}: {path.stat().st_size / 1e6:.0f} MB, {seconds:.1f} s of CPU")
    return seconds


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder)
        plain, orders = cpu_seconds("events", folder / "events.csv"), cpu_seconds("shopify", folder / "orders.csv")
    print(f"{LINES:,} order lines take {orders / plain:.2f} times the CPU time of as many plain events.")
