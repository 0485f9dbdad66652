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
        "sqlite:///tastegraph.db", repr=False, description="A SQLite file, or `postgresql://user:password@host/name`."
    )
    admin_key: SecretStr | None = Field(None, description="A key with admin scope. It is never stored.")
    email_key: SecretStr | None = Field(None, description="The secret for `import --hash-emails`.")
    lock_wait_seconds: float = Field(5.0, gt=0, le=3600, description="How long a write waits for another writer.")
    cache_dir: Path | None = Field(None, description="For disposable files; else beside SQLite's, or `~/.cache`.")

    rating_scale: Annotated[Scale | None, NoDecode, BeforeValidator(_scale)] = Field(
        None, description="The lowest and highest rating, such as `1-10` or `-10..10`."
    )
    event_weights: Weights = Field(DEFAULT_EVENT_WEIGHTS, description="Your own weights: `view=0.1,share=2`.")
    unseen_events: Words = Field(
        ("view", "click", "cart", "wishlist"), description="Event types that leave an item recommendable."
    )
    new_item_share: float = Field(
        0.005, ge=0, le=1, description="The share of the first ten places kept for new items."
    )

    threads: int | None = Field(None, ge=1, le=1024, description="Threads for training; else every usable core.")
    auto_retrain: bool = Field(True, description="Whether workers retrain by themselves.")
    retrain_hours: float = Field(24.0, gt=0, description="Retrain at this age, if anything has changed.")
    retrain_growth: float = Field(0.1, gt=0, description="Retrain when feedback has grown by this share.")
    retrain_delay_seconds: float = Field(10.0, ge=0, description="The wait after an import or a training.")
    stall_seconds: float = Field(7200.0, gt=0, description="How long a training may go without progress.")
    keep_models: int = Field(3, ge=1, description="How many versions are kept, besides an older active one.")
    erasure_days: float = Field(7.0, ge=0, description="The longest that any version outlives an erased user.")
    retention_days: float | None = Field(None, gt=0, le=36_500, description="Delete events at this age.")
    retention_events: Words = Field((), description="Delete only these types, such as `view,click`.")
    results_days: int = Field(90, ge=14, le=3650, description="How long impressions and users' credits are kept.")

    path_prefix: Annotated[str, BeforeValidator(_prefix)] = Field(
        "", description="A proxy's path, such as `/recommender`. The proxy may keep or strip it."
    )
    keep_alive_seconds: int = Field(
        75, ge=1, le=86_400, description="How long an idle connection stays open. Set it above your proxy's."
    )
    cors_origins: Origins = Field((), description="Sites whose pages may call the API: `https://shop.example`.")
    trusted_proxies: Annotated[tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_words)] = Field(
        (), description="Proxies whose `X-Forwarded-For` is believed: `10.0.0.0/8`."
    )
    browser_limit_factor: float = Field(1.0, gt=0, le=1e6, description="Multiplies the rate limits on browsers.")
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
