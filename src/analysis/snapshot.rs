//! The records that a capture would give if it ended now, for showing a report while the analysis goes on.
//!
//! The work is split so that the analysis loses little time. [`Analysis::take_changes`] copies only the flows whose
//! records may have changed. [`OpenFlowRecords::snapshot`], on any thread, ends those copies and keeps their records
//! for later snapshots.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::ended::Finished;
use super::flow::Flow;
use super::open_flows::KeptFlow;
use super::record::is_past_syn_timeout;
use super::{Analysis, Conclusion, Shared};
use crate::base::units::{FlowId, FrameNo, TimeDelta, Timestamp};
use crate::metrics::{Distribution, Record};
use crate::proto::AppProtocol;
use crate::proto::dns::{self, HostNames, SiteId};

/// What has happened since the last call of [`Analysis::take_changes`].
#[derive(Default)]
pub(super) struct ChangeLog {
    /// The flows that have had a packet, or an ICMP error about one.
    flows: HashSet<FlowId>,
    has_new_secrets: bool,
    /// The last frame, and the capture's time, at that call.
    last_frame: FrameNo,
    last_time: Timestamp,
}

impl ChangeLog {
    #[inline]
    pub(crate) fn on_packet(&mut self, flow: FlowId) {
        self.flows.insert(flow);
    }

    pub(crate) fn on_secrets(&mut self) {
        self.has_new_secrets = true;
    }

    /// Whether ending a flow at `now` may give other records than it did at the last snapshot.
    fn affects(&self, kept: &KeptFlow, now: Timestamp) -> bool {
        let (id, first_time, app, may_change_by_itself) = match kept {
            KeptFlow::Awake(flow) => (flow.id, flow.first.time, flow.app(), flow.may_change_by_itself(now)),
            KeptFlow::Parked(flow) => (flow.id, flow.first_time, flow.app, flow.may_change_by_itself),
        };
        let may_decrypt_more = self.has_new_secrets && app == Some(AppProtocol::Tls);
        may_change_by_itself
            || may_decrypt_more
            || is_past_syn_timeout(first_time, self.last_time) != is_past_syn_timeout(first_time, now)
            || self.flows.contains(&id)
    }
}

impl Flow {
    /// Whether ending it at `now` may give other records than before, although it has had no packet since.
    pub(super) fn may_change_by_itself(&self, now: Timestamp) -> bool {
        let Some(tcp) = &self.tcp else { return false };
        // Ending DNS over TCP reads its held data into the table of lookups, which each snapshot copies afresh.
        let ports = self.ends.0.map(|end| end.port());
        let may_be_dns = dns::protocol_on(ports).is_some() || ports.contains(&dns::TLS_PORT);
        may_be_dns || tcp.may_have_hung(self.client(), now)
    }
}

/// A copy of the state that a running analysis's flows share, held as an analysis that has no flows.
pub(crate) struct SharedStateCopy(Analysis);

/// A copy of an open flow whose records must be made again.
pub(crate) struct FlowCopy(Box<Flow>);

impl Analysis {
    /// Whether a frame has been observed since the last call of [`Analysis::take_changes`].
    pub(crate) fn has_new_frames(&self) -> bool {
        self.change_log.as_ref().is_some_and(|log| log.last_frame != self.at.frame)
    }

    /// How far the capture's time has moved on since the last call of [`Analysis::take_changes`].
    pub(crate) fn time_since_changes_taken(&self) -> TimeDelta {
        self.change_log.as_ref().map_or(TimeDelta::ZERO, |log| self.now - log.last_time)
    }

    /// Copies the shared state, and the flows that have changed since the last call. Each flow is copied only as the
    /// iterator reaches it, so that the copies need not all be in memory at once.
    ///
    /// The analysis must have been made with [`super::Needs::SNAPSHOTS`].
    pub(crate) fn take_changes(&mut self) -> (SharedStateCopy, impl Iterator<Item = FlowCopy>) {
        let new_log = ChangeLog { last_frame: self.at.frame, last_time: self.now, ..ChangeLog::default() };
        let log = self.change_log.replace(new_log).unwrap_or_default();
        let changed = self.flows.slots_by_id(|kept| log.affects(kept, self.now));
        (self.copy_shared_state(), changed.into_iter().map(|slot| FlowCopy(self.flows.copy(slot))))
    }

    fn copy_shared_state(&self) -> SharedStateCopy {
        let shared = Shared {
            lookups: self.shared.lookups.clone(),
            held_bytes: self.shared.held_bytes,
            buffered_bytes: self.shared.buffered_bytes,
            keys: self.shared.keys.clone(),
            decode_as: self.shared.decode_as.clone(),
            ..Shared::default()
        };
        let mut totals = self.totals.clone();
        self.write_drop_counts(&mut totals);
        let analysis = Analysis {
            at: self.at,
            now: self.now,
            totals,
            probes: self.probes.clone(),
            streams: self.streams,
            neighbours: self.neighbours.clone(),
            wifi_joins: self.wifi_joins.clone(),
            lone_bounces: self.lone_bounces.clone(),
            shared,
            ..Analysis::default()
        };
        SharedStateCopy(analysis)
    }
}

/// What one open flow would give if it ended.
struct OpenFlow {
    /// Its unfinished transactions, and the flow itself.
    records: Arc<[Record]>,
    /// What it adds to the capture's RTT samples.
    rtt: Distribution,
    /// The site that the client asked for, which decides the server's name.
    site: Option<SiteId>,
}

impl OpenFlow {
    /// Ends `flow`, a copy, in `analysis`, which is a copy too.
    fn new(flow: Box<Flow>, analysis: &mut Analysis) -> OpenFlow {
        let capture_rtt = std::mem::take(&mut analysis.totals.rtt);
        analysis.end_flow(flow);
        let rtt = std::mem::replace(&mut analysis.totals.rtt, capture_rtt);
        let site = analysis.ended.iter().find_map(|ended| match &ended.finished {
            Finished::Flow(flow, _) => flow.site(),
            _ => None,
        });
        OpenFlow { records: analysis.take_records().into(), rtt, site }
    }

    /// A DNS answer can name a host long after the flow's last packet.
    fn update_names(&mut self, names: &HostNames) {
        let Some(Record::Flow(flow)) = self.records.last() else { return };
        let client_name = names.get(flow.client.ip, None);
        let server_name = names.get(flow.server.ip, self.site);
        if (flow.client.name.as_ref(), flow.server.name.as_ref()) == (client_name, server_name) {
            return;
        }
        if let Some(Record::Flow(flow)) = Arc::make_mut(&mut self.records).last_mut() {
            flow.client.name = client_name.cloned();
            flow.server.name = server_name.cloned();
        }
    }
}

/// The records of the flows that were open at the last snapshot.
#[derive(Default)]
pub(crate) struct OpenFlowRecords(BTreeMap<FlowId, OpenFlow>);

impl OpenFlowRecords {
    /// Forgets the flows that have really ended. Call it with every record that the analysis finishes.
    pub(crate) fn forget_ended(&mut self, records: &[Record]) {
        if self.0.is_empty() {
            return;
        }
        for record in records {
            if let Record::Flow(flow) = record {
                self.0.remove(&flow.id);
            }
        }
    }

    /// What [`Analysis::finish`] would have given when [`Analysis::take_changes`] made these copies.
    pub(crate) fn snapshot(
        &mut self,
        shared: SharedStateCopy,
        changed_flows: impl Iterator<Item = FlowCopy>,
    ) -> Snapshot {
        let SharedStateCopy(mut analysis) = shared;
        for FlowCopy(flow) in changed_flows {
            self.0.insert(flow.id, OpenFlow::new(flow, &mut analysis));
        }
        for flow in self.0.values_mut() {
            flow.update_names(&analysis.shared.lookups.host_names);
            analysis.totals.rtt.merge(&flow.rtt);
        }
        // `finish` would replace these two with the counts of the copy, which has seen no frames.
        let reached = analysis.totals.caps_reached;
        let incomplete_datagrams = analysis.totals.incomplete_datagrams;
        let mut lookups = Vec::new();
        let mut conclusion = analysis.finish(|record| lookups.push(record));
        conclusion.totals.caps_reached = reached;
        conclusion.totals.incomplete_datagrams = incomplete_datagrams;
        let mut groups: Vec<_> = self.0.values().map(|flow| flow.records.clone()).collect();
        // A lookup may span several flows, so those that are still open make a group of their own.
        groups.push(lookups.into());
        Snapshot { groups, conclusion }
    }
}

/// The records and the conclusion that are left to come if the capture ends now. A clone shares the records.
#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub groups: Vec<Arc<[Record]>>,
    pub conclusion: Conclusion,
}

impl Snapshot {
    /// The records of all that is open, in the order in which [`Analysis::finish`] would give them.
    pub(crate) fn records(&self) -> impl Iterator<Item = &Record> {
        self.groups.iter().flat_map(|group| group.iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Needs;
    use crate::samples::SAMPLES;

    #[test]
    fn a_flow_that_has_not_changed_is_not_copied_again() {
        let mut source = SAMPLES[0].open().unwrap();
        let mut analysis = Analysis::new(Needs::RECORDS | Needs::SNAPSHOTS);
        for frame in source.next_batch().unwrap().unwrap().frames() {
            analysis.observe(&frame);
        }
        assert!(analysis.has_new_frames());
        assert_ne!(analysis.take_changes().1.count(), 0);
        assert!(!analysis.has_new_frames());
        assert_eq!(analysis.take_changes().1.count(), 0);
    }
}
