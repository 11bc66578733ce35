"""Sessions that spend most of their time waiting for a person or for news."""

import sys
import time

from cases import Case, all_well, confirm, healthy
from clients import SSH_OPTIONS, curl, psql
from network import Network
from sandbox import write
from servers import CERTIFICATE, KEY, make_certificate, postgres, redis, sshd


def set_quick_acks(net: Network, on: bool) -> None:
    for host, router in ((net.client, net.near), (net.server, net.far)):
        host.run(f"ip route change default via {router.ip6} congctl cubic quickack {int(on)}")


@healthy
def interactive_ssh() -> Case:
    net = Network()
    sshd(net.server)
    # OpenSSH logs in with Nagle's algorithm on, so delayed ACKs would add real stalls of 40 ms each.
    set_quick_acks(net, on=True)
    with net.client.capture():
        ssh = net.client.start(f"ssh {SSH_OPTIONS} -tt {net.server.ip6}")
        ssh.wait_for("$ ")
        set_quick_acks(net, on=False)
        for line, thinking_s in (("pwd", 1.5), ("echo hi", 4), ("exit", 2)):
            time.sleep(thinking_s)
            for key in line + "\n":
                ssh.type(key, then_wait_s=0.17)
        confirm(ssh.finish() == 0, ssh.output())
    return Case("A user logs in with ssh and types three commands, with pauses of up to 4 s before them.", all_well())


@healthy
def idle_database_pool() -> Case:
    net = Network()
    postgres(net.server)
    client = psql(net.server.ip4, "sslmode=disable keepalives_idle=2 keepalives_interval=2")
    with net.client.capture():
        pool = [net.client.start(client) for _ in range(3)]
        time.sleep(3)
        for connection in pool[:2]:
            connection.type("SELECT 1;\n", then_wait_s=2.3)
        confirm(all(connection.finish() == 0 for connection in pool), "psql failed")
    return Case(
        "Three PostgreSQL connections log in and idle, with TCP keep-alives. Two each run a quick query seconds later.",
        all_well(),
    )


@healthy
def redis_subscriber() -> Case:
    net = Network()
    redis(net.server)
    with net.client.capture():
        subscriber = net.client.start(f"redis-cli -h {net.server.ip6} SUBSCRIBE news")
        for gap_s in (1.5, 0.7, 2):
            time.sleep(gap_s)
            confirm(net.server.run("redis-cli PUBLISH news hello") == "1\n", "nobody listened")
        time.sleep(0.5)
        subscriber.kill()
    return Case("A Redis subscriber is pushed three messages, 0.7 to 2 s apart.", all_well())


@healthy
def redis_blocking_pop() -> Case:
    net = Network()
    redis(net.server)
    with net.server.capture():
        worker = net.client.start(f"redis-cli -h {net.server.ip4} -r 2 BLPOP jobs 2")
        time.sleep(3.2)
        net.server.run("redis-cli RPUSH jobs resize")
        confirm(worker.finish() == 0 and "resize" in worker.output(), worker.output())
    return Case("A worker's first BLPOP runs out after the 2 s that it names, and its second gets a job.", all_well())


@healthy
def smtp_starttls() -> Case:
    net = Network()
    make_certificate(net.server)
    net.server.serve(
        f"{sys.executable} -m aiosmtpd -n -l {net.server.ip4}:25 --tlscert {CERTIFICATE} --tlskey {KEY}", 25
    )
    mail = write("mail", "Subject: Hello\r\n\r\nHello.\r\n")
    envelope = "--mail-from a@example.com --mail-rcpt b@example.com"
    with net.client.capture():
        seen = curl(net.client, f"-4 --ssl-reqd {envelope} -T {mail} smtp://server.example.com/client.example.com")
    return Case(f"curl sent a mail with STARTTLS on a 20 ms path, in {seen.total_ms} ms.", all_well())
