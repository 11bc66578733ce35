"""Starts each real server on a host, with the least configuration, on IPv4 and IPv6."""

import shutil
import sys
from pathlib import Path

from host import Host, Program
from sandbox import USER, WORK, write

CERTIFICATE = WORK / "certificate.pem"
KEY = WORK / "key.pem"
SSH_KEY = WORK / "ssh_key"
# The name that DNS scenarios look up. The hosts' own names are in /etc/hosts.
SITE = "www.example.com"


def make_certificate(host: Host) -> None:
    if CERTIFICATE.exists():
        return
    host.run(
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {KEY} -out {CERTIFICATE}"
        " -subj /CN=example.com -addext subjectAltName=DNS:*.example.com"
    )


def nginx(host: Host, directives: str = "", backlog: int = 511) -> Program:
    """On ports 80 and 443, as one process. It has /index.html, /10k, /1m and /4m."""
    make_certificate(host)
    write("www/index.html", "<h1>Example</h1>\n")
    for name, size in {"10k": 10_000, "1m": 1_000_000, "4m": 4_000_000}.items():
        write(f"www/{name}", "x" * size)
    config = f"""
        daemon off; master_process off; pid {WORK}/nginx-{host.name}.pid;
        events {{}}
        http {{
            access_log off; client_body_temp_path {WORK}/body;
            server {{
                listen [::]:80 ipv6only=off backlog={backlog};
                listen [::]:443 ipv6only=off ssl;
                ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate {CERTIFICATE}; ssl_certificate_key {KEY};
                root {WORK}/www;
                {directives}
            }}
        }}"""
    return host.serve(f"nginx -e stderr -c {write(f'nginx-{host.name}.conf', config)}", 443)


def haproxy(host: Host, *lines: str) -> Program:
    """On port 8000."""
    common = ["global", "maxconn 100", "nbthread 1", "listen web", "bind :::8000 v4v6", "mode http"]
    timeouts = ["timeout connect 5s", "timeout client 30s", "timeout server 30s"]
    config = "\n".join([*common, *timeouts, *lines, ""])
    return host.serve(f"haproxy -db -f {write('haproxy.cfg', config)}", 8000)


def app(host: Host, flags: str = "") -> Program:
    """The application in app.py, on port 8080."""
    return host.serve(f"{sys.executable} {Path(__file__).with_name('app.py')} {flags}", 8080)


def dnsmasq(host: Host, flags: str) -> Program:
    return host.serve(f"dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts {flags}", 53)


def resolver(host: Host, site: Host) -> Program:
    """It knows SITE, and that no other name exists in example.com."""
    return dnsmasq(host, f"--local=/example.com/ --host-record={SITE},{site.ip4},{site.ip6}")


def unbound(host: Host, upstream: Host) -> Program:
    config = f"""
        server:
            interface: {host.ip4}
            access-control: 192.0.2.0/24 allow
            module-config: iterator
            username: ""
            chroot: ""
            pidfile: ""
            use-syslog: no
        forward-zone:
            name: .
            forward-addr: {upstream.ip4}
        """
    return host.serve(f"unbound -d -c {write('unbound.conf', config)}", 53)


def use_resolvers(*ips: str, settings: str = "") -> None:
    """All hosts share one resolv.conf."""
    write("resolv.conf", "".join(f"nameserver {ip}\n" for ip in ips) + settings + "\n")


def postgres(host: Host) -> None:
    """It offers TLS, and asks for no password."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_postgres = "setpriv --reuid postgres --regid postgres --clear-groups"
    host.run(f"{as_postgres} {programs}/initdb --no-sync --auth trust --username {USER} {WORK}/db")
    write("db/pg_hba.conf", "host all all all trust\n")
    make_certificate(host)
    shutil.chown(KEY, "postgres")
    tls = f"-c ssl=on -c ssl_cert_file={CERTIFICATE} -c ssl_key_file={KEY}"
    server = host.start(f"{as_postgres} {programs}/postgres -D {WORK}/db -h * -k {WORK} {tls}")
    server.wait_for("ready to accept connections")


def redis(host: Host) -> Program:
    return host.serve("redis-server --protected-mode no --save ''", 6379)


def sshd(host: Host, *lines: str) -> Program:
    """It lets USER in with SSH_KEY."""
    Path("/run/sshd").mkdir()
    host_key = WORK / "ssh_host_key"
    for key in (SSH_KEY, host_key):
        host.run(f"ssh-keygen -q -t ed25519 -N '' -f {key}")
    common = [f"HostKey {host_key}", f"AuthorizedKeysFile {SSH_KEY}.pub", "StrictModes no", "PrintLastLog no"]
    config = "\n".join([*common, "Subsystem sftp internal-sftp", *lines, ""])
    return host.serve(f"/usr/sbin/sshd -De -f {write('sshd_config', config)}", 22)
