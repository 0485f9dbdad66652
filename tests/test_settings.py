import pytest

from tastegraph.errors import InvalidInputError
from tastegraph.settings import PREFIX, load_settings


def test_event_weights_are_laid_over_the_defaults(monkeypatch):
    monkeypatch.setenv("TASTEGRAPH_EVENT_WEIGHTS", "view=0.1, share=3")
    settings = load_settings()
    assert [settings.event_weight(name) for name in ("view", "share", "purchase", "other")] == [0.1, 3, 2, 1]


@pytest.mark.parametrize(
    ("name", "value"),
    [("RATING_SCALE", "5-1"), ("EVENT_WEIGHTS", "view"), ("EVENT_WEIGHTS", "view=nan"), ("KEEP_MODELS", "0")],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(PREFIX + name, value)
    with pytest.raises(InvalidInputError, match=PREFIX + name):
        load_settings()
