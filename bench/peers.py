"""Other comparison tools, each used as its own manual shows. Each gives the number of rows that differ."""

import json
import os
import sys
from collections.abc import Callable
from urllib.parse import urlsplit

from data import FOLDER, NAMES, TOOLS
from measure import Ran, run

DATACOMPY = """
import sys, warnings, datacompy, pandas, psycopg2
warnings.simplefilter("ignore")
frames = [pandas.read_sql("select * from orders", psycopg2.connect(url)) for url in sys.argv[1:]]
result = datacompy.PandasCompare(*frames, join_columns="o_orderkey")
print(len(frames[0]) - result.count_matching_rows())
"""


def reladiff(source: str, target: str) -> tuple[Ran, int]:
    urls = [url.replace("postgres://", "postgresql://") for url in (source, target)]
    ran = run(
        [TOOLS / "reladiff", urls[0], "orders", urls[1], "orders", "-k", "o_orderkey", "-c", "%", "-j", "2"],
        exits=(0, 1),
    )
    return ran, sum(line.startswith("-") for line in ran.output.splitlines())


def datacompy(source: str, target: str) -> tuple[Ran, int]:
    ran = run([sys.executable, "-c", DATACOMPY, source, target])
    return ran, int(ran.output)


def dvt(source: str, target: str) -> tuple[Ran, int]:
    program = TOOLS.parents[1] / "dvt/bin/data-validation"
    os.environ["PSO_DV_CONN_HOME"] = str(FOLDER / "dvt-connections")
    for name, url in (("source", urlsplit(source)), ("target", urlsplit(target))):
        parts = {
            "host": url.hostname,
            "port": url.port,
            "user": url.username,
            "password": url.password,
            "database": url.path[1:],
        }
        run(
            [
                program,
                "connections",
                "add",
                "-c",
                name,
                "Postgres",
                *(f"--{key}={value}" for key, value in parts.items()),
            ]
        )
    table = ["-sc", "source", "-tc", "target", "-tbls", "public.orders", "--primary-keys", NAMES[0], "--hash", "*"]
    ran = run([program, "validate", "row", *table, "--filter-status", "fail", "--format", "json"])
    return ran, len(json.loads(ran.output or "{}"))


PEERS: dict[str, Callable[[str, str], tuple[Ran, int]]] = {"reladiff": reladiff, "datacompy": datacompy, "DVT": dvt}
