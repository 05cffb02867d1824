"""TPC-H data, with one row in a thousand changed, in files and on the servers."""

import json
import os
import random
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from measure import Command, run

FOLDER = Path("target/bench").resolve()
TOOLS = Path(sys.executable).parent
ORDERS = 1_500_000
CHANGED = ORDERS // 1000
EVENTS = 500_000
SPARSE = 200_000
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


def shuffled_orders() -> str:
    """The changed orders, stored in another order."""
    return database(
        "shuffled",
        f"create unlogged table loaded ({COLUMNS})",
        f"\\copy loaded from '{order_files('csv')[1]}' csv header",
        "create unlogged table orders (like loaded including all)",
        "insert into orders select * from loaded order by md5(o_orderkey::text)",
        "drop table loaded",
        "vacuum (freeze, analyze) orders",
    )


def events(name: str, changed: bool) -> str:
    """The URL of a database whose table `events` has a nested `jsonb` value in each row."""
    extra = "(n % 1000 = 0)::int" if changed else "0"
    return database(
        name,
        "create unlogged table events (id bigint primary key, body jsonb)",
        f"""insert into events select n, jsonb_build_object(
            'user', jsonb_build_object('name', md5(n::text), 'age', n % 90 + {extra}),
            'tags', jsonb_build_array('t' || n % 7, 't' || n % 11), 'price', round(n / 100.0, 2), 'paid', n % 2 = 0)
        from generate_series(1, {EVENTS}) n""",
        "vacuum (freeze, analyze) events",
    )


def mysql(sql: str, *options: str) -> Command:
    """The client's command line. Like Proofload by default, it uses TLS if the server offers that."""
    url = urlsplit(os.environ["PROOFLOAD_TEST_MYSQL"])
    login = [f"--host={url.hostname}", f"--port={url.port}", f"--user={url.username}", f"--password={url.password}"]
    return ["mysql", "--no-defaults", *login, *options, "--execute", sql]


def mysql_orders() -> str:
    load = f"""set global local_infile = 1; drop database if exists bench; create database bench; use bench;
        create table orders ({COLUMNS.replace(" text", " varchar(79)")});
        load data local infile '{generated("orders", "csv")}' into table orders
        fields terminated by ',' optionally enclosed by '"' ignore 1 lines"""
    run(mysql(load, "--local-infile"))
    return f"{os.environ['PROOFLOAD_TEST_MYSQL']}/bench"


def sparse_documents(name: str, changed: bool) -> str:
    """The URL of a database whose collection `sparse` has 6 of 200 fields in each document."""
    pick = random.Random(1)
    lines = []
    for number in range(SPARSE):
        value = number + (changed and number % 1000 == 0)
        first, *others = (f"f{field}" for field in pick.sample(range(200), 6))
        lines.append(json.dumps({"_id": number, first: value, **dict.fromkeys(others, number)}))
    url = f"{os.environ['PROOFLOAD_TEST_MONGODB']}/{name}"
    load = ["mongoimport", url, "-c", "sparse", "--drop", "--quiet"]
    subprocess.run(load, input="\n".join(lines), text=True, check=True)
    return url


def write_with_duckdb(query: str, path: Path) -> Path:
    run([sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", f"copy ({query}) to '{path}'"])
    return path


def as_delta(rows: Path) -> tuple[Path, Path]:
    """Two folders with a table `lineitem` of these rows: a Delta table, and a copy of its data files alone."""
    delta, plain = (FOLDER / f"{rows.stem}_{form}" for form in ("delta", "plain"))
    for folder in (delta, plain):
        shutil.rmtree(folder, ignore_errors=True)
    write = "import deltalake, duckdb, sys; deltalake.write_deltalake(sys.argv[1], duckdb.sql(sys.argv[2]))"
    run([sys.executable, "-c", write, delta / "lineitem", f"from '{rows}'"])
    shutil.copytree(delta, plain, ignore=shutil.ignore_patterns("_delta_log"))
    return delta, plain


def order_files(form: str) -> tuple[Path, Path]:
    """The original and the changed orders, as one program writes them."""
    rows = f"read_parquet('{generated('orders', 'parquet')}', file_row_number = true)"
    price = "(o_totalprice + if(file_row_number % 1000 = 999, {}, 0))::decimal(15,2) as o_totalprice"
    query = f"select * exclude (file_row_number) replace ({price}) from {rows}"
    return (
        write_with_duckdb(query.format(0), FOLDER / f"orders_original.{form}"),
        write_with_duckdb(query.format(0.01), FOLDER / f"orders_changed.{form}"),
    )


def exported_orders(form: str, rows: int) -> tuple[Path, Path]:
    """The first of the original and the changed orders, as Polars writes them in `form`."""
    write = f"import polars, sys; polars.read_parquet(sys.argv[1], n_rows={rows}).rechunk().write_{form}(sys.argv[2])"
    ending = {"excel": "xlsx", "ipc": "arrow"}.get(form, form)
    source, target = order_files("parquet")
    for path in (source, target):
        run([sys.executable, "-c", write, path, path.with_suffix(f".{ending}")])
    return source.with_suffix(f".{ending}"), target.with_suffix(f".{ending}")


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
    source = generated("lineitem", "parquet")
    price = "(l_extendedprice + if(file_row_number % 1000 = 0, 0.01, 0))::decimal(15,2) as l_extendedprice"
    return source, write_with_duckdb(f"select * replace ({price}) from '{source}'", FOLDER / "changed.parquet")


def config(source: str | Path, target: str | Path, body: str = "") -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / "reconcile.toml"
    path.write_text(f"source = '{source}'\ntarget = '{target}'\n{body}")
    return path
