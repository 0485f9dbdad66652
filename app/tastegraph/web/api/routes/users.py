"""Users' profiles. All need write scope: a read key gets no profile and no other user's id."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field, StrictBool

from tastegraph.serving import lists
from tastegraph.serving.answers import SimilarUsers
from tastegraph.serving.options import MAX_LIST
from tastegraph.serving.tokens import BadTokenError, checked_token
from tastegraph.store import browsing, writes
from tastegraph.store.entities import Entity
from tastegraph.store.records import Id, Record, User, UserFields
from tastegraph.store.tokens import TOKEN_PREFIX
from tastegraph.web.access import Writer, Written
from tastegraph.web.api.answers import StoredUser, UserPage
from tastegraph.web.api.endpoint import Parameters
from tastegraph.web.api.routes.common import BrowsingQuery, SentBack, described, one_or_many, with_id
from tastegraph.web.problems import HttpError

router = APIRouter(prefix="/v1/users", tags=["Users"])


class UserChange(UserFields, SentBack):
    user_id: Id | None = None


class Merge(Record):
    guest: Id = Field(alias="from", description="The guest's id; or their token, if it comes from a browser.")
    force: StrictBool = Field(False, description="Merge even an id that is itself an account.")


class HowMany(Parameters):
    n: int = Field(10, ge=1, le=MAX_LIST, description="How many users.")


@router.post("")
async def add_users(call: Writer, body: Annotated[list[User], *one_or_many(User)]) -> Written:
    """Creates or updates users. One user or a list. Sets the attributes that each names, and keeps the rest."""
    return await call.write(writes.put_entities("user", body))


@router.get("")
async def list_users(call: Writer, query: BrowsingQuery) -> UserPage:
    """Lists or searches users. They come in order of creation."""
    page = await call.read(browsing.list_entities, "user", query.cursor, query.n, query.search)
    return {"users": [_stored(user) for user in page.rows], "next_cursor": page.next_cursor}


@router.get("/{user_id}")
async def get_user(call: Writer, user_id: Id) -> StoredUser:
    """One user."""
    return _stored(await call.read(browsing.get_entity, "user", user_id))


@router.put("/{user_id}")
async def replace_user(call: Writer, user_id: Id, body: UserChange) -> Written:
    """Creates or replaces a user. That covers attributes and own tags; their feedback stays."""
    return await call.write(writes.put_entities("user", [User(**with_id(body, "user_id", user_id))], replace=True))


@router.patch("/{user_id}")
async def update_user(call: Writer, user_id: Id, body: UserChange) -> Written:
    """Updates a user. Sets what the body names; null removes an attribute."""
    return await call.write(writes.put_entities("user", [User(**with_id(body, "user_id", user_id))], must_exist=True))


@router.delete("/{user_id}")
async def erase_user(call: Writer, user_id: Id) -> Written:
    """Erases a user. Removes the user with all their feedback, and masks them in every model version."""
    return await call.write(writes.erase_user(user_id))


@router.post("/{user_id}/merge")
async def merge_user(call: Writer, user_id: Id, body: Merge) -> Written:
    """Moves a guest's history to this account. It is created if new, and the old id then means the account."""
    guest_id, force = body.guest, body.force
    if guest_id.startswith(TOKEN_PREFIX):
        try:
            token = await checked_token(call.service, guest_id, may_be_merged=True)
        except BadTokenError as fault:
            raise HttpError(422, f"from: this token {fault}. Sign the user in without a merge.") from None
        # Forced, an old guest's token would bring along the whole account that the guest went into.
        guest_id, force = token.user_id, force and token.account is not None
    return await call.write(writes.merge_user(user_id, guest_id, force))


@router.get("/{user_id}/similar")
async def similar_users(call: Writer, user_id: Id, query: Annotated[HowMany, Query()]) -> SimilarUsers:
    """Users like this one."""
    return lists.similar_users(call.service.live, user_id, query.n)


def _stored(user: Entity) -> StoredUser:
    return {"user_id": user.id, **described(user)}
