#!/usr/bin/env python3
"""Check that display filters select the same frames as tshark, on every capture of a corpus.

    compare-filters.py target/release/wirelab CORPUS

CORPUS has a MANIFEST.tsv whose `file` column names the captures. Each filter must also select some frames and
leave some, so that none agrees by being trivial. Filters here avoid the differences that docs/tshark.md lists.
"""

import csv
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FILTERS = r"""
arp
icmp or icmpv6
ip and not tcp and not udp
!(ip || ipv6)
vlan && ip
dhcp
tcp.options.sack_le
tcp.port == 80
udp.dstport eq 53
ip.ttl < 10
ip.ttl ge 128 and ip.len gt 1000
frame.len <= 60
ip.addr != 192.168.1.1
ip.src ~= 10.0.0.1
tcp.port === 80 or udp.port === 5353
tcp.srcport < tcp.dstport
tcp.flags.syn == 1 && tcp.flags.ack == 0
tcp.flags.reset == True or tcp.flags.fin == 1
arp or tcp and ip.ttl == 128
ip.addr == 192.168.0.0/16
ip.dst == 224.0.0.0/4 or ipv6.dst == ff00::/8
ipv6.src == fe80::/10
eth.dst == ff:ff:ff:ff:ff:ff
eth.dst.ig == 1
tcp.port in {80, 443, 8000..8999}
ip.ttl in {1..5, 255}
ip.src in {10.0.0.0/8, 172.16.0.0/12}
udp.port not in {53, 67..68}
dns.qry.type in {1, 0x1c}
frame contains "HTTP/1.1"
tcp.payload contains 0d:0a:0d:0a
dns.qry.name contains "google"
dns.qry.name matches "^WWW\\..*\\.(com|org)$"
udp.payload matches "example"
eth.src[0:3] == 00:00:0c or eth.src[-1] == 01
frame[12-13] == 86:dd
tcp.payload[:3] == "GET"
ip.src[0,3] == 0a:01
tcp.flags & 0x08
tcp.flags & 0x12 == 0x12
ip.id & 0xff == 0 and ip.id != 0
{tcp.len + 54} == frame.len and tcp.len > 0
count(ip.src) > 1
len(dns.qry.name) > 30
upper(dns.qry.name) contains "WIKI"
ip.src#2 == 10.0.0.0/8
dns.count.answers > 1 and dns.flags.response == 1
all dns.resp.ttl < 100
dns.a == 192.0.0.0/4
dns.flags.rcode == 3
dhcp.option.dhcp == 3
ip.flags.mf == 1 or ip.frag_offset > 0
tcp.options.mss_val < 1460
tcp.window_size > 65535
tcp.seq == 1 and tcp.ack == 1 and tcp.len > 0
tcp.stream == 2
frame.time_relative > 2.5 and frame.time_delta < 0.001 and tcp
http.request.method == "HEAD" or http.request.uri matches "\\.css$"
tls.handshake.extensions_server_name contains "." and tcp
tcp.analysis.zero_window
tcp.analysis.reused_ports or tcp.analysis.keep_alive and tcp.len == 1
tcp.analysis.ack_rtt > 0.1 and tcp.flags.syn == 1
tcp.analysis.initial_rtt > 0.5 and tcp.len > 0
icmp.resp_in or icmpv6.resp_to
""".strip().splitlines()


# tshark also numbers some blocks that are not packets; this one finds the packets.
PACKETS = "frame.encap_type"


def words(command: list[str | Path]) -> list[str]:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def tshark_selections(capture: Path) -> dict[str, list[int]]:
    """tshark is slow to start, so it runs once, with a Lua listener for each filter."""
    selections: dict[str, list[int]] = {text: [] for text in [*FILTERS, PACKETS]}
    texts = list(selections)
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        for index, text in enumerate(texts):
            script.write(f'tap{index} = Listener.new("frame", [==[ {text} ]==])\n')
            script.write(f'function tap{index}.packet(info) print("{index}:" .. info.number) end\n')
        script.flush()
        for word in words(["tshark", "-n", "-2", "-q", "-X", f"lua_script:{script.name}", "-r", capture]):
            index, number = map(int, word.split(":"))
            selections[texts[index]].append(number)
    renumbered = {number: place for place, number in enumerate(sorted(set(selections[PACKETS])), 1)}
    return {text: [renumbered[n] for n in numbers if n in renumbered] for text, numbers in selections.items()}


def compare(binary: str, capture: Path) -> tuple[Counter[str], list[str]]:
    theirs, faults = tshark_selections(capture), []
    for text in FILTERS:
        ours = map(int, words([binary, "packets", capture, "-Y", text, "-T", "fields", "-e", "frame.number"]))
        if differing := sorted(set(ours) ^ set(theirs[text])):
            faults.append(f"{capture.name}: `{text}` differs on {len(differing)} frames, such as {differing[:3]}")
    return Counter({text: len(set(numbers)) for text, numbers in theirs.items()}), faults


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    binary, corpus = sys.argv[1], Path(sys.argv[2])
    with open(corpus / "MANIFEST.tsv") as manifest:
        names = [row["file"] for row in csv.DictReader(manifest, delimiter="\t") if not row["file"].endswith(".keys")]
    selected, faults = Counter[str](), list[str]()
    with ThreadPoolExecutor(2) as pool:
        for counts, found in pool.map(lambda name: compare(binary, corpus / name), names):
            selected.update(counts)
            faults += found
    faults += [f"`{text}` is trivial here" for text in FILTERS if not 0 < selected[text] < selected[PACKETS]]
    print(*faults, f"{len(FILTERS)} filters on {selected[PACKETS]} frames of {len(names)} captures; {len(faults)} differences", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
