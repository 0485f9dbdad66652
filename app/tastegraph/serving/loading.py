"""Building a `Live` from the store and the local cache."""

from contextlib import suppress

from tastegraph.model.format import unpack
from tastegraph.progress import Progress, silent
from tastegraph.serving.cache import CachedFile
from tastegraph.serving.live import Live, LoadedModel
from tastegraph.serving.snapshot import load_snapshot
from tastegraph.serving.users import Users
from tastegraph.store.contents import read_user_ids
from tastegraph.store.database import Database
from tastegraph.store.identity import read_aliases
from tastegraph.store.state import State, read_state
from tastegraph.store.versions import load_active


def open_live(database: Database, progress: Progress = silent, worn: State | None = None) -> Live:
    """The store as it is now. The cached snapshot is used, unless it is the `worn` one."""
    with database.read() as connection:
        state = read_state(connection)
    snapshot, changes = load_snapshot(database, state, worn, progress)
    model = _load_model(database, progress)
    with database.read() as connection:
        users = Users(read_user_ids(connection), read_aliases(connection))
    live = Live(database.settings, snapshot, users, model)
    live.apply(live.prepare(changes))
    live.warm()
    return live


def _load_model(database: Database, progress: Progress) -> LoadedModel:
    """Read from the store even when cached, so that every replica finds the same damage and serves the same version."""
    with database.read() as connection:
        before = read_state(connection)
    loaded = load_active(database)
    with database.read() as connection:
        still_active = read_state(connection).active_model_id == before.active_model_id
    instead_of = before.active_model_id if still_active else None
    if loaded is None:
        with suppress(OSError):  # a withdrawn version must not live on in the cache
            CachedFile(database, before.store_id, "model", "").path.unlink()
        return LoadedModel(instead_of=instead_of)
    version, info, arrays = loaded
    file = CachedFile(database, before.store_id, "model", f"{version.id} {version.created_at}")
    with file.locked(progress):
        return LoadedModel(version, unpack(*(file.read() or file.write(info, arrays))), instead_of)
