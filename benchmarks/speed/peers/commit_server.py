"""A FastAPI route that commits one row a request through SQLAlchemy, to the same table and as durably as we do.

It commits on the event loop. SQLite has one writer at a time, so threads would only wait for each other's locks.
"""

import os
import time

from fastapi import FastAPI, Response
from pydantic import BaseModel
from sqlalchemy import create_engine, insert

from tastegraph.store.feedback.ratings import ratings

connection = create_engine(os.environ["PEER_INPUT"]).connect()
connection.exec_driver_sql("PRAGMA synchronous = FULL")
upsert = insert(ratings).prefix_with("OR REPLACE")
app = FastAPI()


class Rating(BaseModel):
    user_id: int
    item_id: int
    rating: float


@app.post("/v1/ratings")
async def rate(body: Rating):
    row = {"user_key": body.user_id, "item_key": body.item_id, "rating": body.rating, "time": time.time_ns() // 1000}
    connection.execute(upsert, row)
    connection.commit()
    return Response(b"{}", media_type="application/json")
