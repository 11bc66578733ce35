"""The network that every scenario uses. It has IPv4 and IPv6, with addresses that are reserved for documentation.

client --- near router === wire === far router --- bridge --- server, and any added hosts
192.0.2.10                                                    198.51.100.20
"""

import fcntl
import os
import struct

from host import Host
from sandbox import WORK
from wire import Link, Wire

TUNSETIFF = 0x400454CA
IFF_TUN = 0x0001
IFF_NO_PI = 0x1000


class Network:
    def __init__(self, link: Link | None = None) -> None:
        link = link or Link()
        self.near = Host("near", "192.0.2.1", "2001:db8:1::1")
        self.far = Host("far", "198.51.100.1", "2001:db8:2::1")
        near_fd = make_router(self.near, link, own_end=1, other_end=2)
        far_fd = make_router(self.far, link, own_end=2, other_end=1)
        self.wire = Wire(link, near_fd, far_fd)
        self.client = attach(Host("client", "192.0.2.10", "2001:db8:1::10"), self.near)
        self.server = self.add_host("server", 20)

    def add_host(self, name: str, number: int) -> Host:
        """Another host beside the server."""
        return attach(Host(name, f"198.51.100.{number}", f"2001:db8:2::{number}"), self.far)


def make_router(router: Host, link: Link, own_end: int, other_end: int) -> int:
    """Returns the descriptor of its end of the wire."""
    router.sysctl("net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")
    router.run("ip link add lan type bridge mcast_snooping 0")
    router.run(f"ip link set lan address 02:00:00:00:00:0{own_end}")
    bring_up(router, "lan", router.ip4, router.ip6)
    with router.entered():
        fd = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(fd, TUNSETIFF, struct.pack("16sH22x", b"wan", IFF_TUN | IFF_NO_PI))
    router.run(f"ip link set wan mtu {link.mtu} txqueuelen 10000")
    bring_up(router, "wan", f"203.0.113.{own_end}", f"2001:db8:3::{own_end}")
    router.run(f"ip route add default via 203.0.113.{other_end}")
    router.run(f"ip route add default via 2001:db8:3::{other_end}")
    return fd


def attach(host: Host, router: Host) -> Host:
    port = f"to-{host.name}"
    router.run(f"ip link add {port} type veth peer name eth0 netns {host.name}")
    router.run(f"ip link set {port} master lan up")
    # Without checksum offload there is no segmentation offload, so frames are as a wire would carry them.
    router.run(f"ethtool -K {port} tx off")
    host.run("ethtool -K eth0 tx off")
    bring_up(host, "eth0", host.ip4, host.ip6)
    for gateway in (router.ip4, router.ip6):
        host.run(f"ip route add default via {gateway} congctl cubic")
        # A new link can lose its first neighbour solicitation, which would cost the scenario a second.
        host.run(f"ping -n -c 1 -w 5 {gateway}")
    with (WORK / "hosts").open("a") as hosts:
        hosts.write(f"{host.ip4} {host.domain}\n{host.ip6} {host.domain}\n")
    return host


def bring_up(host: Host, device: str, ip4: str, ip6: str) -> None:
    host.run(f"ip address add {ip4}/24 dev {device}")
    host.run(f"ip address add {ip6}/64 dev {device} nodad")
    host.run(f"ip link set {device} up")
