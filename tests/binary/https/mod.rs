//! Seeing inside HTTPS: decryption, HTTP/2, QUIC, export, and where secrets may go.

#![cfg(target_os = "linux")]

// Helpers.
mod flow;
mod folder;
mod session;

// Tests.
mod ech;
mod export;
mod failures;
mod http2;
mod keys;
mod late_secrets;
mod quic;
mod real_clients;
mod ssl2;
mod tls;
mod websocket;

use serde_json::{Value, json};

use self::flow::*;
use self::folder::*;
use self::session::*;
use crate::run::*;
use crate::support::*;

/// Letters that do not repeat in step with any segment or record, so that a misplaced byte shows.
fn filler(len: usize) -> Vec<u8> {
    (0..len).map(|offset| b'a' + (offset * offset % 1009 % 26) as u8).collect()
}

fn request(path: &str) -> Vec<u8> {
    format!("GET {path} HTTP/1.1\r\nHost: lab.test\r\n\r\n").into_bytes()
}

/// A response of status 200. Each of `headers` must end in CRLF.
fn response(headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

#[track_caller]
fn assert_timing_adds_up(exchange: &Value) {
    let timing = &exchange["timing_ms"];
    let phases = ["dns", "connect", "tls", "client", "send", "network", "server", "transfer"];
    let sum: f64 = phases.iter().map(|phase| number(&timing[phase])).sum();
    assert!((sum - number(&timing["total"])).abs() < 0.01, "{timing}");
}
