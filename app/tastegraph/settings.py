"""Settings, read from TASTEGRAPH_* environment variables."""

import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tastegraph.errors import InvalidInputError
from tastegraph.event_types import KINDS, folded, kind_of

PREFIX = "TASTEGRAPH_"
DEFAULT_EVENT_WEIGHTS = {folded(name): kind.weight for name, kind in KINDS.items()}
UNLISTED_EVENT_WEIGHT = 1.0


class Scale(NamedTuple):
    """The lowest and highest rating that the store accepts."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


def _scale(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    number = r"(-?\d{1,9}(?:\.\d+)?)"
    match = re.fullmatch(rf"\s*{number}\s*(?:-|,|\.\.|to)\s*{number}\s*", value)
    if not match or float(match[1]) >= float(match[2]):
        raise ValueError("give the lowest and the highest rating, such as 1-10 or -10..10")
    return Scale(float(match[1]), float(match[2]))


def _prefix(value: str) -> str:
    path = f"/{value.strip('/')}".removesuffix("/")
    if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", path, re.ASCII):
        raise ValueError("give a path of letters, digits and _.~-, such as /recommender")
    return path


def _words(value: Any) -> Any:
    return [word.strip() for word in value.split(",") if word.strip()] if isinstance(value, str) else value


def _origins(value: Any) -> Any:
    """As a browser sends them."""
    return [origin.lower().removesuffix("/") for origin in _words(value)]


def _weights(value: Any) -> Any:
    if isinstance(value, str):
        pairs = [word.partition("=") for word in _words(value)]
        if not all(name and weight for name, _, weight in pairs):
            raise ValueError("give type=weight pairs, such as view=0.1,share=2")
        value = {name.strip(): weight for name, _, weight in pairs}
    return DEFAULT_EVENT_WEIGHTS | {folded(name): weight for name, weight in value.items()}


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_words)]
Origins = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_origins)]
Weights = Annotated[dict[str, Annotated[float, Field(ge=-1000, le=1000)]], NoDecode, BeforeValidator(_weights)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    database_url: str = Field(
        "sqlite:///tastegraph.db", repr=False, description="The store: a SQLite file or a PostgreSQL database."
    )
    admin_key: SecretStr | None = Field(None, description="A key with admin scope. It is never stored.")
    email_key: SecretStr | None = Field(None, description="The key with which `import --hash-emails` hashes.")
    lock_wait_seconds: float = Field(5.0, gt=0, le=3600, description="How long a write waits for another writer.")
    cache_dir: Path | None = Field(None, description="Where a server keeps the files that its workers map.")

    rating_scale: Annotated[Scale | None, NoDecode, BeforeValidator(_scale)] = Field(
        None, description="The lowest and highest rating, such as 1-10. It is stored with the data."
    )
    event_weights: Weights = Field(DEFAULT_EVENT_WEIGHTS, description="type=weight pairs, laid over the defaults.")
    unseen_events: Words = Field(
        ("view", "click", "cart", "wishlist"), description="Event types that leave an item recommendable."
    )
    new_item_share: float = Field(0.005, ge=0, le=1, description="The share of list places that new items get.")

    threads: int | None = Field(None, ge=1, le=1024, description="How many threads a training uses.")
    auto_retrain: bool = Field(True, description="Whether a worker retrains by itself as the data changes.")
    retrain_hours: float = Field(24.0, gt=0, description="The age at which a model is retrained if anything changed.")
    retrain_growth: float = Field(0.1, gt=0, description="The growth in feedback that brings a retraining.")
    retrain_delay_seconds: float = Field(10.0, ge=0, description="The pause after an import or a training.")
    stall_seconds: float = Field(7200.0, gt=0, description="How long a training may go without progress.")
    keep_models: int = Field(3, ge=1, description="How many of the newest model versions are kept.")
    erasure_days: float = Field(7.0, ge=0, description="The longest that any version outlives an erased user.")
    retention_days: float | None = Field(None, gt=0, le=36_500, description="The age at which events are deleted.")
    retention_events: Words = Field((), description="The types that are deleted at that age. All by default.")

    path_prefix: Annotated[str, BeforeValidator(_prefix)] = Field(
        "", description="The path that a proxy serves us under."
    )
    keep_alive_seconds: int = Field(75, ge=1, le=86_400, description="How long an idle connection stays open.")
    cors_origins: Origins = Field((), description="Origins whose pages may call the API. None by default.")
    trusted_proxies: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_words)] = Field(
        (), description="The addresses or networks of proxies whose X-Forwarded-For is believed."
    )
    browser_limit_factor: float = Field(1.0, gt=0, le=1e6, description="Multiplies every limit on browsers.")
    log_json: bool = Field(False, description="Whether to log one JSON object a line.")
    log_requests: bool = Field(False, description="Whether to log each request's route, status, time and id.")

    def event_weight(self, event_type: str) -> float:
        """A weight given to this very name comes before its kind's."""
        weights = self.event_weights
        return weights.get(folded(event_type), weights.get(folded(kind_of(event_type)), UNLISTED_EVENT_WEIGHT))

    def marks_seen(self, event_type: str) -> bool:
        kind = kind_of(event_type)
        return (kind not in KINDS or KINDS[kind].can_mark_seen) and kind not in map(kind_of, self.unseen_events)


def load_settings(**overrides: Any) -> Settings:
    """Read the environment. An error names the variable, and never repeats its value, which may be a secret."""
    try:
        return Settings(**overrides)
    except ValidationError as error:
        faults = (f"{PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise InvalidInputError("; ".join(faults).replace("Value error, ", "")) from None
