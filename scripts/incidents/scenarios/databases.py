"""PostgreSQL, MariaDB and MySQL with their own clients. Every value in their statements is the word SECRET.

Debian has neither MySQL nor a PostgreSQL that starts with TLS, so the scenarios that need those are staged only where
install.sh has found micromamba and put conda-forge's builds in NEWER.
"""

import json
import re
import shlex
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from cases import SCENARIOS, Case, Expectations, Scenario, Stage, all_well, around, confirm, verdict
from host import Host, wait_until
from network import Network
from sandbox import KEYLOG, USER, WORK, write
from servers import CERTIFICATE, KEY, make_certificate
from sql_clients import ABORTED, Results

SECRET = "hunter2"
NEWER = Path("/opt/wirelab-databases")
SCRIPTS = Path(__file__).parent.parent
# A client's own timing includes its leg of the path and its own work, on a machine that may be busy.
MARGIN_MS = 40
TABLES = """
    CREATE TABLE items (id int PRIMARY KEY, name text);
    INSERT INTO items VALUES (1, 'hunter2'), (2, 'hunter2');
"""


def database(stage: Stage) -> Stage:
    SCENARIOS[stage.__name__] = Scenario("databases", stage)
    return stage


def newer_database(stage: Stage) -> Stage:
    return database(stage) if NEWER.exists() else stage


@dataclass(frozen=True)
class Query:
    command: str
    error: str | None = None
    outcome: str | None = None


LOGIN = Query("LOGIN")
# MySQL's client sends these by itself. The second finds out whether the server knows dollar quotes.
MYSQL_OWN_QUERIES = (Query("select @@version_comment limit ?"), Query("select …", "1064"))
MYSQL_WITHOUT_TLS = "--ssl-mode=DISABLED --get-server-public-key --commands"


def listed(protocol: str, queries: list[Query]) -> Expectations:
    expected: Expectations = {"queries.#": len(queries), "queries.*.protocol": {"count": len(queries), "of": protocol}}
    for index, query in enumerate(queries):
        expected[f"queries.{index}.command"] = query.command
        expected[f"queries.{index}.error"] = query.error
        expected[f"queries.{index}.outcome"] = query.outcome or ("error" if query.error else "ok")
    return expected


def logging_keys(host: Host) -> str:
    """What to put before a command so that it writes the key log."""
    host.run(f"cc -shared -fPIC -o {WORK}/log_keys.so {SCRIPTS}/log_keys.c")
    return f"env LD_PRELOAD={WORK}/log_keys.so SSLKEYLOGFILE={KEYLOG}"


def run_library(host: Host, arguments: str, before: str = "") -> Results:
    results: Results = json.loads(host.run(f"{before} {sys.executable} {SCRIPTS}/sql_clients.py {arguments}"))
    return results


def start_postgres(host: Host, flags: str = "", programs: Path | None = None, port: int = 5432) -> None:
    """It offers TLS, and asks USER for the password SECRET."""
    programs = programs or max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_postgres = "setpriv --reuid postgres --regid postgres --clear-groups"
    login = f"--username {USER} --pwfile {write('password', SECRET)} --auth scram-sha-256"
    host.run(f"{as_postgres} {programs}/initdb --no-sync {login} {WORK}/db")
    write("db/pg_hba.conf", "local all all trust\nhost all all all scram-sha-256\n")
    make_certificate(host)
    shutil.chown(KEY, "postgres")
    tls = f"-c ssl=on -c ssl_cert_file={CERTIFICATE} -c ssl_key_file={KEY}"
    server = host.start(f"{as_postgres} {programs}/postgres -D {WORK}/db -h * -k {WORK} -p {port} -F {tls} {flags}")
    server.wait_for("ready to accept connections")
    orders = "CREATE TABLE orders (item int REFERENCES items DEFERRABLE INITIALLY DEFERRED);"
    host.run(f"psql -X -h {WORK} -p {port} -U {USER} -d postgres -f {write('setup.sql', TABLES + orders)}")


def conninfo(ip: str, settings: str = "sslmode=disable", password: str = SECRET) -> str:
    return f"'host={ip} user={USER} password={password} dbname=postgres gssencmode=disable {settings}'"


def psql_session(net: Network, psql: str) -> Expectations:
    rows = write("rows.tsv", "".join(f"{number}\t{SECRET}\n" for number in range(100, 400)))
    script = rf"""
        \set VERBOSITY sqlstate
        \timing on
        SELECT name FROM items WHERE id IN (1, 2, 3) AND name <> E'{SECRET}\'s' /* {SECRET} */;
        INSERT INTO items VALUES (3, $${SECRET}$$), (1, '{SECRET}');
        SELECT '{SECRET}'::int;
        CREATE ROLE app LOGIN PASSWORD '{SECRET}';
        DO $$ BEGIN RAISE NOTICE '{SECRET}'; END $$;
        \copy items FROM {rows}
        COPY items TO STDOUT;
        SELECT * FROM items \; SELECT 1;
        SELECT pg_sleep(0.4);
    """
    with net.client.capture():
        output = net.client.run(f"{psql} -X -f {write('script.sql', script)}")
    duplicate, bad_number = re.findall(r"ERROR:  (\w+)", output)
    queries = [
        LOGIN,
        Query("SELECT name FROM items WHERE id IN (...) AND name <> ?"),
        Query("INSERT INTO items VALUES (?, ?), ...", duplicate),
        Query("SELECT ?::int", bad_number),
        Query("CREATE ROLE app LOGIN PASSWORD ?"),
        Query("DO ?"),
        Query("COPY items FROM STDIN"),
        Query("COPY items TO STDOUT"),
        Query("SELECT * FROM items ; SELECT ?"),
        Query("SELECT pg_sleep(?)"),
    ]
    sleep_ms = float(re.findall(r"Time: ([\d.]+) ms", output)[-1])
    times = {"queries.9.latency_ms": around(sleep_ms, MARGIN_MS), "queries.9.timing_ms.server": around(400, MARGIN_MS)}
    return listed("postgresql", queries) | times | verdict("slow", "slow_server", "server")


@database
def psql_plain() -> Case:
    net = Network()
    start_postgres(net.server, "-c ssl=off")
    expected = psql_session(net, f"psql {conninfo(net.server.ip4, 'sslmode=prefer')}")
    return Case("psql is denied TLS, logs in, and runs statements of many kinds. The last sleeps for 400 ms.", expected)


@database
def psql_tls() -> Case:
    net = Network()
    start_postgres(net.server, port=6000)
    psql = f"{logging_keys(net.client)} psql {conninfo(net.server.ip6, 'sslmode=require port=6000')}"
    return Case("The same inside TLS, over IPv6 and on port 6000.", psql_session(net, psql) | {"tls.0.decrypted": True})


@newer_database
def psql_direct_tls() -> Case:
    net = Network()
    start_postgres(net.server, programs=NEWER / "bin")
    settings = f"sslmode=require sslnegotiation=direct max_protocol_version=latest sslkeylogfile={KEYLOG}"
    expected = psql_session(net, f"{NEWER}/bin/psql {conninfo(net.server.ip4, settings)}")
    return Case("The same with PostgreSQL 18, which starts with TLS.", expected | {"tls.0.alpn": "postgresql"})


@database
def psycopg_pipeline() -> Case:
    net = Network()
    start_postgres(net.server)
    with net.server.capture():
        results = run_library(net.client, f"psycopg {conninfo(net.server.ip4)}")
    select = "SELECT name FROM items WHERE id = ?"
    commands = [select] * 3 + ["INSERT INTO items VALUES (?, ?)"] * 4 + ["INSERT INTO orders VALUES (?)"]
    queries = [LOGIN, Query(f"PREPARE {select}")]
    for command, result in zip(commands, results, strict=True):
        queries.append(Query(command, outcome="cancelled") if result == ABORTED else Query(command, result))
    return Case(
        "psycopg reuses a prepared statement, has an error abort a pipeline, and fails at a commit. Captured at the server.",
        listed("postgresql", queries) | {"verdict": "healthy"},
    )


@database
def pgbench_pipeline() -> Case:
    net = Network()
    start_postgres(net.server)
    script = r"""
        \set id random(1, 2)
        \startpipeline
        SELECT name FROM items WHERE id = :id;
        SELECT count(*) FROM orders;
        \endpipeline
    """
    with net.client.capture():
        output = net.client.run(
            f"pgbench -n -M prepared -t 12 -f {write('bench.sql', script)} {conninfo(net.server.ip4)}"
        )
    confirm("processed: 12/12" in output, output)
    expected: Expectations = {
        "queries.*.command": {"count": 12, "of": "SELECT name FROM items WHERE id = ?"},
        "statements.*.count": {"count": 2, "of": 12},
        "queries.*.outcome": {"none": "unknown"},
    }
    return Case("pgbench runs a pipeline of two prepared statements 12 times.", expected | all_well())


@database
def psql_cancel_and_timeout() -> Case:
    net = Network()
    start_postgres(net.server)
    psql = f"psql -X -v VERBOSITY=verbose {conninfo(net.server.ip4)}"
    with net.client.capture():
        sleeper = net.client.start(f"{psql} -c 'SELECT pg_sleep(20)'")
        activity = f"psql -X -h {WORK} -U {USER} -d postgres -c 'SELECT wait_event FROM pg_stat_activity'"
        wait_until(lambda: "PgSleep" in net.server.run(activity), "the query to start")
        sleeper.interrupt()
        timed_out = net.client.run(f"{psql} -c 'SET statement_timeout = 200; SELECT 1' -c 'SELECT pg_sleep(20)'", 1)
    confirm("57014: canceling statement due to user request" in sleeper.output(), sleeper.output())
    confirm("57014: canceling statement due to statement timeout" in timed_out, timed_out)
    queries = [
        LOGIN,
        Query("SELECT pg_sleep(?)", "57014", "cancelled"),
        LOGIN,
        Query("SET statement_timeout = ?; SELECT ?"),
        Query("SELECT pg_sleep(?)", "57014"),
    ]
    return Case(
        "A user interrupts one query, and another runs into its statement timeout.",
        listed("postgresql", queries) | verdict("failing", "server_error", "server"),
    )


@database
def psql_wrong_password() -> Case:
    net = Network()
    start_postgres(net.server)
    with net.client.capture():
        output = net.client.run(f"psql -X {conninfo(net.server.ip4, password='hunter22')}", 2)
    confirm("password authentication failed" in output, output)
    expected = listed("postgresql", [Query("LOGIN", "28P01")]) | verdict("failing", "login_refused", "client")
    return Case("psql gives a wrong password.", expected)


@database
def pg_isready() -> Case:
    net = Network()
    start_postgres(net.server)
    with net.client.capture():
        net.client.run(f"pg_isready -d 'host={net.server.ip4} user=nobody sslmode=disable gssencmode=disable'")
    expected = listed("postgresql", [Query("LOGIN", outcome="cancelled")]) | all_well()
    return Case("pg_isready leaves when it is asked for a password.", expected)


def start_mysql(host: Host, is_oracles: bool = False, flags: str = "") -> None:
    """MariaDB, or Oracle's MySQL. It offers TLS, and lets USER use the database shop with the password SECRET."""
    make_certificate(host)
    common = f"--no-defaults --user=root --datadir={WORK}/db --innodb-buffer-pool-size=16M"
    if is_oracles:
        server = f"{NEWER}/bin/mysqld {common} --innodb-redo-log-capacity=8M --performance-schema=0"
        host.run(f"{server} --initialize-insecure")
        server += " --mysqlx=0 --skip-log-bin"
    else:
        common += " --innodb-log-file-size=4M"
        host.run(f"mariadb-install-db {common} --skip-test-db")
        server = f"mariadbd {common}"
    setup = f"""
        CREATE DATABASE shop; USE shop; {TABLES}
        CREATE USER {USER} IDENTIFIED BY '{SECRET}'; GRANT ALL ON *.* TO {USER};
        CREATE PROCEDURE first_item() SELECT * FROM items LIMIT 1;
    """
    settings = f"--socket={WORK}/db.sock --skip-name-resolve --local-infile --max-allowed-packet=64M"
    host.start(f"{server} {settings} --ssl-cert={CERTIFICATE} --ssl-key={KEY} {flags}").wait_for(
        "ready for connections"
    )
    client = f"{NEWER}/bin/mysql" if is_oracles else "mariadb"
    host.run(f"{client} --no-defaults -S {WORK}/db.sock -u root -e {shlex.quote(setup)}")


def mysql_flags(ip: str, password: str = SECRET) -> str:
    return f"--no-defaults -h {ip} -u {USER} -p{password} -D shop"


def mysql_session(
    net: Network, client: str, first_lines: str = "", first_queries: tuple[Query, ...] = ()
) -> Expectations:
    rows = write("rows.tsv", "".join(f"{number}\t{SECRET}\n" for number in range(100, 400)))
    script = rf"""{first_lines}
        SELECT name FROM items WHERE id IN (1, 2, 3) AND name <> "{SECRET}\"s";
        INSERT INTO items VALUES (3, _utf8mb4'{SECRET}'), (1, '{SECRET}');
        SELECT FROM '{SECRET}';
        CREATE USER app IDENTIFIED BY '{SECRET}';
        LOAD DATA LOCAL INFILE '{rows}' INTO TABLE items;
        CALL first_item();
        DELIMITER //
        SELECT * FROM items; DO 1; SELECT missing FROM items//
        DELIMITER ;
        SELECT SLEEP(0.4);
    """
    with net.client.capture():
        session = net.client.start(f"{client} --force --local-infile -vvv")
        session.type(script)
        session.finish()
    duplicate, syntax, unknown_column = re.findall(r"ERROR (\d+)", session.output())
    queries = [
        LOGIN,
        *first_queries,
        Query("SELECT name FROM items WHERE id IN (...) AND name <> ?"),
        Query("INSERT INTO items VALUES (?, ?), ...", duplicate),
        Query("SELECT FROM ?", syntax),
        Query("CREATE USER app IDENTIFIED ?"),
        Query("LOAD DATA LOCAL INFILE ? INTO TABLE items"),
        Query("CALL first_item()"),
        Query("SELECT * FROM items; DO ?; SELECT missing FROM items", unknown_column),
        Query("SELECT SLEEP(?)"),
    ]
    sleep_ms = 1000 * float(re.findall(r"\(([\d.]+) sec\)", session.output())[-1])
    times = {f"queries.{len(queries) - 1}.latency_ms": around(sleep_ms, MARGIN_MS)}
    return listed("mysql", queries) | times | verdict("slow", "slow_server", "server")


@database
def mariadb_plain() -> Case:
    net = Network()
    start_mysql(net.server)
    client = f"mariadb {mysql_flags(net.server.ip4)} --skip-ssl --default-auth=client_ed25519"
    return Case(
        "mariadb is told to log in another way, and runs statements of many kinds. The last sleeps for 400 ms.",
        mysql_session(net, client),
    )


@database
def mariadb_tls() -> Case:
    net = Network()
    start_mysql(net.server, flags="--port=6000")
    client = f"{logging_keys(net.client)} mariadb {mysql_flags(net.server.ip6)} -P 6000 --ssl"
    return Case(
        "The same inside TLS, over IPv6 and on port 6000.", mysql_session(net, client) | {"tls.0.decrypted": True}
    )


@newer_database
def mysql_attributes() -> Case:
    net = Network()
    start_mysql(net.server, is_oracles=True)
    client = f"{NEWER}/bin/mysql {mysql_flags(net.server.ip4)} {MYSQL_WITHOUT_TLS}"
    return Case(
        "The same with MySQL 9, which has query attributes and no EOF packets, and logs in with RSA.",
        mysql_session(net, client, f"query_attributes who {SECRET} trace 7", MYSQL_OWN_QUERIES),
    )


def prepared_statements(net: Network, library: str, before: str = "") -> Expectations:
    with net.server.capture():
        results = run_library(net.client, f"{library} {net.server.ip4} {USER} {SECRET}", before)
    select, insert = "SELECT id, name FROM items WHERE id <= ?", "INSERT INTO items VALUES (?, ?)"
    queries = [LOGIN, Query(f"PREPARE {select}"), Query(f"PREPARE {insert}")]
    queries += [Query(*pair) for pair in zip([select, insert, insert, select, select], results, strict=True)]
    # The cursor gives its one row, and then that there are no more.
    queries += [Query(f"FETCH {select}"), Query(f"FETCH {select}"), Query("(ping)")]
    return listed("mysql", queries) | {"verdict": "healthy"}


@database
def mariadb_prepared() -> Case:
    net = Network()
    start_mysql(net.server)
    return Case(
        "libmariadb reuses two prepared statements, the last time with a cursor. Captured at the server.",
        prepared_statements(net, "libmariadb.so.3"),
    )


@newer_database
def mysql_prepared_tls() -> Case:
    net = Network()
    start_mysql(net.server, is_oracles=True)
    before = f"{logging_keys(net.client)} LD_PRELOAD={WORK}/log_keys.so:{NEWER}/lib/libssl.so.3"
    return Case(
        "The same with MySQL 9's library, inside TLS.",
        prepared_statements(net, f"{NEWER}/lib/libmysqlclient.so", before),
    )


@database
def mariadb_compressed() -> Case:
    net = Network()
    start_mysql(net.server)
    client = f"mariadb {mysql_flags(net.server.ip4)} --skip-ssl --compress"
    return Case("mariadb runs statements of many kinds, compressed with zlib.", mysql_session(net, client))


@newer_database
def mysql_compressed() -> Case:
    net = Network()
    start_mysql(net.server, is_oracles=True)
    client = f"{NEWER}/bin/mysql {mysql_flags(net.server.ip4)} {MYSQL_WITHOUT_TLS} --compression-algorithms=zstd"
    return Case("The same with MySQL 9 and zstd.", mysql_session(net, client, first_queries=MYSQL_OWN_QUERIES))


@database
def mariadb_refusals() -> Case:
    net = Network()
    start_mysql(net.server)
    with net.client.capture():
        output = net.client.run(f"mariadb {mysql_flags(net.server.ip4, 'hunter22')} --skip-ssl", 1)
        # A load balancer's check reads the greeting and leaves.
        with net.client.connect(net.server.ip4, 3306) as check:
            check.recv(1000)
        time.sleep(0.1)
    queries = [Query("LOGIN", code) for code in re.findall(r"ERROR (\d+)", output)]
    return Case("A wrong password, and a health check.", listed("mysql", queries) | verdict("failing", "login_refused"))
