//! Hands one connection's queries on, and tells each how it relates to those before it.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::RawQuery;
use crate::base::units::Timestamp;
use crate::proto::parser::Parsed;
use crate::proto::transaction::Outcome;

/// How the statements begin that drivers put before an application's own, in one pipeline. They take no time.
const PRELUDES: &[&str] = &["BEGIN", "START TRANSACTION", "SAVEPOINT", "DISCARD ALL"];
/// The most different commands of one pipeline that are remembered.
const MAX_PIPELINED_COMMANDS: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct Reporter {
    previous_end: Option<Timestamp>,
    /// When each command of the present pipeline was last answered, by a hash of the command.
    answered: HashMap<u64, Timestamp>,
}

impl Reporter {
    pub(crate) fn report(&mut self, mut query: Box<RawQuery>, parsed: &mut Parsed) {
        query.turn.previous_end = self.previous_end;
        query.is_prelude = is_prelude(&query);
        if query.pipelined > 0 || !self.answered.is_empty() {
            self.find_overlap(&mut query);
        }
        // The query after a prelude has the whole wait, and not only what was left of it.
        if !query.is_prelude {
            let last_message = query.turn.response.as_ref().or(query.turn.request.as_ref());
            self.previous_end = self.previous_end.max(last_message.map(|message| message.last.time));
        }
        parsed.transactions.push(query);
    }

    fn find_overlap(&mut self, query: &mut RawQuery) {
        let (Some(request), Some(response)) = (&query.turn.request, &query.turn.response) else { return };
        if self.answered.len() >= MAX_PIPELINED_COMMANDS {
            self.answered.clear();
        }
        let key = FixedState::default().hash_one(&query.command);
        if let Some(earlier_end) = self.answered.insert(key, response.last.time) {
            query.overlap = (earlier_end - request.due).at_least_zero();
        }
        if query.pipelined == 0 {
            self.answered = HashMap::default();
        }
    }
}

fn is_prelude(query: &RawQuery) -> bool {
    let Some(command) = query.command.as_deref().filter(|_| query.pipelined > 0) else { return false };
    let begins_with =
        |words: &&str| command.get(..words.len()).is_some_and(|start| start.eq_ignore_ascii_case(words));
    let is_one_statement = !command.contains(';');
    let has_succeeded = query.outcome == Outcome::Ok;
    has_succeeded && is_one_statement && PRELUDES.iter().any(begins_with)
}
