"""Measures Proofload against its targets, and exits 1 if it misses one. Arguments name the parts to run."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import data
from data import CHANGED, FOLDER, ORDERS, config, orders
from link import Link
from measure import ROUNDS, Command, Ran, Table, expect, in_turn, run
from peers import PEERS, reladiff

PROGRAMS = Path("target/release")


def proofload(command: str, path: Path, *more: str | Path) -> tuple[Ran, Any]:
    program, verb = command.split()
    ran = run([PROGRAMS / program, verb, "--config", path, "--format", "json", *more], exits=(0, 1))
    return ran, json.loads(ran.output)


def compare(path: Path, *more: str, **wanted: int) -> Ran:
    """`reconcile run`, which has to find just what is wanted."""
    ran, report = proofload("reconcile run", path, *more)
    totals = {kind: sum(table["counts"][kind] for table in report["tables"]) for kind in report["tables"][0]["counts"]}
    expect(
        "Proofload",
        {kind: count for kind, count in totals.items() if count},
        {kind: count for kind, count in wanted.items() if count},
    )
    return ran


# One that is proved, one that is searched in vain, and a `convert` that is held against every row.
SETTINGS = [
    'o_totalprice.transform = "o_totalprice * 100"',
    'o_clerk = { transform = "left(sha256(o_clerk), 30)", agree = { lossless = true, why = "Enough bits" } }',
    'o_comment.agree = { convert = "coalesce(o_comment, o_comment)", why = "Unproved" }',
]


def check(path: Path) -> Ran:
    ran, report = proofload("testpack check", path)
    expect("testpack check", report["verdict"], "PASS")
    return ran


def audit(path: Path, *blocked_by: str) -> Ran:
    shutil.rmtree(FOLDER / "evidence", ignore_errors=True)
    ran, report = proofload("reconcile audit", path, "--out", FOLDER / "evidence")
    expect("the audit", tuple(gate["name"] for gate in report["gates"] if gate["verdict"] != "PASS"), blocked_by)
    return ran


def copy(url: str, name: str = "orders") -> Command:
    return ["psql", "-X", url, "-o", "/dev/null", "-c", f"copy {name} to stdout (format binary)"]


def dump(url: str, name: str) -> Command:
    return ["mongodump", url, "--quiet", "-c", name, "--archive=/dev/null"]


def against(
    table: Table, name: str, floor: Sequence[Command], work: Callable[[], Ran], most: float, rounds: int = ROUNDS
) -> None:
    """Holds `work` against the commands of its `floor`, which run at the same time as each other."""
    least, ran = in_turn(lambda: run(*floor), work, rounds=rounds)
    table.row(f"{name}: the floor", least)
    table.row("  Proofload", ran, (ran.seconds / least.seconds, most, "× floor"))


def postgres(table: Table) -> None:
    source, target = orders("original"), orders("changed")
    path = config(source, target)
    floor, ran, audited, checked = in_turn(
        lambda: run(copy(source), copy(target)),
        lambda: compare(path, value=CHANGED),
        lambda: audit(path, "values"),
        lambda: check(path),
    )
    table.row("orders in PostgreSQL: both by COPY", floor)
    table.row("  reconcile run", ran, (ran.seconds / floor.seconds, 1.25, "× floor"), (ran.megabytes, 200, "MB"))
    table.row("  reconcile audit", audited, (audited.seconds / ran.seconds, 2, "× run"))
    table.row("  testpack check", checked, (checked.seconds / ran.seconds, 1.5, "× run"))
    path = config(source, target, "\n".join(["[tables.orders.columns]", *SETTINGS]))
    ran, checked = in_turn(lambda: compare(path, value=CHANGED), lambda: check(path))
    beyond = (checked.seconds - 1.5 * ran.seconds) / len(SETTINGS)
    table.row("  with settings: reconcile run", ran)
    table.row("  with settings: testpack check", checked, (beyond, 1, "s a setting, past 1.5 × run"))


AGREED = [
    'o_totalprice.agree = { scale = 2, why = "Cents" }',
    'o_comment.agree = { trim = true, why = "Padding" }',
]


def variants(table: Table) -> None:
    source, changed, equal, shuffled = orders("original"), orders("changed"), orders("equal"), data.shuffled_orders()
    path = config(source, shuffled)
    against(
        table, "orders, one side shuffled", [copy(source), copy(shuffled)], lambda: compare(path, value=CHANGED), 1.8
    )
    path = config(source, changed, "\n".join(["[tables.orders.columns]", *AGREED]))
    against(
        table,
        "orders, with trim and scale agreed",
        [copy(source), copy(changed)],
        lambda: compare(path, value=CHANGED),
        1.5,
    )
    path = config(source, equal)
    against(table, "an audit of equal orders", [copy(source), copy(equal)], lambda: audit(path), 2)
    sides = data.events("events_a", changed=False), data.events("events_b", changed=True)
    path = config(*sides)
    against(
        table,
        "500,000 rows of jsonb",
        [copy(url, "events") for url in sides],
        lambda: compare(path, value=data.EVENTS // 1000),
        1.5,
    )


def causes(table: Table) -> None:
    """Finding the causes is timed by the log of the same run, and includes reading the findings that are listed."""
    source, target = orders("original"), orders("changed")
    rest = ", ".join(data.NAMES[4:-1])
    data.psql(
        target,
        f"""create or replace view damaged as select o_orderkey, o_custkey, o_orderstatus,
        o_totalprice * case o_orderstatus when 'F' then 100 else 10 end as o_totalprice, {rest},
        o_comment || ' ' as o_comment from orders""",
    )
    path = config(source, target, "[tables.orders]\ntarget = 'damaged'")
    rounds = [compare(path, "--verbose", value=2 * ORDERS) for _ in range(ROUNDS)]
    ran = sorted(rounds, key=lambda each: each.seconds)[ROUNDS // 2]
    explaining = float(re.findall(r"([\d.]+) ms  explained", ran.errors)[0]) / 1000
    table.row(
        "orders, two cells of every row differ", ran, (explaining / (ran.seconds - explaining), 0.2, "for causes")
    )


def mysql(table: Table) -> None:
    source, target = data.mysql_orders(), orders("changed")
    path = config(source, target)
    select = data.mysql("select * from bench.orders", "--quick")
    to_nowhere = ["sh", "-c", '"$@" > /dev/null', "sh", *select]
    against(table, "orders from MySQL", [to_nowhere, copy(target)], lambda: compare(path, value=CHANGED), 1.2)


def files(table: Table) -> None:
    for form, most in (("csv", 1.5), ("parquet", 1.0)):
        source, target = data.order_files(form)
        path = config(source, target, "[tables.orders]\nkey = ['o_orderkey']")
        command: Command = [data.TOOLS / "compara", "compare", source, target, "-k", "o_orderkey"]
        peer, ran = in_turn(partial(run, command, exits=(1,)), partial(compare, path, value=CHANGED), rounds=9)
        expect("compara", re.findall(r"changed\s+([\d,]+)", peer.output)[:1], [f"{CHANGED:,}"])
        table.row(f"orders in {form}: compara", peer)
        table.row("  reconcile run", ran, (ran.seconds / peer.seconds, most, "× compara"))


def exports(table: Table) -> None:
    """The floor is Polars reading both files."""
    for form, rows in (("avro", ORDERS), ("ipc", ORDERS), ("excel", 100_000)):
        sides = data.exported_orders(form, rows)
        path = config(*sides, "[tables.orders]\nkey = ['o_orderkey']")
        read = f"import polars, sys; polars.read_{form}(sys.argv[1])"
        floor: list[Command] = [[sys.executable, "-c", read, side] for side in sides]
        against(table, f"{rows:,} orders as {sides[0].suffix}", floor, partial(compare, path, value=rows // 1000), 1.5)


def peers(table: Table) -> None:
    for name, differing in (("equal", 0), ("changed", CHANGED)):
        source, target = orders("original"), orders(name)
        own = compare(config(source, target), value=differing)
        table.row(f"{name} orders: reconcile run", own)
        for peer, work in PEERS.items():
            ran, found = work(source, target)
            expect(peer, found, differing)
            table.row(f"  {peer}", ran, (own.seconds / ran.seconds, 1, "× this, for Proofload"))


def distance(table: Table) -> None:
    """Both databases are behind one link of 100 Mbit/s and 30 ms."""
    source, equal, changed = orders("original"), orders("equal"), orders("changed")
    shifted = data.database(
        "shifted",
        f"create unlogged table orders ({data.COLUMNS})",
        f"\\copy orders from '{data.generated('orders', 'csv')}' csv header",
        "update orders set o_custkey = o_custkey + 1",
        "vacuum (full, freeze, analyze) orders",
    )
    with Link(source, round_trip=0.03, bytes_per_second=12.5e6) as link:

        def across(target: str, *more: str, **wanted: int) -> Ran:
            return compare(config(link.url(source), link.url(target)), *more, **wanted)

        peer, same, few = in_turn(
            lambda: reladiff(link.url(source), link.url(equal))[0],
            lambda: across(equal),
            lambda: across(changed, value=CHANGED),
        )
        table.row("equal orders, far away: reladiff", peer)
        table.row("  reconcile run", same, (same.seconds / peer.seconds, 1, "× reladiff"))
        table.row("  a thousandth differs", few, (few.seconds / peer.seconds, 2, "× reladiff on equal"))
        before = link.bytes
        audited = audit(config(link.url(source), link.url(changed)), "values")
        of_audit = link.bytes - before
        across(changed, value=CHANGED)
        of_run = link.bytes - before - of_audit
        by_rows = across(shifted, "--digests", "never", value=ORDERS)
        of_rows = link.bytes - before - of_audit - of_run
        table.row("  the bytes of that run", few, (of_run / of_rows, 0.1, f"of all {of_rows / 1e6:.0f} MB"))
        table.row("  its audit", audited, (of_audit / of_rows, 0.1, "of all bytes"))
        table.row("every row differs: reading all rows", by_rows)
        ran = across(shifted, value=ORDERS)
        table.row("  reconcile run", ran, (ran.seconds / by_rows.seconds, 1.3, "× reading all"))

    sides = data.database("small_a", small_tables(200)), data.database("small_b", small_tables(200))
    seconds = []
    for round_trip in (0, 0.05):
        with Link(source, round_trip) as link:
            (ran,) = in_turn(partial(compare, config(link.url(sides[0]), link.url(sides[1]))))
            seconds.append(ran.seconds)
    table.row("200 small tables at 50 ms", ran, ((seconds[1] - seconds[0]) / 0.05 / 200, 2, "round trips a table"))


def parquet(table: Table) -> None:
    source, target = data.lineitems()
    key = ["l_orderkey", "l_linenumber"]
    path = config(source, target, f"[tables.lineitem]\nkey = {key}")
    names = run(data.duckdb(f"select string_agg(column_name, ' ') from (describe from '{source}')")).output.split()
    differs = " or ".join(f"s.{name} is distinct from t.{name}" for name in names)
    join = data.duckdb(
        f"select count(*) from '{source}' s full join '{target}' t using ({', '.join(key)}) where {differs}"
    )
    floor, ran = in_turn(lambda: run(join), lambda: compare(path, value=6002))
    expect("the join", int(floor.output), 6002)
    table.row("lineitem in Parquet: one full join", floor)
    table.row("  reconcile run", ran, (ran.seconds / floor.seconds, 1.5, "× floor"))


def delta(table: Table) -> None:
    """The floor is the very files of the Delta tables, read as folders of Parquet."""
    key = "[tables.lineitem]\nkey = ['l_orderkey', 'l_linenumber']"
    tables, folders = zip(*map(data.as_delta, data.lineitems()), strict=True)

    def run_on(source: Path, target: Path) -> Ran:
        return compare(config(source, target, key), value=6002)

    floor, ran = in_turn(partial(run_on, *folders), partial(run_on, *tables), rounds=5)
    table.row("lineitem in Delta: its files as Parquet", floor)
    table.row("  reconcile run", ran, (ran.seconds / floor.seconds, 1.2, "× floor"))


def mongodb(table: Table) -> None:
    source, target = data.order_documents(), orders("changed")
    path = config(source, target, "[tables.orders]\ncolumns.o_orderkey.source = '_id'")
    against(
        table, "orders from MongoDB", [dump(source, "orders"), copy(target)], lambda: compare(path, value=CHANGED), 2.5
    )
    sides = data.sparse_documents("sparse_a", changed=False), data.sparse_documents("sparse_b", changed=True)
    path = config(*sides)
    against(
        table,
        "sparse documents",
        [dump(url, "sparse") for url in sides],
        lambda: compare(path, value=data.SPARSE // 1000),
        2.5,
        rounds=9,
    )


def small_tables(count: int) -> str:
    return f"""do $$ begin for n in 1..{count} loop execute format(
        'create table t%s (id int primary key, price numeric(9,2), day date, note text);
         insert into t%1$s select n, n * 1.5, date ''2026-01-01'' + n, md5(n::text) from generate_series(1, 100) n', n);
        commit; end loop; end $$"""


def shapes(table: Table) -> None:
    many = small_tables(500)
    source, target = (
        data.database("many_a", many),
        data.database("many_b", many, "update t7 set note = '' where id = 7"),
    )
    path = config(source, target)
    (ran,) = in_turn(lambda: compare(path, value=1))
    table.row("500 tables of 100 rows", ran, (ran.seconds, 10, "s"))
    cells = ["(n * 1.5)::numeric(9,2)", "md5(n::text)", "to_timestamp(n * 1e5)"]
    wide = f"create table t as select n as id, {', '.join(f'{cells[n % 3]} as c{n}' for n in range(300))} from generate_series(1, 100) n"
    path = config(data.database("wide_a", wide), data.database("wide_b", wide), "[tables.t]\nkey = ['id']")
    (ran,) = in_turn(lambda: check(path))
    table.row("testpack check of 300 columns", ran, (ran.seconds, 30, "s"))


def bounds(table: Table) -> None:
    seconds: dict[str, float] = {}
    rest = ", ".join(data.NAMES[2:])
    for copies, limit, most in ((1, "256MB", 512), (10, "512MB", 1000)):
        views = [
            "drop view if exists big cascade",
            f"create view big as select o_orderkey + n * 6000000 as k, o_custkey as c, {rest} from orders, generate_series(0, {copies - 1}) n",
            f"create view shifted as select k, c + 1 as c, {rest} from big",
            f"create view repeated as select * from big where k > 1 union all select 1, c, {rest} from (select * from big where k <= 4000000) b",
            f"create view renumbered as select -k as k, c, {rest} from big",
            "create view id_map as select -k as new, k as old from big",
        ]
        source, target = orders("original"), orders("changed")
        for url in (source, target):
            data.psql(url, *views)
        lookup = "columns.k.target_lookup = { from = 'id_map', match = 'new', take = 'old' }"
        works = {
            "a thousandth differs": ("", {"value": CHANGED * copies}),
            "every row differs": ("target = 'shifted'", {"value": (ORDERS + CHANGED) * copies}),
            "a key repeats 1,000,000 times": (
                "source = 'repeated'\ntarget = 'repeated'",
                {"value": CHANGED * copies, "duplicate": 1},
            ),
            "each key is looked up": (f"target = 'renumbered'\n{lookup}", {"value": CHANGED * copies}),
        }
        for name, (lines, wanted) in works.items():
            ran = compare(
                config(source, target, f"[tables.big]\nkey = ['k']\n{lines}"), "--memory-limit", limit, **wanted
            )
            growth = [(ran.seconds / seconds[name], 15, "× the time")] if name in seconds else []
            seconds[name] = ran.seconds
            table.row(f"{1.5 * copies:g}M rows in {limit}, {name}", ran, (ran.megabytes, most, "MB"), *growth)


PARTS: dict[str, Callable[[Table], None]] = {
    part.__name__: part
    for part in (
        postgres,
        variants,
        causes,
        mysql,
        mongodb,
        files,
        exports,
        parquet,
        delta,
        shapes,
        bounds,
        distance,
        peers,
    )
}

if __name__ == "__main__":
    results = Table()
    for part_name in sys.argv[1:] or PARTS:
        PARTS[part_name](results)
    sys.exit(f"Missed: {', '.join(results.missed)}" if results.missed else 0)
