//! A program near the capture point answers in the name of servers on the Internet, and relays their data.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "local_proxy",
    title: "A local proxy answers",
    about: About::Capture,
    severity: Severity::Warning,
    blame: Blame::Capture,
    repeat_noun: "flow",
};

/// The rule that reports `local_proxy`.
#[derive(Clone, Default)]
pub(super) struct LocalProxy;

impl Rule for LocalProxy {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        if !flow.has_stand_in_server {
            return;
        }
        let frames = [flow.first_frame];
        let case = Case { flow: Some(flow.id), magnitude: flow.bytes(), ..Case::new(&KIND, &frames) };
        cases.add(case, |_| Wording {
            text: format!(
                "In flow {}, the TTL of packets from {} shows that a local program answers in its name. RTT and \
                 loss describe only the way to that program, and the server's time cannot be told from the \
                 network's.",
                flow.id, flow.server
            ),
            advice: "Capture on the real interface, or on the router. A phone's capture app, a VPN or a virtual \
                     machine's NAT does this.",
        });
    }
}
