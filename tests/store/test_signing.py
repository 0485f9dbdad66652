import pytest

from tastegraph.store.signing import sign, unsign
from tests.support.stores import empty_store, opened
from tests.support.writing import state_of


def test_a_store_keeps_its_secret_and_shares_it_with_no_other(database, database_url, tmp_path_factory):
    state = state_of(database)
    with opened(database_url) as replica:
        assert state_of(replica).secret == state.secret
    with empty_store("sqlite", tmp_path_factory.mktemp("other")) as url, opened(url) as other:
        assert state_of(other).secret != state.secret
    assert len(state.secret) == 64
    assert state.secret not in repr(state)


def test_signed_text_opens_only_with_its_secret_and_purpose():
    text = sign("secret", "token", ["é", 7])
    assert unsign("secret", "token", text) == ["é", 7]
    assert unsign("another", "token", text) is None
    assert unsign("secret", "list", text) is None


@pytest.mark.parametrize("text", ["", ".", "a.b", "é.é", "\ud800", "WzFd." + sign("s", "p", [2]).partition(".")[2]])
def test_other_text_is_not_believed(text):
    assert unsign("s", "p", text) is None
