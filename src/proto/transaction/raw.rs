//! A transaction as its parser leaves it, before its connection's timing is applied.

use std::any::Any;

use dyn_clone::DynClone;

use super::{ConnectionContext, Transaction, Turn};
use crate::base::units::Timestamp;

/// A finished request and answer as the parser saw them.
///
/// Working out times and formatting text is left to [`RawTransaction::finish`], which another thread may run.
pub(crate) trait RawTransaction: Any + DynClone + Send {
    /// Makes the transaction that reports show.
    fn finish(self: Box<Self>, connection: &ConnectionContext) -> Box<dyn Transaction>;

    /// Its request and response, on which TLS and tunnels record what came before them. `None` for a handshake.
    fn turn_mut(&mut self) -> Option<&mut Turn>;

    /// Tells it how far the capture's time had come when it was reported. This comes before `finish`.
    fn set_reported_at(&mut self, _now: Timestamp) {}

    /// The number of its stream, where a connection has many.
    fn stream(&self) -> Option<u32> {
        None
    }

    /// The name by which the client asked for the server.
    fn server_name(&self) -> Option<&str> {
        None
    }
}

dyn_clone::clone_trait_object!(RawTransaction);
