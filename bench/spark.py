"""Compares lineitem inside a cluster, and measures the client's memory and the bytes that are shuffled."""

import json
import os
import sys
import urllib.request
from typing import Any

import data
from measure import Table, expect, run


def ask(path: str) -> Any:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return json.load(opener.open(f"{os.environ['PROOFLOAD_TEST_SPARK_UI']}/api/v1/applications{path}"))


def shuffled() -> int:
    return sum(executor["totalShuffleWrite"] for executor in ask(f"/{ask('')[0]['id']}/allexecutors"))


table = Table()
for most_key in (1_500_000, 6_000_000):
    parts = [data.FOLDER / f"{side}-{most_key}.parquet" for side in ("source", "target")]
    for whole, part in zip(data.lineitems(), parts, strict=True):
        run(data.duckdb(f"copy (from '{whole}' where l_orderkey <= {most_key}) to '{part}'"))
    differing = int(run(data.duckdb(f"select count(*) from (from '{parts[0]}' except all from '{parts[1]}')")).output)
    path = data.config(parts[0].as_uri(), parts[1].as_uri(), "[tables.lineitem]\nkey = ['l_orderkey', 'l_linenumber']")
    before, engine = shuffled(), os.environ["PROOFLOAD_TEST_SPARK"]
    ran = run(["target/debug/reconcile", "run", "--config", path, "--engine", engine, "--format", "json"], exits=(1,))
    result = json.loads(ran.output)["tables"][0]
    expect("Proofload", sum(result["counts"].values()), differing)
    table.row(f"{result['source_rows']:,} rows of lineitem in the cluster", ran, (ran.megabytes, 300, "MB"))
    print(f"  {(shuffled() - before) / result['source_rows']:.0f} bytes shuffled for each source row")
sys.exit(bool(table.missed))
