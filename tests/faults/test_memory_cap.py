"""Input past a limit is refused without being held: each is far larger, or would grow far larger, than the cap."""

import gzip
import itertools
import resource
import socket
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from tastegraph.web.api.gateway import MAX_BODY_BYTES, MAX_MARKS
from tests.support.commands import COMMAND, environment
from tests.support.server import ADMIN_KEY, serving

MEGABYTE = 2**20
HEADROOM = 400 * MEGABYTE  # over what a server has mapped when it is ready
IMPORT_CAP = 1024 * MEGABYTE
FEW_THREADS = dict.fromkeys(["POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"], "2")  # their stacks count towards the cap

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    with serving(f"sqlite:///{folder}/store.db", folder, "--no-worker") as started:
        status = Path(f"/proc/{started.process.pid}/status").read_text()
        cap = int(status.partition("VmData:")[2].split()[0]) * 1024 + HEADROOM
        resource.prlimit(started.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield started


def filled_with(part, opening=b"[", ending=b"0]"):
    """The largest body that is not refused for its length, and the largest that gets as far as the parser."""
    fitting = (MAX_BODY_BYTES - len(opening + ending)) // len(part)
    parsed = min(fitting, MAX_MARKS // sum(map(part.count, b",[{")) - 10)
    return [opening + part * count + ending for count in {fitting, parsed}]


BODIES = {
    "rows": ("/v1/ratings", b'{"user_id":1,"item_id":1,"rating":1},'),
    "empty rows": ("/v1/ratings", b"{},"),
    "numbers for rows": ("/v1/events", b"0,"),
    "texts for rows": ("/v1/events", b'"a",'),
    "nesting": ("/v1/items", b"["),
    "ids": ("/v1/rank", b'"ab",', b'{"user_id":"u","item_ids":[', b"1]}"),
    "pairs": ("/v1/predictions", b"0,", b'{"pairs":[', b"0]}"),
    "values": ("/v1/items", b"1.5,", b'{"item_id":"i","attributes":{"a":[', b"0]}}"),
    "tags": ("/v1/recommendations", b"null,", b'{"tags":[', b"0]}"),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_body_with_too_much_in_it_is_refused(server, name):
    path, *shape = BODIES[name]
    for body in filled_with(*shape):
        response = server.http.post(path, content=body)
        assert response.status_code in (413, 422) and len(response.text) < 5000
    assert server.post("/v1/ratings", {"user_id": "u", "item_id": "i", "rating": 3})["revision"]


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_larger_than_the_cap_is_refused(server, is_chunked):
    size, block = HEADROOM + 100 * MEGABYTE, b" " * MEGABYTE
    length = "Transfer-Encoding: chunked" if is_chunked else f"Content-Length: {size}"
    head = f"POST /v1/ratings HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\n{length}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(head.encode())
        with suppress(ConnectionError):  # the server may hang up once it has answered
            for part in itertools.repeat(b"100000\r\n%s\r\n" % block if is_chunked else block, size // MEGABYTE):
                connection.sendall(part)
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert server.get("/health/ready")


def write_gzip(path):
    path.write_bytes(gzip.compress(b"u,i,1\n" * 2**21) * 200)


def write_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book, book.open("xl/worksheets/sheet1.xml", "w") as sheet:
        sheet.writelines(itertools.repeat(b" " * MEGABYTE, 100))


def write_far_corner(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["user_id", "item_id", "rating"])
        sheet.write(1_000_000, 16_000, "stray")


def write_parquet(path):
    ids = pl.repeat("u" * 30_000, 100_000, dtype=pl.Categorical, eager=True)
    pl.DataFrame({"user_id": ids, "item_id": ids, "rating": 1}).write_parquet(path)


FILES = {"a.csv.gz": write_gzip, "a.xlsx": write_workbook, "corner.xlsx": write_far_corner, "a.parquet": write_parquet}


@pytest.mark.parametrize("name", FILES)
def test_a_small_file_that_unpacks_past_the_cap_is_refused(tmp_path, name):
    FILES[name](tmp_path / name)
    command = ["prlimit", f"--data={IMPORT_CAP}", *COMMAND, "import", "ratings", tmp_path / name]
    variables = environment(f"sqlite:///{tmp_path}/store.db") | FEW_THREADS
    outcome = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert outcome.returncode == 1 and "limit" in outcome.stderr and "Traceback" not in outcome.stderr, outcome.stderr
