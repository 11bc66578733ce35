//! Requests to the kernel over netlink(7), for any of its protocols.

use std::io;

use netlink_packet_core::{
    NLM_F_ACK, NLM_F_DUMP, NLM_F_REQUEST, NetlinkDeserializable, NetlinkHeader, NetlinkMessage,
    NetlinkPayload, NetlinkSerializable,
};
use netlink_sys::Socket;

/// Messages that share a datagram each start at a multiple of this.
const ALIGNMENT: usize = 4;

/// A netlink socket. It stays in the network namespace in which it was opened.
pub(crate) struct Netlink(Socket);

impl Netlink {
    /// `protocol` is one of [`netlink_sys::protocols`].
    pub(crate) fn open(protocol: isize) -> io::Result<Netlink> {
        Socket::new(protocol).map(Netlink)
    }

    /// Sends `requests`, each with its flags, in one datagram. Waits for the kernel to refuse one, or to acknowledge all
    /// that have [`NLM_F_ACK`].
    pub(crate) fn change<M>(&self, requests: impl IntoIterator<Item = (M, u16)>) -> io::Result<()>
    where
        M: NetlinkSerializable + NetlinkDeserializable,
    {
        let mut bytes = Vec::new();
        let mut unacknowledged = 0;
        for (message, flags) in requests {
            bytes.extend(encode(message, flags));
            unacknowledged += usize::from(flags & NLM_F_ACK != 0);
        }
        self.0.send(&bytes, 0)?;
        while unacknowledged > 0 {
            unacknowledged = unacknowledged.saturating_sub(self.receive::<M>()?.len());
        }
        Ok(())
    }

    /// Asks for the one object that `request` names.
    pub(crate) fn get<M: NetlinkSerializable + NetlinkDeserializable>(
        &self,
        request: M,
    ) -> io::Result<Option<M>> {
        self.0.send(&encode(request, 0), 0)?;
        match self.receive()?.pop() {
            Some(NetlinkPayload::InnerMessage(object)) => Ok(Some(object)),
            _ => Ok(None),
        }
    }

    /// Asks for every object that `request` describes.
    pub(crate) fn dump<M: NetlinkSerializable + NetlinkDeserializable>(
        &self,
        request: M,
    ) -> io::Result<Vec<M>> {
        self.0.send(&encode(request, NLM_F_DUMP), 0)?;
        let mut objects = Vec::new();
        loop {
            for payload in self.receive()? {
                match payload {
                    NetlinkPayload::InnerMessage(object) => objects.push(object),
                    NetlinkPayload::Done(done) if done.code < 0 => {
                        return Err(io::Error::from_raw_os_error(-done.code));
                    }
                    _ => return Ok(objects),
                }
            }
        }
    }

    /// Reads the messages of one datagram. A refusal among them becomes an error.
    fn receive<M: NetlinkDeserializable>(&self) -> io::Result<Vec<NetlinkPayload<M>>> {
        let (datagram, _) = self.0.recv_from_full()?;
        let mut rest = &datagram[..];
        let mut payloads = Vec::new();
        while !rest.is_empty() {
            let message = NetlinkMessage::<M>::deserialize(rest).map_err(io::Error::other)?;
            let len = (message.header.length as usize).next_multiple_of(ALIGNMENT);
            rest = rest.get(len..).unwrap_or_default();
            match message.payload {
                // Netlink acknowledges with an error message that has no code.
                NetlinkPayload::Error(error) if error.code.is_some() => return Err(error.to_io()),
                payload => payloads.push(payload),
            }
        }
        Ok(payloads)
    }
}

fn encode(message: impl NetlinkSerializable, flags: u16) -> Vec<u8> {
    let mut request = NetlinkMessage::new(NetlinkHeader::default(), NetlinkPayload::InnerMessage(message));
    request.header.flags = NLM_F_REQUEST | flags;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);
    bytes
}
