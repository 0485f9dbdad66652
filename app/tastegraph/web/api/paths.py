"""Finding a request's endpoint, a segment of the raw path at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tastegraph.web.api.endpoint import Endpoint


@dataclass(slots=True)
class PathTree:
    methods: dict[str, Endpoint] = field(default_factory=dict)
    words: dict[bytes, PathTree] = field(default_factory=dict)
    parameter: PathTree | None = None

    @classmethod
    def of(cls, endpoints: Iterable[Endpoint]) -> PathTree:
        root = cls()
        for endpoint in endpoints:
            node = root
            for segment in endpoint.path.split("/"):
                if segment.startswith("{"):
                    node.parameter = node.parameter or cls()
                    node = node.parameter
                else:
                    node = node.words.setdefault(segment.encode(), cls())
            node.methods[endpoint.method] = endpoint
            if endpoint.method == "GET":
                node.methods["HEAD"] = endpoint  # the server leaves the body out
        return root

    def find(self, segments: Sequence[bytes]) -> dict[str, Endpoint]:
        """The path's endpoints by method; none if no route has this path."""
        node = self
        for segment in segments:
            if (below := node.words.get(segment) or node.parameter) is None:
                return {}
            node = below
        return node.methods
