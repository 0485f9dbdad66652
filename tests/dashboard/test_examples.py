"""The bodies that /docs offers."""

import json

from tastegraph.web.api.endpoint import Endpoint, method_of
from tastegraph.web.api.openapi import openapi_schema
from tastegraph.web.app import ROUTES


def test_every_body_in_the_api_reference_is_one_that_its_route_accepts():
    paths = openapi_schema(ROUTES)["paths"]
    for route in ROUTES:
        if body := paths[route.path][method_of(route).lower()].get("requestBody"):
            content = body["content"]["application/json"]
            assert "example" in content, f"web/api/examples.py needs a body for {route.name}"
            Endpoint(route).parse_body(json.dumps(content["example"]).encode())
