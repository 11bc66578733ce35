//! Sound openings of WebSocket, SSH and SSL 2 cause no panic when they are cut, and some of their bytes are changed.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::seeded;
use super::support::websocket::*;
use super::support::*;
use crate::fuzzing;

/// What the `stream` fuzz target expects before each write, followed by that write's flags.
const SEPARATOR: u8 = 0xfe;
/// A server port that the target leaves in the clear, and one that it wraps in TLS.
const PORTS: &[u8] = &[80, 200];

/// "Hello" compressed in two fragments, and then as a reference to that (RFC 7692 section 7.2.3).
fn websocket() -> Vec<(Peer, Vec<u8>)> {
    vec![
        (Client, REQUEST.into()),
        (Server, RESPONSE.into()),
        (Client, [frame(Client, 0x41, [0xf2, 0x48, 0xcd]), frame(Client, PING, "p")].concat()),
        (Client, frame(Client, 0x80, [0xc9, 0xc9, 0x07, 0x00])),
        (Client, frame(Client, 0xc1, [0xf2, 0x00, 0x11, 0x00, 0x00])),
        (Server, frame(Server, BINARY, [0; 130])),
        (Server, frame(Server, TEXT, "a readable message")),
        (Server, close_frame(Server, 1011, "why")),
    ]
}

fn ssh() -> Vec<(Peer, Vec<u8>)> {
    let offer = [&[0, 0, 0, 26, 0, 20][..], &[0; 16], &[0, 0, 0, 4], b"a,bc"].concat();
    vec![
        (Server, b"hi\r\nSSH-2.0-s\r\n".into()),
        (Client, b"SSH-2.0-c\r\n".into()),
        (Client, offer),
        (Server, vec![0, 0, 0, 2, 0, 21, 9, 9]),
    ]
}

fn ssl2() -> Vec<(Peer, Vec<u8>)> {
    vec![(Client, [&[0x80, 28, 1, 3, 1, 0, 3, 0, 0, 0, 16, 0, 0, 0x2f][..], &[1; 16]].concat())]
}

proptest! {
    #![proptest_config(seeded(17, 300))]

    #[test]
    fn changed_bytes_cause_no_panic(
        port in select(PORTS),
        writes in select(vec![websocket(), websocket(), ssh(), ssl2()]),
        changes in prop::collection::vec(any::<(Index, u8)>(), 0..4),
        flagged in prop::collection::vec(any::<(Index, u8)>(), 0..3),
    ) {
        let mut input = vec![port];
        for (number, (from, bytes)) in writes.iter().enumerate() {
            // The lowest bit is the sender. The others cut, split, reorder or drop the write.
            let own_flags = flagged.iter().find(|(index, _)| index.index(writes.len()) == number);
            let flags = own_flags.map_or(0, |(_, flags)| flags & !1) | u8::from(*from == Server);
            input.extend([SEPARATOR, flags]);
            input.extend(bytes);
        }
        for (index, byte) in changes {
            *index.get_mut(&mut input) = byte;
        }
        fuzzing::stream(&input);
    }
}
