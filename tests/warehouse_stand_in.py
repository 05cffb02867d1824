"""Serves Databricks' Statement Execution API on loopback, over a real Spark.

Arguments: Spark's URL, a port, and the token to demand. The warehouse's id in a request names a fault,
which strikes only the statements that read a table's rows.

This Spark has no Delta. A table `t` passes for a Delta table if the schema `versions` has `t_0`, `t_1` and
so on, which are then its versions.
"""

import json
import re
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
from pyspark.sql import SparkSession

spark_url, port, token = sys.argv[1:]
# The client sends a token without TLS only to a host of this name.
spark_url = spark_url.replace("127.0.0.1", "localhost")
spark = SparkSession.builder.remote(spark_url).getOrCreate()
spark.conf.set("spark.sql.session.timeZone", "UTC")
STATEMENTS = "/api/2.0/sql/statements"
CHUNK_ROWS = 100
statements = {}


def versions_of(session, table):
    names = [row.tableName for row in session.sql("SHOW TABLES IN versions").collect()]
    return [int(found[1]) for name in names if (found := re.fullmatch(rf"{table}_(\d+)", name))]


def compute(request):
    session = spark
    if "schema" in request or request["warehouse_id"] in ("paris", "lenient"):
        session = SparkSession.builder.remote(spark_url).create()
        session.conf.set("spark.sql.session.timeZone", "Europe/Paris" if request["warehouse_id"] == "paris" else "UTC")
        session.conf.set("spark.sql.ansi.enabled", request["warehouse_id"] != "lenient")
        session.sql(f"USE {request.get('schema', 'default')}").collect()
    sql = re.sub(r"`\w+`\.`\w+`\.`(\w+)` VERSION AS OF (\d+)", r"versions.\1_\2", request["statement"])
    if found := re.fullmatch(r"DESCRIBE HISTORY .*`(\w+)` LIMIT 1", sql):
        return pa.table({"version": [max(versions_of(session, found[1]))]})
    rows = session.sql(sql).toArrow()
    if (found := re.fullmatch(r"DESCRIBE TABLE EXTENDED .*`(\w+)`", sql)) and versions_of(session, found[1]):
        rows = pa.Table.from_pylist([*rows.to_pylist(), {"col_name": "Provider", "data_type": "delta"}])
    return rows


class Statement:
    def __init__(self, request):
        self.id = str(uuid.uuid4())
        self.fault = request["warehouse_id"] if "true FROM" in request["statement"] else None
        self.status = {"state": "PENDING"}
        self.requests = self.links = 0
        statements[self.id] = self
        threading.Thread(target=self.run, args=(request,), daemon=True).start()

    def run(self, request):
        self.status = {"state": "RUNNING"}
        try:
            self.rows = compute(request)
        except Exception as error:  # noqa: BLE001
            self.status = {"state": "FAILED", "error": {"error_code": "BAD_REQUEST", "message": f"\n{error}"}}
            return
        starts = range(0, len(self.rows), CHUNK_ROWS)
        self.chunks = [
            {"chunk_index": index, "row_offset": start, "row_count": min(CHUNK_ROWS, len(self.rows) - start)}
            for index, start in enumerate(starts)
        ]
        if self.fault == "failed":
            self.status = {"state": "FAILED", "error": {"error_code": "INTERNAL_ERROR", "message": f"Lost {token}"}}
        elif self.fault != "hanging":
            self.status = {"state": "CLOSED" if self.fault == "closed" else "SUCCEEDED"}

    def reply(self):
        reply = {"statement_id": self.id, "status": self.status}
        if reply["status"]["state"] == "SUCCEEDED":
            chunks = self.chunks[:-1] if self.fault in ("truncated", "unlisted-chunk") else self.chunks
            reply["manifest"] = {
                "format": "ARROW_STREAM",
                "schema": {"column_count": self.rows.num_columns},
                "total_chunk_count": len(chunks),
                "total_row_count": len(chunks) * CHUNK_ROWS if self.fault == "truncated" else len(self.rows),
                "truncated": self.fault == "truncated",
                **({"chunks": chunks} if chunks else {}),
            }
            reply["result"] = self.link(0) if chunks else {}
        return reply

    def link(self, index):
        self.links += 1
        if self.fault == "repeated-chunk":
            link = {**self.chunks[0], "chunk_index": index}
        else:
            link = dict(self.chunks[index])
        is_expired = self.fault == "expired" and self.links % 2 == 1 or self.fault == "lost-chunk" and index == 1
        signature = "expired-signature" if is_expired else "secret-signature"
        link["external_link"] = f"http://127.0.0.1:{port}/storage/{self.id}/{index}?{signature}"
        link["http_headers"] = {"x-key": self.id}
        link["expiration"] = "2100-01-01T00:00:00.000Z"
        if index + 1 < len(self.chunks):
            link["next_chunk_index"] = index + 1
            link["next_chunk_internal_link"] = f"{STATEMENTS}/{self.id}/result/chunks/{index + 1}"
        return {"external_links": [link]}

    def chunk(self, index):
        rows = self.rows.slice(index * CHUNK_ROWS, CHUNK_ROWS - (self.fault == "short-chunk"))
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(rows)
        return sink.getvalue().to_pybytes()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, status, body):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def from_storage(self, statement, index, signature):
        is_signed = signature == "secret-signature" and self.headers["x-key"] == statement.id
        if is_signed and "Authorization" not in self.headers:
            return 200, statement.chunk(index)
        return 403, b"<Error><Code>AccessDenied</Code></Error>"

    def route(self, body):
        if found := re.fullmatch(r"/storage/(.+)/(\d+)\?(.*)", self.path):
            return self.from_storage(statements[found[1]], int(found[2]), found[3])
        if self.path == "/hanging":
            return 200, [each.status["state"] for each in statements.values() if each.fault == "hanging"]
        if self.headers["Authorization"] != f"Bearer {token}":
            return 403, {"error_code": "PERMISSION_DENIED", "message": "Invalid access token."}
        if self.path.rstrip("/") == STATEMENTS:
            request = json.loads(body)
            assert (request["format"], request["disposition"]) == ("ARROW_STREAM", "EXTERNAL_LINKS")
            return 200, {"statement_id": Statement(request).id, "status": {"state": "PENDING"}}
        found = re.fullmatch(rf"{STATEMENTS}/([\w-]+)(/cancel|/result/chunks/(\d+))?", self.path)
        if not found:
            return 404, {"error_code": "ENDPOINT_NOT_FOUND", "message": "No API found."}
        statement = statements[found[1]]
        statement.requests += 1
        if statement.fault == "throttled" and statement.requests % 2 == 1:
            return 429, {"error_code": "REQUEST_LIMIT_EXCEEDED", "message": "Too many requests."}
        if found[2] == "/cancel" and self.command == "POST":
            statement.status = {"state": "CANCELED"}
            return 200, {}
        return 200, statement.link(int(found[3])) if found[3] else statement.reply()

    def do_GET(self):
        self.answer(*self.route(self.rfile.read(int(self.headers["Content-Length"] or 0))))

    do_POST = do_GET

    def log_message(self, *_):
        pass


spark.sql("CREATE SCHEMA IF NOT EXISTS versions").collect()
ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
