//! The views, and what the session asks of each.

mod findings;
mod flow;
mod flows;
mod now;
mod overview;
mod packets;
mod segments;
mod services;
mod table;
pub(crate) mod tabs;
mod tracing;

use std::net::{IpAddr, SocketAddr};

pub(crate) use flow::{FlowPage, FlowView};
pub(crate) use packets::Packets;
use ratatui::layout::Rect;
pub(crate) use segments::SegmentsView;
pub(crate) use tabs::views_after_packets;

use super::capture::Capture;
use super::keys::Action;
use super::rows::FrameSet;
use super::screen::{Line, Screen};
use crate::base::units::{FlowId, FrameNo, Period, TimeDelta};

/// Where a view sends the user.
pub(crate) enum Link {
    /// To a list of packets, with the frame to select in it.
    Packets(FrameSet, Option<FrameNo>),
    /// To the filter bar, with this text in it.
    Filter(String),
    /// To another view, over this one.
    View(Box<dyn View>),
}

impl Link {
    /// The link to the packets that match a display filter, or `None` if the filter is not valid.
    fn to_filtered_packets(filter: &str) -> Option<Link> {
        Some(Link::Packets(FrameSet::filter(filter).ok()?, None))
    }

    /// The display filter for the packets from or to `host`.
    fn host_filter(host: IpAddr) -> String {
        format!("{}.addr == {host}", if host.is_ipv4() { "ip" } else { "ipv6" })
    }

    /// The display filter for the packets from or to `server`.
    fn service_filter(server: SocketAddr) -> String {
        let port = server.port();
        format!("{} && (tcp.port == {port} || udp.port == {port})", Link::host_filter(server.ip()))
    }

    /// The display filter for the packets of `flow`.
    fn flow_filter(flow: FlowId) -> String {
        FrameSet::Flow(flow).text()
    }
}

/// The flow and the frame that the cursor is on, as far as it is on any.
#[derive(Clone, Copy, Default)]
pub(crate) struct Subject {
    pub flow: Option<FlowId>,
    pub frame: Option<FrameNo>,
}

/// One screenful between the status line and the key bar.
pub(crate) trait View {
    /// Draws the view in `area`.
    fn draw(&mut self, screen: &mut Screen, area: Rect, capture: &Capture);

    /// Receives a key or click that the session has not used. It may send the user elsewhere.
    fn on_action(&mut self, action: Action, capture: &Capture) -> Option<Link>;

    /// Whether the view has the data that `action` works on. If not, drawing it must lead to that.
    fn is_ready_for(&self, _action: Action, _capture: &Capture) -> bool {
        true
    }

    /// The actions for the key bar with their labels, the most useful first.
    fn keys(&self) -> Vec<(Action, &'static str)>;

    /// What the cursor is on, for the keys that open a flow.
    fn subject(&self, capture: &Capture) -> Subject;

    /// The display filter for the host, service or flow that is selected.
    fn filter_for_selected(&self, capture: &Capture) -> Option<String> {
        self.subject(capture).flow.map(Link::flow_filter)
    }

    /// The time that the cursor is on, counted from the capture's first frame.
    fn time_at_cursor(&self, capture: &Capture) -> Option<Period> {
        Some(Period::lasting(capture.time_of(self.subject(capture).frame?)?, TimeDelta::ZERO))
    }

    /// Whether it shows the report on the session's scope. A view of packets or of one flow does not.
    fn follows_scope(&self) -> bool {
        false
    }

    /// Where the user is, for the status line, such as "row 2 of 30".
    fn place(&self) -> Line {
        Line::new()
    }

    /// Whether this is the view of one flow, which handles the keys that would open such a view itself.
    fn is_flow(&self) -> bool {
        false
    }
}
