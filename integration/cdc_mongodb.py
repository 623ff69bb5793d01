"""Changes a MongoDB collection at random, and prints its documents as a mirror should hold them.

Usage: cdc_mongodb.py ADDRESS initiate|DIGIT

A digit seeds the changes, and ends the id of the last document that they insert.
"""

import datetime
import json
import random
import sys
import uuid
from typing import Any

from bson import Decimal128, Int64, ObjectId
from pymongo import MongoClient
from pymongo.collection import Collection

Document = dict[str, Any]
EPOCH = datetime.datetime(1970, 1, 1)


def document(seed: int) -> Document:
    return {
        "n": seed,
        "big": Int64(2**53 + 1 + seed),
        "price": Decimal128(f"{seed}.25"),
        "at": EPOCH + datetime.timedelta(milliseconds=(seed - 100) * 1_000_000_007),
        "token": uuid.UUID(int=seed),
        "address": {"city": f"c{seed}", "zip": seed},
        "tags": [f"t{seed}"],
    }


def change(docs: Collection[Document], dice: random.Random) -> None:
    key, seed = {"_id": ObjectId(f"{dice.randrange(40):024x}")}, dice.randrange(1000)
    match dice.randrange(7):
        case 0 | 1:
            docs.replace_one(key, document(seed), upsert=True)
        case 2:
            docs.update_one(key, {"$inc": {"n": seed}, "$set": {"note": f"n{seed}"}})
        case 3:
            docs.update_one(key, {"$set": {"address.city": f"moved {seed}"}})
        case 4:
            docs.update_one(key, {"$unset": {"note": "", "address.zip": ""}})
        case 5:
            docs.update_one(key, {"$set": {"tags": [f"a{seed}", "b"]}})
        case _:
            docs.delete_one(key)


def row(doc: Document) -> Document:
    return {
        "id": str(doc["_id"]),
        "n": doc["n"],
        "big": doc["big"],
        "price": float(doc["price"].to_decimal()),
        "at": (doc["at"] - EPOCH) // datetime.timedelta(microseconds=1),
        "token": str(doc["token"]),
        "address": {"zip": None} | doc["address"],
        "tags": doc["tags"],
        "note": doc.get("note"),
    }


def main(address: str, step: str) -> None:
    client: MongoClient[Document] = MongoClient(address, directConnection=True, uuidRepresentation="standard")
    docs = client.shop.docs
    if step == "initiate":
        client.admin.command("replSetInitiate", {"_id": "test", "members": [{"_id": 0, "host": address}]})
        while not client.admin.command("hello")["isWritablePrimary"]:
            pass
        docs.insert_many({"_id": ObjectId(f"{i:024x}")} | document(i) for i in range(20))
        return
    dice = random.Random(step)
    for _ in range(150):
        change(docs, dice)
    docs.insert_one({"_id": ObjectId("f" * 23 + step)} | document(0))
    for doc in docs.find().sort("_id"):
        print(json.dumps(row(doc)))


main(*sys.argv[1:])
