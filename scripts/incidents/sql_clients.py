"""Drives the libraries with which applications reach databases, and prints what each call returned as JSON.

sql_clients.py psycopg CONNINFO
sql_clients.py LIBRARY HOST USER PASSWORD      where LIBRARY is libmariadb or libmysqlclient, as a file
"""

import ctypes
import json
import sys
from ctypes import c_char_p, c_int, c_ulong, c_void_p

import psycopg  # type: ignore[import]

# The code of each statement's error in order, or None if it succeeded. ABORTED is for one that the server discarded.
Results = list[str | None]
ABORTED = "aborted"


def use_psycopg(conninfo: str) -> Results:
    results: Results = []
    with psycopg.connect(conninfo, autocommit=True) as connection:
        for item in (1, 2, 3):
            connection.execute("SELECT name FROM items WHERE id = %s", [item], prepare=True)
            results.append(None)

        # psycopg hides which statements of a pipeline were discarded, and libpq beneath it does not.
        pq = connection.pgconn
        pq.nonblocking = 0
        pq.enter_pipeline_mode()
        for batch in ([b"10", b"1", b"11"], [b"12"]):
            for value in batch:
                pq.send_query_params(b"INSERT INTO items VALUES ($1, $2)", [value, b"hunter2"])
            pq.pipeline_sync()
        syncs = 0
        while syncs < 2:
            result = pq.get_result()
            if result is None:
                continue
            if result.status == psycopg.pq.ExecStatus.PIPELINE_SYNC:
                syncs += 1
            elif result.status == psycopg.pq.ExecStatus.PIPELINE_ABORTED:
                results.append(ABORTED)
            else:
                code = result.error_field(psycopg.pq.DiagnosticField.SQLSTATE)
                results.append(code.decode() if code else None)
        pq.exit_pipeline_mode()

        # A deferred constraint fails only at the commit, after the statement has been said to be complete.
        try:
            connection.execute("INSERT INTO orders VALUES (%s)", [99])
            results.append(None)
        except psycopg.Error as error:
            results.append(error.sqlstate)
    return results


class Bind(ctypes.Structure):
    """MYSQL_BIND, of which only a parameter's value and its type matter here."""

    _fields_ = (
        ("_before", c_void_p * 2),
        ("buffer", c_void_p),
        ("_between", c_void_p * 9),
        ("buffer_type", c_int),
        ("_after", c_int * 3),
    )


def use_c_library(path: str, host: str, user: str, password: str) -> Results:
    type_long, attribute_cursor, cursor_read_only, no_data = 3, 1, 1, 100
    library = ctypes.CDLL(path)
    library.mysql_init.restype = library.mysql_stmt_init.restype = library.mysql_real_connect.restype = c_void_p
    connection = c_void_p(library.mysql_init(None))
    login = [c_char_p(text.encode()) for text in (host, user, password, "shop")]
    if not library.mysql_real_connect(connection, *login, 3306, None, c_ulong(0)):
        sys.exit("cannot log in")

    def prepare(text: bytes) -> c_void_p:
        statement = c_void_p(library.mysql_stmt_init(connection))
        library.mysql_stmt_prepare(statement, text, c_ulong(len(text)))
        return statement

    def execute(statement: c_void_p, number: int) -> str | None:
        value = c_int(number)
        library.mysql_stmt_bind_param(
            statement, ctypes.byref(Bind(buffer=ctypes.addressof(value), buffer_type=type_long))
        )
        if library.mysql_stmt_execute(statement):
            return str(library.mysql_stmt_errno(statement))
        while library.mysql_stmt_fetch(statement) not in (1, no_data):
            pass
        return None

    select = prepare(b"SELECT id, name FROM items WHERE id <= ?")
    insert = prepare(b"INSERT INTO items VALUES (?, 'hunter2')")
    results = [execute(select, 2), execute(insert, 10), execute(insert, 1), execute(select, 0)]
    library.mysql_stmt_close(insert)
    library.mysql_stmt_attr_set(select, attribute_cursor, ctypes.byref(c_ulong(cursor_read_only)))
    results.append(execute(select, 1))
    library.mysql_ping(connection)
    library.mysql_close(connection)
    return results


if __name__ == "__main__":
    print(json.dumps(use_psycopg(sys.argv[2]) if sys.argv[1] == "psycopg" else use_c_library(*sys.argv[1:])))
