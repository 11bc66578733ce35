//! A packet analyzer and network lab for the terminal.

pub mod capture;
pub mod cli;
pub mod lab;
pub mod text;
pub mod units;
