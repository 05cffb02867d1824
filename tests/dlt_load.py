"""Loads every collection of a MongoDB database into PostgreSQL with dlt.

Arguments: the two URLs, and a folder for dlt's own files.
"""

import os
import sys

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
import pymongo
from bson import ObjectId


def plain(value):
    if isinstance(value, dict):
        return {name: plain(member) for name, member in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, ObjectId) else value


source, target, folder = sys.argv[1:]
database = pymongo.MongoClient(source, tz_aware=True).get_default_database()
pipeline = dlt.pipeline("load", folder, destination=dlt.destinations.postgres(target), dataset_name="shop")
pipeline.run(
    [
        dlt.resource([plain(each) for each in database[name].find()], name=name)
        for name in database.list_collection_names()
    ]
)
