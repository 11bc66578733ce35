//! Tests that run the real binary, or use only the library's public API. They are one program, since each program
//! costs a link. Tests that need the crate's internals are in `src/tests`.

// Helpers.
mod read_back;
mod redis;
mod run;
#[path = "../support/mod.rs"]
mod support;
mod unprivileged;

// Tests.
mod blame;
mod cases;
mod class;
mod commands;
mod compare;
mod decode_as;
mod decoding;
mod dns;
mod docs;
mod echo;
mod figures;
mod file_sets;
mod filters;
mod html;
mod http;
mod http3;
mod https;
mod lab_exec;
mod lab_networks;
mod lab_plans;
mod lab_play;
mod labs;
mod layers;
mod lessons;
mod library;
mod limits;
mod links;
mod live_capture;
mod outcomes;
mod pictures;
mod probes;
mod reaching;
mod real_time;
mod same_figures;
mod saved_matches;
mod scrub;
mod sql;
mod ssdp;
mod ssh;
mod tcp;
mod ui_terminal;
mod verdict;
mod websocket;
mod worksheet;
mod write_failures;
