//! An idle TCP connection in little memory.

use std::io;

use zstd::bulk::{Compressor, Decompressor};

use crate::analysis::flow::{Flow, OtherAddresses};
use crate::analysis::obstacles::ObstacleLog;
use crate::analysis::processes::Processes;
use crate::base::process::Process;
use crate::base::units::{FlowId, Timestamp};
use crate::decode::VirtualNetwork;
use crate::flow::Side;
use crate::flow::expiry::{Deadline, Expires};
use crate::metrics::flow::IcmpError;
use crate::proto::{AppProtocol, StreamParser};

/// A state that serializes to more than this is of a connection in mid-transfer, and is not parked.
const MAX_SERIALIZED_BYTES: usize = 16 << 10;
/// This level halves a state. Higher ones take twice as long, and save only a tenth more.
const ZSTD_LEVEL: i32 = -1;

/// A [`Flow`] that is parked.
#[derive(Clone)]
pub(in crate::analysis) struct ParkedFlow {
    pub id: FlowId,
    pub first_time: Timestamp,
    pub app: Option<AppProtocol>,
    /// Its records may change however long it has no packet, as when a request hangs.
    pub may_change_by_itself: bool,
    expires_at: Timestamp,
    compressed: Box<[u8]>,

    // The fields of the flow that serde skips.
    parser: Option<Box<dyn StreamParser>>,
    tenant: VirtualNetwork,
    process: Option<Box<Process>>,
    processes: Option<Box<Processes>>,
    icmp_error: Option<Box<(IcmpError, Side)>>,
    obstacles: Option<Box<ObstacleLog>>,
    other_addresses: Option<Box<OtherAddresses>>,
}

impl Expires for ParkedFlow {
    fn deadline(&self) -> Deadline {
        Deadline { at: self.expires_at, is_finished: false }
    }
}

impl ParkedFlow {
    /// Parks `flow`, which must then be dropped. `None`, with `flow` unchanged, if its state is unfit for that.
    pub(super) fn take_from(flow: &mut Flow, codec: &mut Codec) -> Option<Box<ParkedFlow>> {
        if !flow.tcp.as_ref()?.session.parsed.transactions.is_empty() {
            return None;
        }
        Some(Box::new(ParkedFlow {
            id: flow.id,
            first_time: flow.first.time,
            app: flow.app(),
            may_change_by_itself: flow.may_change_by_itself(Timestamp(i64::MAX)),
            expires_at: flow.deadline().at,
            compressed: codec.compress(flow)?,
            parser: flow.tcp.as_mut()?.session.parser.take(),
            tenant: flow.tenant,
            process: flow.process.take(),
            processes: flow.processes.take(),
            icmp_error: flow.icmp_error.take(),
            obstacles: flow.obstacles.take(),
            other_addresses: flow.other_addresses.take(),
        }))
    }

    /// Gives the flow as it was. What is left of `self` must be dropped.
    #[cold]
    pub(super) fn wake(&mut self, codec: &mut Codec) -> Box<Flow> {
        let mut flow = codec.decompress(&self.compressed).expect("the codec reads what it wrote");
        if let Some(tcp) = &mut flow.tcp {
            tcp.session.parser = self.parser.take();
        }
        flow.tenant = self.tenant;
        flow.process = self.process.take();
        flow.processes = self.processes.take();
        flow.icmp_error = self.icmp_error.take();
        flow.obstacles = self.obstacles.take();
        flow.other_addresses = self.other_addresses.take();
        flow
    }
}

/// Turns a flow into few bytes and back.
#[derive(Default)]
pub(super) struct Codec {
    /// Present once a flow has been compressed.
    zstd: Option<(Compressor<'static>, Decompressor<'static>)>,
    buffer: Vec<u8>,
}

impl Codec {
    fn compress(&mut self, flow: &Flow) -> Option<Box<[u8]>> {
        self.buffer.resize(MAX_SERIALIZED_BYTES, 0);
        let serialized = postcard::to_slice(flow, &mut self.buffer).ok()?;
        let (compressor, _) = match &mut self.zstd {
            Some(zstd) => zstd,
            // The connections of one capture are much alike, so the first serves as the dictionary for all.
            None => self.zstd.insert(with_dictionary(serialized).ok()?),
        };
        // The copy has no spare capacity.
        Some(compressor.compress(serialized).ok()?.as_slice().into())
    }

    fn decompress(&mut self, compressed: &[u8]) -> Option<Box<Flow>> {
        let (_, decompressor) = self.zstd.as_mut()?;
        let len = decompressor.decompress_to_buffer(compressed, &mut self.buffer[..]).ok()?;
        postcard::from_bytes(&self.buffer[..len]).ok()
    }
}

fn with_dictionary(dictionary: &[u8]) -> io::Result<(Compressor<'static>, Decompressor<'static>)> {
    Ok((Compressor::with_dictionary(ZSTD_LEVEL, dictionary)?, Decompressor::with_dictionary(dictionary)?))
}
