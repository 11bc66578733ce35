//! A database did not let a client in, for a reason other than its own lack of resources.

use super::prelude::*;
use crate::proto::query::{ErrorClass, Query};

pub(super) static KIND: FindingKind = FindingKind {
    name: "login_refused",
    title: "Login refused",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Client,
    repeat_noun: "login",
};

/// The rule that reports `login_refused`.
#[derive(Clone, Default)]
pub(super) struct LoginRefused;

impl Rule for LoginRefused {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(query) = transaction.downcast::<Query>() else { return };
        let Some(error) = query.error_of(ErrorClass::LoginRefused) else { return };
        let login = query.common();
        cases.add(Case::in_transaction(&KIND, &login), |_| Wording {
            text: format!("{} at {} refused a login from {} with {error}.", login.protocol, login.server, login.client),
            advice: "Check the client's user, password and database, and which hosts the server admits. The error's \
                     frame has the server's own words.",
        });
    }
}
