"""TPC-H data, with one row in a thousand changed, in files and on the servers."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from measure import run

FOLDER = Path("target/bench").resolve()
TOOLS = Path(sys.executable).parent
ORDERS = 1_500_000
CHANGED = ORDERS // 1000
COLUMNS = """o_orderkey bigint primary key, o_custkey bigint, o_orderstatus text, o_totalprice numeric(15,2),
    o_orderdate date, o_orderpriority text, o_clerk text, o_shippriority int, o_comment text"""
TYPES = "int64 int64 string decimal date_go(2006-01-02) string string int32 string"
NAMES = [column.split()[0] for column in COLUMNS.replace("(15,2)", "").split(",")]


def psql(url: str, *statements: str) -> str:
    return run(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", url, *(f"--command={sql}" for sql in statements)]).output


def database(name: str, *statements: str) -> str:
    server = os.environ["PROOFLOAD_TEST_POSTGRES"]
    psql(server, f"drop database if exists {name}", f"create database {name}")
    psql(f"{server}/{name}", *statements)
    return f"{server}/{name}"


def duckdb(sql: str) -> list[str | Path]:
    return [
        sys.executable,
        "-c",
        "import duckdb, sys; print(duckdb.connect().execute('set enable_progress_bar = false').execute(sys.argv[1]).fetchall()[0][0])",
        sql,
    ]


def generated(table: str, form: str) -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    run([TOOLS / "tpchgen-cli", form, "--tables", table, "--output-dir", FOLDER])
    return FOLDER / f"{table}.{form}"


@cache
def orders(name: str) -> str:
    """The URL of a database of orders. In `changed`, each thousandth costs a cent more."""
    change = """update orders set o_totalprice = o_totalprice + 0.01 where o_orderkey in (
        select o_orderkey from (select o_orderkey, row_number() over (order by 1) n from orders) o where n % 1000 = 0)"""
    return database(
        name,
        f"create unlogged table orders ({COLUMNS})",
        f"\\copy orders from '{generated('orders', 'csv')}' csv header",
        change if name == "changed" else "select",
        "vacuum (freeze, analyze) orders",
    )


def order_documents() -> str:
    url = f"{os.environ['PROOFLOAD_TEST_MONGODB']}/bench"
    fields = ",".join(
        f"{name}.{kind if '(' in kind else kind + '()'}"
        for name, kind in zip(["_id", *NAMES[1:]], TYPES.split(), strict=True)
    )
    load = ["mongoimport", url, "-c", "orders", "--drop", "--quiet", "--type=csv", "--columnsHaveTypes", "-f", fields]
    with generated("orders", "csv").open("rb", buffering=0) as rows:
        rows.readline()
        subprocess.run(load, stdin=rows, check=True)
    return url


def lineitems() -> tuple[Path, Path]:
    source, target = generated("lineitem", "parquet"), FOLDER / "changed.parquet"
    price = "(l_extendedprice + if(file_row_number % 1000 = 0, 0.01, 0))::decimal(15,2) as l_extendedprice"
    if not target.exists():
        run(
            [
                sys.executable,
                "-c",
                "import duckdb, sys; duckdb.sql(sys.argv[1])",
                f"copy (select * replace ({price}) from '{source}') to '{target}'",
            ]
        )
    return source, target


def config(source: str | Path, target: str | Path, body: str = "") -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / "reconcile.toml"
    path.write_text(f"source = '{source}'\ntarget = '{target}'\n{body}")
    return path
