//! The packet list shows each frame's interface and direction, where the capture has them.

use std::fs;

use crate::run::*;
use crate::support::file_parts::{EPB_FLAGS, IF_NAME, LITTLE_ENDIAN};
use crate::support::*;

fn datagram() -> Vec<u8> {
    udp_packet("192.0.2.1:4000", "192.0.2.2:9", b"hello")
}

/// What each summary line has between its time and its source address.
fn crossings(listing: &str) -> Vec<String> {
    let of_line = |line: &str| {
        let words = line.split_whitespace().skip(2).take_while(|word| !word.starts_with("192."));
        words.collect::<Vec<_>>().join(" ")
    };
    listing.lines().map(of_line).collect()
}

#[test]
fn a_cooked_header_gives_the_direction_and_an_index_that_is_never_named_after_this_host() {
    let mut version_1 = TestCapture::new(LinkNumber::LINUX_SLL);
    let mut version_2 = TestCapture::new(LinkNumber::LINUX_SLL2);
    // Index 1 is `lo` on every Linux host.
    for (index, packet_type) in [(1, 0), (7, 4)] {
        let header = [&[0, packet_type, 0, 1, 0, 6][..], &[2; 8], ETHERTYPE_IPV4].concat();
        version_1.add(0.0, [header, datagram()].concat());
        let header = [ETHERTYPE_IPV4, &[0, 0, 0, 0, 0, index, 0, 1, packet_type, 6], &[2; 8]].concat();
        version_2.add(0.0, [header, datagram()].concat());
    }
    assert_eq!(crossings(&version_1.run(&["packets", "-"])), ["In", "Out"]);
    assert_eq!(crossings(&version_2.run(&["packets", "-"])), ["if1 In", "if7 Out"]);
    assert_eq!(crossings(&TestCapture::of_packets([datagram()]).run(&["packets", "-"])), [""]);
}

#[test]
fn pcapng_gives_its_interfaces_names_and_its_direction_flags() {
    const RAW_IP: u16 = 101;
    let order = LITTLE_ENDIAN;
    let file = [
        order.section(&[]),
        order.interface(RAW_IP, 0, &[(IF_NAME, b"wan\x1b0")]),
        order.interface(RAW_IP, 0, &[]),
        order.packet(0, 1, &datagram(), &[(EPB_FLAGS, &1u32.to_le_bytes())]),
        order.packet(1, 2, &datagram(), &[(EPB_FLAGS, &2u32.to_le_bytes())]),
        order.packet(1, 3, &datagram(), &[]),
    ];
    let saved = tempfile::NamedTempFile::new().unwrap();
    fs::write(&saved, file.concat()).unwrap();
    for name in ["-", saved.path().to_str().unwrap()] {
        let listing = stdout_of(&["packets", name], &file.concat());
        assert_eq!(crossings(&listing), [r"wan\x1b0 In", "#1 Out", "#1"]);
        let arrows: Vec<_> = listing.lines().map(|line| line.find('→')).collect();
        assert_eq!(arrows, [arrows[0]; 3], "{listing}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_live_capture_on_any_names_its_interfaces_and_keeps_the_time_in_80_columns() {
    use crate::support::namespace::{in_namespace, shell};
    use crate::support::terminal::PseudoTerminal;
    use crate::watching::Watching;

    in_namespace(|| {
        let watching = Watching::fields("any", "udp and sll.ifname != \"lo\"", "sll.ifname");
        let mut terminal = PseudoTerminal::run("exec \"$0\" -i any -f udp", &[WIRELAB]);
        terminal.shows("Waiting for packets").resize(80, 24);
        // The interface is made after the capture has begun, as a container's is. The sender comes up last, since
        // an interface that has to wait for its carrier drops packets until the kernel gets round to starting it.
        shell(
            "ip link add veth1a2b3c4 type veth peer name far
             ip address add 192.168.100.101/24 dev veth1a2b3c4
             ip link set far up
             ip link set veth1a2b3c4 up
             ip neighbour add 192.168.100.102 lladdr 02:00:00:00:00:02 dev veth1a2b3c4",
        );
        let socket = std::net::UdpSocket::bind("0.0.0.0:4000").unwrap();
        socket.send_to(b"hello", "192.168.100.102:9").unwrap();
        assert_eq!([watching.next_line(), watching.next_line()], ["veth1a2b3c4", "far"]);
        terminal
            .press("1")
            .shows("0.000 vet…3c4 Out 192.168.100.101 192.168.100.102 UDP")
            .shows("far     In");
    });
}
