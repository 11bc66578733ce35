//! What to use in place of the tshark flags that `packets` lacks.

use clap::error::{ContextKind, ErrorKind};

/// Groups of tshark's flags, each with the advice for it.
const ALTERNATIVES: &[(&[&str], &str)] = &[
    (&["-z", "-q", "-Q"], "for statistics use `wirelab analyze`, and for a stream's bytes `wirelab follow`"),
    (&["-R"], "use -Y; a second pass is taken whenever a field needs one"),
    (
        &["-o"],
        "there are no preferences. For a key log use --keylog FILE; for raw sequence numbers, tcp.seq_raw",
    ),
    (&["-t", "-u"], "for other times use -T fields with -e frame.time, frame.time_epoch or frame.time_delta"),
    (&["-O", "-P", "-S", "-j", "-J"], "use -V for the whole tree, or -T fields -e FIELD for parts of it"),
    (&["-D", "-L"], "use `wirelab interfaces`"),
    (&["-G"], "use `wirelab fields`"),
    (&["-a"], "use --duration TIME or -c COUNT"),
    (&["-b"], "use `wirelab capture` with --rotate-size, --rotate-every and --keep"),
    (
        &["-N", "-H", "-W"],
        "names are never looked up; `wirelab analyze` names hosts from the capture's own DNS answers",
    ),
    (&["--export-objects"], "use `wirelab export`"),
];

/// Advice for an error that clap found on the command line of `packets`.
pub(crate) fn advice(error: &clap::Error) -> Option<String> {
    let is_packets = std::env::args_os().nth(1).is_some_and(|command| command == "packets");
    if !is_packets || error.kind() != ErrorKind::UnknownArgument {
        return None;
    }
    let flag = error.get(ContextKind::InvalidArg)?.to_string();
    let (_, advice) = ALTERNATIVES.iter().find(|(flags, _)| flags.contains(&flag.as_str()))?;
    Some(format!("wirelab lacks tshark's {flag}: {advice}"))
}
