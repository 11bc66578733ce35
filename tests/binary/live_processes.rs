//! Live flows name their processes and containers. Each test has a network namespace of its own.

#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::process::{self, Command, Stdio};
use std::{fs, thread};

use socket2::{Domain, Socket, Type};

use crate::run::*;
use crate::support::namespace::{in_namespace, shell};
use crate::support::terminal::PseudoTerminal;
use crate::support::*;
use crate::watching::Watching;

const SYN: &str = "tcp.flags == 2";

/// `wirelab echo serve` on port 7007 of `address`, in a process called `name`. `runner` is a command that starts it.
pub(crate) fn echo_server(runner: &[&str], name: &str, address: &str) -> ChildGuard {
    symlink(WIRELAB, name).unwrap();
    let mut command = Command::new("env");
    command.args(runner).arg(format!("./{name}")).args(["echo", "serve", "--listen", address]);
    let mut process = ChildGuard(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut stderr = BufReader::new(process.0.stderr.take().unwrap());
    let mut greeting = String::new();
    stderr.read_line(&mut greeting).unwrap();
    assert_contains(&greeting, &[":7007"]);
    thread::spawn(move || stderr.lines().count());
    process
}

#[test]
fn both_ends_of_a_local_connection_are_named_from_its_first_frame() {
    in_namespace(|| {
        // An IPv4 client reaches this server through an IPv4-mapped address.
        let server = echo_server(&[], "web", "::");
        let filter = "process.name == \"web\" and tcp.flags.syn == 1";
        let watching = Watching::fields("lo", filter, "tcp.flags.ack process.end process.pid");
        let both = format!("client,server {},{}", process::id(), server.0.id());
        for address in ["127.0.0.1:7007", "[::1]:7007"] {
            let _connection = TcpStream::connect(address).unwrap();
            let [syn, syn_ack] = [watching.next_line(), watching.next_line()];
            assert!(syn.ends_with(&both) && syn_ack.ends_with(&both) && syn != syn_ack, "{syn}\n{syn_ack}");
        }
    });
}

#[test]
fn a_connection_that_is_over_at_once_is_the_listeners_and_a_refused_one_is_nobodys() {
    in_namespace(|| {
        let listener = TcpListener::bind("0.0.0.0:80").unwrap();
        let watching = Watching::fields("lo", SYN, "tcp.dstport process.end process.pid");
        // wirelab stands still until the sockets are gone, and until the port that refused has a listener.
        let pid = watching.process.0.id();
        shell(&format!("kill -STOP {pid}"));
        let client = TcpStream::connect("127.0.0.1:80").unwrap();
        // A reset leaves no trace of the connection in the kernel.
        socket2::SockRef::from(&client).set_linger(Some(std::time::Duration::ZERO)).unwrap();
        drop((listener.accept().unwrap(), client));
        TcpStream::connect("127.0.0.1:81").unwrap_err();
        let _too_late = TcpListener::bind("0.0.0.0:81").unwrap();
        shell(&format!("kill -CONT {pid}"));
        assert_eq!(watching.next_line(), format!("80 server {}", process::id()));
        assert_eq!(watching.next_line(), "81");
    });
}

#[test]
fn a_socket_that_children_inherit_is_the_parents_until_the_parent_closes_it() {
    in_namespace(|| {
        let socket = UdpSocket::bind("0.0.0.0:53").unwrap();
        let inherited = OwnedFd::from(socket.try_clone().unwrap());
        let child = ChildGuard(Command::new("sleep").arg("600").stdin(inherited).spawn().unwrap());
        let watching = Watching::fields("lo", "udp", "process.pid");
        let first = UdpSocket::bind("127.0.0.1:0").unwrap();
        first.send_to(b"one", "127.0.0.1:53").unwrap();
        assert_eq!(watching.next_line(), format!("{0},{0}", process::id()));
        drop(socket);
        let second = UdpSocket::bind("127.0.0.1:0").unwrap();
        second.send_to(b"two", "127.0.0.1:53").unwrap();
        assert_eq!(watching.next_line(), format!("{},{}", process::id(), child.0.id()));
    });
}

#[test]
fn a_connection_on_the_ports_of_an_earlier_one_gets_its_own_process() {
    in_namespace(|| {
        let watching = Watching::fields("lo", SYN, "process.pid");
        for name in ["first", "second"] {
            let server = echo_server(&[], name, "127.0.0.1");
            let client = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
            client.set_linger(Some(std::time::Duration::ZERO)).unwrap();
            client.bind(&SocketAddr::from(([127, 0, 0, 1], 40_000)).into()).unwrap();
            client.connect(&SocketAddr::from(([127, 0, 0, 1], 7007)).into()).unwrap();
            assert_eq!(watching.next_line(), format!("{},{}", process::id(), server.0.id()));
        }
    });
}

/// A server in a network namespace of its own at 192.0.2.2, behind the interface `near`, in a group of Docker's.
fn container() -> ChildGuard {
    let server = echo_server(&["unshare", "--net"], "app", "0.0.0.0");
    let pid = server.0.id();
    fs::write("cgroup", format!("0::/system.slice/docker-{}.scope\n", "0123456789abcdef".repeat(4))).unwrap();
    shell(&format!(
        "ip link add near type veth peer name far netns {pid}
         ip address add 192.0.2.1/24 dev near
         ip link set near up
         nsenter -t {pid} -n sh -ec 'ip address add 192.0.2.2/24 dev far; ip link set far up'
         mount --bind cgroup /proc/{pid}/cgroup"
    ));
    server
}

#[test]
fn a_server_in_a_container_is_named_and_not_the_hosts_listener_on_its_port() {
    in_namespace(|| {
        let server = container();
        let _on_the_host = echo_server(&[], "decoy", "0.0.0.0");
        let filter = format!("process.container == \"0123456789ab\" and ({SYN} or udp)");
        let watching = Watching::fields("near", &filter, "ip.proto process.pid");
        let table =
            Watching::start(Command::new(WIRELAB).args(words("analyze -i near -f tcp --table flows")));
        let both = format!("{},{}", process::id(), server.0.id());

        let datagrams = UdpSocket::bind("0.0.0.0:0").unwrap();
        datagrams.send_to(b"hello", "192.0.2.2:7007").unwrap();
        assert_eq!(watching.next_line(), format!("17 {both}"));
        let _connection = TcpStream::connect("192.0.2.2:7007").unwrap();
        assert_eq!(watching.next_line(), format!("6 {both}"));

        let heading = table.heading.clone();
        let rows = table.finish();
        let cell = |name| heading.split(',').zip(rows[0].split(',')).find(|cell| cell.0 == name).unwrap().1;
        let own_pid = process::id().to_string();
        assert_eq!(["pid", "client_pid"].map(cell), [own_pid.as_str(); 2]);
        assert_eq!(["server_process", "server_container"].map(cell), ["app", "0123456789ab"]);
    });
}

#[test]
fn a_namespace_that_only_has_the_same_address_as_a_distant_host_is_not_named() {
    in_namespace(|| {
        let unrelated = echo_server(&["unshare", "--net"], "unrelated", "0.0.0.0");
        shell(&format!(
            "nsenter -t {} -n sh -ec 'ip link set lo up; ip address add 198.51.100.2/32 dev lo'
             ip link add near type veth peer name far
             ip address add 198.51.100.1/24 dev near
             ip link set far up
             ip link set near up
             ip neighbour add 198.51.100.2 lladdr 02:00:00:00:00:02 dev near",
            unrelated.0.id()
        ));
        let watching = Watching::fields("near", "udp", "process.end process.pid");
        let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
        socket.send_to(b"hello", "198.51.100.2:7007").unwrap();
        assert_eq!(watching.next_line(), format!("client {}", process::id()));
    });
}

#[test]
fn the_ui_filters_stored_frames_by_process_and_escapes_its_name() {
    in_namespace(|| {
        let server = echo_server(&[], "a\x1b[2J) b", "127.0.0.1");
        let mut terminal = PseudoTerminal::run("exec \"$0\" -i lo", &[WIRELAB]);
        terminal.shows("Waiting for packets");
        let _connection = TcpStream::connect("127.0.0.1:7007").unwrap();
        terminal.shows("3 packets").shows(r"→ a\x1b[2J) b").press("1");
        terminal.press(&format!("/process.pid == {}\r", server.0.id())).shows("3 of 3 packets");
        terminal.press("f").shows("Ladder").press("\x1b[Z");
        terminal.shows(r"a\x1b[2J) b");
    });
}
