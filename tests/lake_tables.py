"""Writes Delta and Iceberg tables with three other programs, and has each read its own back.

The argument is a folder. `tables/NAME` becomes a table, and `read/NAME.parquet` its writer's reading.
"""

import sys
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg import manifest, types
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table.update.snapshot import _FastAppendFiles
from pyiceberg.transforms import BucketTransform
from pyiceberg.typedef import Record
from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession

top = Path(sys.argv[1]).resolve()
tables, read = top / "tables", top / "read"
read.mkdir(parents=True)

HARD = pa.table(
    {
        "id": [1, 2, 3],
        "place": ["a/b %20+é", "x=y", None],
        "day": [date(1, 1, 1), date(2026, 2, 28), None],
        "note": ["", None, "null"],
        "amount": pa.array([Decimal("12345678901234567890123456789012.000001"), None, 0], pa.decimal128(38, 6)),
        "at": pa.array([datetime(1500, 1, 1, microsecond=1, tzinfo=UTC)] * 3, pa.timestamp("us", "UTC")),
        "wall": pa.array([datetime(9999, 12, 31, 23, 59, 59, 999999, UTC), None, None], pa.timestamp("us")),
        "real": pa.array([0.1, float("nan"), float("-inf")], pa.float32()),
        "raw": [b"\0\xff", b"", None],
        "list": [[1, None], [], None],
        "nested": [{"a": 1, "b": ["x"]}, {"a": None, "b": None}, None],
        "map": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int64())),
    }
)


def keep(name, rows):
    pq.write_table(rows, read / f"{name}.parquet")


def numbers(start, stop, **more):
    ids = range(start, stop)
    return pa.table({"id": ids, "v": [f"v{n}" for n in ids], **{k: [v] * len(ids) for k, v in more.items()}})


def with_deltalake():
    for mode in ("append", "overwrite"):
        write_deltalake(tables / "delta_types", HARD, mode=mode, partition_by=["place", "day", "at"])
    keep("delta_types", DeltaTable(tables / "delta_types").to_pyarrow_table())

    # Version 3 is a checkpoint, and the commits before it are gone.
    path = tables / "delta_history"
    for start in (0, 10, 20):
        write_deltalake(path, numbers(start, start + 10), mode="append")
    DeltaTable(path).delete("id = 5")
    DeltaTable(path).create_checkpoint()
    for version in range(3):
        (path / f"_delta_log/{version:020}.json").unlink()
    write_deltalake(path, numbers(30, 40, added=True), mode="append", schema_mode="merge")
    DeltaTable(path).update({"v": "'new'"}, predicate="id = 12")
    keep("delta_history", DeltaTable(path).to_pyarrow_table())


def with_sail(sail):
    def make(name, form, columns, properties, *statements):
        where = f"location 'file://{tables / name}' tblproperties ({properties})"
        sail.sql(f"create table {name} {columns} using {form} {where}").collect()
        for statement in statements:
            sail.sql(statement.replace("TABLE_", name)).collect()
        keep(name, sail.table(name).toArrow())

    plain = "(id bigint, v string)"
    deleting = [
        "insert into TABLE_ select id, 'v' from range(0, 120000, 1, 1)",
        "delete from TABLE_ where id in (0, 4095, 4096, 60000, 119999)",
        "delete from TABLE_ where id between 8000 and 20000",
        "insert into TABLE_ values (4096, 'again')",
    ]
    make("delta_vectors", "delta", plain, "'delta.enableDeletionVectors' = 'true'", *deleting)
    for version in (2, 3):
        properties = f"'format-version' = '{version}', 'write.delete.mode' = 'merge-on-read'"
        make(f"iceberg_deletes_{version}", "iceberg", plain, properties, *deleting)
    nested = "(id bigint, s struct<a: int, b: array<struct<c: string>>>)"
    inner = "array(named_struct('c', nullif(cast(id as string), '1')))"
    row = f"insert into TABLE_ select id, if(id > 0, named_struct('a', 2, 'b', {inner}), null) from range(3)"
    for mode in ("name", "id"):
        make(f"delta_by_{mode}", "delta", nested, f"'delta.columnMapping.mode' = '{mode}'", row)
    make(
        "delta_widened",
        "delta",
        "(id int, f float, d date, n decimal(5,2))",
        "'delta.enableTypeWidening' = 'true', 'delta.feature.timestampNtz' = 'supported'",
        "insert into TABLE_ values (1, 0.1, date'2026-01-02', 1.25)",
        "alter table TABLE_ alter column id type bigint",
        "alter table TABLE_ alter column f type double",
        "alter table TABLE_ alter column d type timestamp_ntz",
        "alter table TABLE_ alter column n type decimal(20,4)",
        "insert into TABLE_ values (3000000000, 0.1, timestamp_ntz'2026-01-02 03:04:05', 1.2345)",
    )


class DeleteManifest(manifest.ManifestWriterV2):
    def content(self):
        return manifest.ManifestContent.DELETES

    @property
    def _meta(self):
        return {**super()._meta, "content": "deletes"}


class AppendDeletes(_FastAppendFiles):
    """PyIceberg reads position deletes, but has no command that commits them."""

    def new_manifest_writer(self, spec):
        schema = self._transaction.table_metadata.schema()
        return DeleteManifest(spec, schema, self.new_manifest_output(), self._snapshot_id, self._compression)


def delete_positions(table, positions):
    (task,) = table.scan().plan_files()
    ids = {"file_path": (pa.string(), 2147483546), "pos": (pa.int64(), 2147483545)}
    schema = pa.schema(pa.field(k, t, False, {"PARQUET:field_id": str(n)}) for k, (t, n) in ids.items())
    path = Path(task.file.file_path.removeprefix("file://")).with_name("deletes.parquet")
    pq.write_table(pa.table([[task.file.file_path] * len(positions), positions], schema=schema), path)
    file = manifest.DataFile.from_args(
        content=manifest.DataFileContent.POSITION_DELETES,
        file_path=f"file://{path}",
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(),
        record_count=len(positions),
        file_size_in_bytes=path.stat().st_size,
    )
    file.spec_id = 0
    with table.transaction() as transaction:
        operation = transaction.update_snapshot().fast_append()._operation
        with AppendDeletes(operation, transaction, table.io) as append:
            append.append_data_file(file)


def with_pyiceberg():
    catalog = SqlCatalog("c", uri=f"sqlite:///{top}/catalog.db", warehouse=f"file://{top}")
    catalog.create_namespace("n")

    def make(name, schema, properties=None):
        return catalog.create_table(f"n.{name}", schema, f"file://{tables / name}", properties=properties or {})

    rows = HARD.append_column("clock", pa.array([time(23, 59, 59, 999999), None, None]))
    rows = rows.append_column("uuid", pa.array([uuid.UUID(int=7).bytes, None, None], pa.uuid()))
    table = make("iceberg_types", rows.schema)
    table.update_spec().add_identity("place").add_identity("at").add_field("id", BucketTransform(2), "b").commit()
    table.append(rows)
    table.overwrite(rows)

    # Two columns change names, one is dropped and added again, and two are widened.
    old = pa.table(
        {
            "id": pa.array([1, 2], pa.int32()),
            **{name: [f"{name}1", f"{name}2"] for name in ("a", "b", "again")},
            "f": pa.array([0.1, None], pa.float32()),
            "s": [{"x": 1, "y": 2}, None],
        }
    )
    table = make("iceberg_evolved", old.schema)
    table.append(old)
    for before, after in (("a", "c"), ("b", "a"), ("c", "b"), ("s.x", "z")):
        table.update_schema().rename_column(before, after).commit()
    table.update_schema().delete_column("again").delete_column("s.y").commit()
    table.update_schema().add_column("again", types.StringType()).add_column(("s", "y"), types.LongType()).commit()
    table.update_schema().update_column("id", types.LongType()).update_column("f", types.DoubleType()).commit()

    table = make("iceberg_positions", numbers(0, 1).schema)
    table.append(numbers(0, 10))
    delete_positions(table, [0, 7])
    table.append(numbers(10, 20))

    # This file has no field ids.
    table = make("iceberg_adopted", numbers(0, 1).schema)
    pq.write_table(numbers(0, 3), tables / "iceberg_adopted/old.parquet")
    table.add_files([f"file://{tables}/iceberg_adopted/old.parquet"])
    table.update_schema().rename_column("v", "w").commit()

    # Avro has to escape the first name. In format 1, a partition field that is removed keeps its place.
    rows = pa.table({"id": [1, 2], "order region": ["x", "y"], "región": [Decimal("-1.50"), None], "p": [1, 2]})
    table = make("iceberg_odd_partitions", rows.schema, {"format-version": "1"})
    table.update_spec().add_identity("p").add_identity("order region").add_identity("región").commit()
    table.append(rows)
    table.update_spec().remove_field("p").commit()
    table.append(rows.set_column(0, "id", [[3, 4]]))

    make("iceberg_empty", numbers(0, 1).schema)
    for name in catalog.list_tables("n"):
        keep(name[1], catalog.load_table(name).scan().to_arrow())


with_deltalake()
with_pyiceberg()
server = SparkConnectServer(ip="127.0.0.1", port=0)
server.start()
session = SparkSession.builder.remote(f"sc://127.0.0.1:{server.listening_address[1]}").getOrCreate()
with_sail(session)
session.stop()
server.stop()
