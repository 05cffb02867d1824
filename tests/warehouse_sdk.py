"""Holds the stand-in for a warehouse against Databricks' own client. Arguments: its address, and the token."""

import sys
import time
from urllib.request import Request, urlopen

import pyarrow as pa
from databricks.sdk import WorkspaceClient
from databricks.sdk.service.sql import Disposition, Format, StatementState

api = WorkspaceClient(host=f"http://{sys.argv[1]}", token=sys.argv[2], auth_type="pat").statement_execution


def run(sql):
    reply = api.execute_statement(
        sql, "sound", format=Format.ARROW_STREAM, disposition=Disposition.EXTERNAL_LINKS, wait_timeout="0s"
    )
    while reply.status.state in (StatementState.PENDING, StatementState.RUNNING):
        time.sleep(0.05)
        reply = api.get_statement(reply.statement_id)
    return reply


reply = run("SELECT id FROM range(250) ORDER BY id")
assert (reply.manifest.total_row_count, reply.manifest.total_chunk_count, reply.manifest.truncated) == (250, 3, False)
ids, result = [], reply.result
while result:
    (link,) = result.external_links
    assert link.row_offset == len(ids)
    with urlopen(Request(link.external_link, headers=link.http_headers)) as chunk:
        ids += pa.ipc.open_stream(chunk.read()).read_all()["id"].to_pylist()
    result = link.next_chunk_index and api.get_statement_result_chunk_n(reply.statement_id, link.next_chunk_index)
assert ids == list(range(250))

empty = run("SELECT 1 WHERE false")
assert empty.manifest.total_chunk_count == 0 and not (empty.result and empty.result.external_links)
failed = run("SELEC 1")
assert failed.status.state == StatementState.FAILED and "PARSE_SYNTAX_ERROR" in failed.status.error.message
api.cancel_execution(reply.statement_id)
assert api.get_statement(reply.statement_id).status.state == StatementState.CANCELED
