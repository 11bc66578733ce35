//! The processes on the capturing host that a frame belongs to.

use super::prelude::*;
use crate::base::process::Process;
use crate::fields::AnnotatedFrame;

fields! {
    OWN {
        PROCESS = field("process", "Process", Protocol, "A process on the capturing host that holds an end of the frame's flow; live on Linux, or from PKTAP.");
        NAME = field("process.name", "Name", Text, "The start of the program's name, as `ps` shows it: 15 bytes on Linux.");
        PID = field("process.pid", "Process id", Dec, "The process's number on the capturing host.");
        CONTAINER = field("process.container", "Container", Text, "The first 12 digits of the id of the process's container, or its name in LXC.");
        END = field("process.end", "End", Text, "Whether the process is the flow's client or its server.");
    }
}

/// Adds the process at each end of the frame's flow, the client's first.
pub(crate) fn walk(out: &mut FieldWriter, view: AnnotatedFrame) {
    let has_pktap = view.frame.meta.link.may_be_pktap();
    if (view.annotations.host.is_none() && !has_pktap) || !out.wants("process") {
        return;
    }
    // The PKTAP header shows its process in the tree already.
    if has_pktap && let Some(process) = view.decode().process() {
        out.add_hidden(&PROCESS, Value::Present);
        out.add_hidden(&NAME, process.name.as_str());
        out.add_hidden(&PID, process.pid);
    }
    let (Some(note), Some(flow)) = (&view.annotations.host, view.annotations.flow) else { return };
    let [source, destination] = &note.processes;
    let (client, server) = if flow.from_client { (source, destination) } else { (destination, source) };
    for (end, process) in [("client", client), ("server", server)] {
        if let Some(process) = process {
            walk_process(out, end, process);
        }
    }
}

fn walk_process(out: &mut FieldWriter, end: &str, process: &Process) {
    let mut out =
        out.add_subtree(&PROCESS, 0..0, Value::Present, format_args!("Process of the {end}: {process}"));
    out.add_derived(&NAME, process.name.as_str());
    out.add_derived(&PID, process.pid);
    out.add_derived_if_some(&CONTAINER, process.container.as_deref());
    out.add_derived(&END, end);
}
