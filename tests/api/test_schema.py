"""The OpenAPI schema, and the docs, against what the server does."""

import re
import subprocess
import sys

from tastegraph.web.app import ROUTES
from tests.api.shop import stock_and_train
from tests.support.server import ADMIN_KEY, serving

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Half of the requests name things that exist, so that answers are checked and not just refusals.
CONFIGURATION = """
[dictionaries.users]
values = ["horror-fan-1", "horror-fan-2", "comedy-fan-4", "comedy-fan-8"]
[dictionaries.items]
values = ["horror-0", "horror-2", "comedy-1", "comedy-9"]
[parameters]
"path.user_id" = { dictionary = "users", probability = 0.5 }
"path.item_id" = { dictionary = "items", probability = 0.5 }
"query.after" = 0
"""


def test_no_request_gets_a_5xx_or_an_answer_outside_the_schema(database_url, tmp_path):
    stock_and_train(database_url)
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    with serving(database_url, tmp_path, "--no-worker") as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", "--checks", CHECKS]
        command += ["--header", f"Authorization: Bearer {ADMIN_KEY}", "--seed", "1", "--max-examples", "15"]
        command += ["--phases", "fuzzing", "--suppress-health-check", "all", "--generation-database", "none"]
        command += ["--no-shrink"]
        outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr + server.log
    assert f"Tested: {len(ROUTES)}" in outcome.stdout


def test_the_docs_page_loads_everything_from_the_server(server):
    with server.connect(key=None) as http:
        page = http.get("/docs").text
        links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
        assert "/openapi.json" in links
        assert all(link.startswith("/") and http.get(link).is_success for link in links)
    assert "://" not in page


def test_an_update_has_no_default_that_a_generated_client_would_send(server):
    schemas = server.get("/openapi.json")["components"]["schemas"]
    updates = [
        schema
        for schema in schemas.values()
        if "tags" in schema.get("properties", ()) and "additionalProperties" in schema
    ]
    updates = [schema["properties"] for schema in updates if "where" not in schema["properties"]]
    assert sum("hidden" in fields for fields in updates) == 2
    assert not [name for fields in updates for name, field in fields.items() if "default" in field]
