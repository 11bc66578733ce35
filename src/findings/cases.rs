//! Groups the cases that rules report, and ranks the groups as findings.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::case::{Case, Wording};
use super::excerpts::{Excerpts, Standing, WHOLE_FLOW_REMARK};
use super::lost_time::LostTime;
use super::{Blame, Figures, Finding, FindingKind, NotLost, ServerAddress, Severity};
use crate::base::text::{counted, duration};
use crate::base::units::{FrameNo, Period, TimeDelta};

/// Bounds memory during a scan of many hosts. Once there are this many groups, further servers share one group for
/// each kind and severity.
const MAX_GROUPS: usize = 4096;
/// A problem that concerns more servers than this is not about any one of them, and is listed once.
const MAX_SERVERS_LISTED_APART: usize = 3;
/// The frames that a finding lists: enough to check it by, and few enough to read.
const MAX_FRAMES: usize = 24;
/// The flows that a finding lists.
const MAX_FLOWS: usize = 24;

/// How bad a case is. The fields are compared in order, and the greater is the worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Badness {
    cost: Option<TimeDelta>,
    magnitude: u64,
}

/// What the cases of one group have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GroupKey {
    kind: &'static FindingKind,
    severity: Severity,
    blame: Blame,
    server: Option<ServerAddress>,
    variant: u64,
}

/// One or more cases of the same kind and severity.
#[derive(Clone)]
struct Group {
    /// Has the words and figures of the worst case, and the count, frames and flows of them all.
    finding: Finding,
    worst: Badness,
    /// How many occurrences the words of the worst case count.
    described: u64,
    /// `None` if no case has a cost.
    lost_time: Option<LostTime>,
    period: Option<Period>,
    /// That of the worst case.
    least_warning_cost: TimeDelta,
}

impl Group {
    /// A group of one case, which has no words yet.
    fn new(case: &Case) -> Group {
        let mut frames = case.frames.to_vec();
        frames.sort_unstable();
        frames.dedup();
        frames.truncate(MAX_FRAMES);
        let finding = Finding {
            kind: case.kind,
            severity: case.severity,
            blame: case.blame,
            server: if case.blame.may_be_server() { case.server } else { None },
            start: None,
            end: None,
            text: String::new(),
            advice: "",
            cost: case.cost,
            count: case.count,
            frames,
            flows: case.flow.iter().chain(case.other_flows).copied().take(MAX_FLOWS).collect(),
            figures: Figures::default(),
        };
        let mut lost_time: Option<LostTime> = None;
        if let Some(cost) = case.cost {
            lost_time.get_or_insert_default().add(cost, case.period);
        }
        let worst = Badness { cost: case.cost, magnitude: case.magnitude };
        let &Case { count, period, least_warning_cost, .. } = case;
        Group { finding, worst, described: count, lost_time, period, least_warning_cost }
    }

    fn put_into_words(&mut self, describe: impl FnOnce(&mut Figures) -> Wording) {
        let wording = describe(&mut self.finding.figures);
        self.finding.text = wording.text;
        self.finding.advice = wording.advice;
    }

    /// Adds the cases of `other`, keeping the words of whichever group has the worse case.
    fn merge(&mut self, mut other: Group) {
        if other.worst > self.worst {
            std::mem::swap(self, &mut other);
        }
        let merged = &mut self.finding;
        let lesser = other.finding;
        merged.count += lesser.count;
        if let Some(lost_time) = other.lost_time {
            self.lost_time.get_or_insert_default().merge(lost_time);
        }
        if let Some(period) = other.period {
            self.period = Some(self.period.unwrap_or(period).joined(period));
        }
        let room_for_frames = MAX_FRAMES.saturating_sub(merged.frames.len());
        merged.frames.extend(lesser.frames.iter().take(room_for_frames));
        for flow in lesser.flows {
            if merged.flows.len() < MAX_FLOWS && !merged.flows.contains(&flow) {
                merged.flows.push(flow);
            }
        }
    }

    /// The group's finding, whose text also says how many cases there were.
    fn into_finding(self) -> Finding {
        let mut finding = self.finding;
        finding.start = self.period.map(|period| period.start);
        finding.end = self.period.map(|period| period.end);
        if finding.count > self.described {
            finding.cost = self.lost_time.map(|lost_time| lost_time.total());
            let repeats = counted(finding.count, &format!("such {}", finding.kind.repeat_noun));
            let total_cost = match finding.cost {
                Some(cost) => format!(", which cost {} in all", duration(cost)),
                None => String::new(),
            };
            finding.text += &format!(" This is the worst of {repeats}{total_cost}.");
        }
        if finding.severity == Severity::Warning
            && finding.cost.is_some_and(|cost| cost < self.least_warning_cost)
        {
            finding.severity = Severity::Note;
        }
        finding
    }
}

/// A finding's place in a report. The fields are compared in order, and the least comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ListOrder {
    is_harmless_trait: bool,
    is_about_capture: Reverse<bool>,
    severity: Reverse<Severity>,
    cost: Reverse<Option<TimeDelta>>,
    rule_position: usize,
    first_frame: Option<FrameNo>,
}

impl ListOrder {
    fn of(finding: &Finding) -> ListOrder {
        ListOrder {
            is_about_capture: Reverse(finding.kind.is_about_capture()),
            is_harmless_trait: finding.kind.is_harmless_trait(),
            cost: Reverse(finding.cost),
            severity: Reverse(finding.severity),
            rule_position: finding.kind.position(),
            first_frame: finding.frames.first().copied(),
        }
    }
}

/// The cases that rules have reported so far, in groups.
#[derive(Clone, Default)]
pub(super) struct Cases {
    groups: HashMap<GroupKey, Group>,
    /// What these cases show was not the network's loss.
    pub not_lost: NotLost,
    pub excerpts: Excerpts,
}

impl Cases {
    /// Adds a case to its group. `describe` is called only if the case is the worst of its group so far, so that a
    /// capture with a million repeats does not format a million sentences.
    pub(crate) fn add(&mut self, case: Case, describe: impl FnOnce(&mut Figures) -> Wording) {
        match self.excerpts.standing_of(&case) {
            Standing::Within => self.add_whole(case, describe),
            Standing::Outside => {}
            Standing::Partly { frames, period } => {
                // What the part within the range cost is unknown. It mattered only if the whole did.
                let is_trivial = case.severity == Severity::Warning
                    && case.cost.is_some_and(|cost| cost < case.least_warning_cost);
                let severity = if is_trivial { Severity::Note } else { case.severity };
                self.add_whole(
                    Case { frames: &frames, period: Some(period), cost: None, severity, ..case },
                    |figures| {
                        let wording = describe(figures);
                        Wording { text: wording.text + WHOLE_FLOW_REMARK, ..wording }
                    },
                );
            }
        }
    }

    fn add_whole(&mut self, case: Case, describe: impl FnOnce(&mut Figures) -> Wording) {
        let mut new = Group::new(&case);
        match self.groups.entry(self.key_for(&case)) {
            Entry::Vacant(entry) => {
                new.put_into_words(describe);
                entry.insert(new);
            }
            Entry::Occupied(entry) => {
                let group = entry.into_mut();
                if new.worst > group.worst {
                    new.put_into_words(describe);
                }
                group.merge(new);
            }
        }
    }

    fn key_for(&self, case: &Case) -> GroupKey {
        let mut server = case.server;
        if let Some(server) = &mut server
            && !case.blame.may_be_server()
        {
            // All services of one host are reached over the same path.
            server.port = None;
        }
        let &Case { kind, severity, blame, variant, .. } = case;
        self.within_cap(GroupKey { kind, severity, blame, server, variant })
    }

    fn within_cap(&self, key: GroupKey) -> GroupKey {
        let has_room = self.groups.len() < MAX_GROUPS || self.groups.contains_key(&key);
        if has_room { key } else { GroupKey { server: None, variant: 0, ..key } }
    }

    /// Adds the cases that a rule has held back until it could judge them.
    pub(crate) fn absorb(&mut self, held: Cases) {
        for (key, group) in held.into_ranked_groups() {
            self.add_group(key, group);
        }
    }

    /// Adds cases of one kind that have turned out not to matter, as one note that ends in `remark`.
    pub(crate) fn absorb_as_note(&mut self, held: Cases, remark: &str) {
        let mut groups = held.into_ranked_groups().into_iter();
        let Some((key, mut note)) = groups.next() else { return };
        for (_, other) in groups {
            note.merge(other);
        }
        note.finding.severity = Severity::Note;
        note.finding.text += remark;
        self.add_group(GroupKey { severity: Severity::Note, blame: note.finding.blame, ..key }, note);
    }

    fn into_ranked_groups(self) -> Vec<(GroupKey, Group)> {
        let mut groups: Vec<_> = self.groups.into_iter().collect();
        groups.sort_by_cached_key(|(_, group)| ListOrder::of(&group.finding));
        groups
    }

    fn add_group(&mut self, key: GroupKey, group: Group) {
        match self.groups.entry(self.within_cap(key)) {
            Entry::Vacant(entry) => {
                entry.insert(group);
            }
            Entry::Occupied(entry) => entry.into_mut().merge(group),
        }
    }

    /// Makes a note, which ends in `remark`, of each warning whose worst case cost no more than `doubt`.
    pub(crate) fn doubt_delays_up_to(&mut self, doubt: TimeDelta, remark: &str) {
        for Group { finding, worst, .. } in self.groups.values_mut() {
            if finding.severity == Severity::Warning && worst.cost.is_some_and(|cost| cost <= doubt) {
                finding.severity = Severity::Note;
                finding.text += remark;
            }
        }
    }

    /// Forgets every case of one kind.
    pub(crate) fn discard(&mut self, kind: &FindingKind) {
        self.groups.retain(|key, _| key.kind != kind);
    }

    /// Turns the groups into findings, in the order that reports list them.
    pub(crate) fn into_findings(self) -> Vec<Finding> {
        let mut groups: Vec<Group> = self.groups.into_values().collect();
        groups.sort_by_cached_key(|group| ListOrder::of(&group.finding));

        let mut by_problem: HashMap<(&FindingKind, Severity, Blame), Vec<Group>> = HashMap::default();
        for group in groups {
            let Finding { kind, severity, blame, .. } = group.finding;
            by_problem.entry((kind, severity, blame)).or_default().push(group);
        }

        let mut findings = Vec::new();
        for mut per_server in by_problem.into_values() {
            if per_server.len() > MAX_SERVERS_LISTED_APART {
                for other in per_server.split_off(1) {
                    per_server[0].merge(other);
                }
            }
            findings.extend(per_server.into_iter().map(Group::into_finding));
        }
        findings.sort_by_cached_key(ListOrder::of);
        findings
    }
}

#[cfg(test)]
mod tests {
    use std::net::IpAddr;

    use super::super::kind::About;
    use super::*;
    use crate::findings::Quantity;

    static DELAY: FindingKind = FindingKind {
        name: "delay",
        title: "Delay",
        about: About::Network,
        severity: Severity::Warning,
        blame: Blame::Server,
        repeat_noun: "request",
    };

    /// Adds a delay at the server 192.0.2.`host`, and returns whether it was put into words.
    fn add_delay(cases: &mut Cases, host: u8, millis: u32) -> bool {
        let delay = TimeDelta::millis(millis.into());
        let frames = [FrameNo(millis)];
        let server = IpAddr::from([192, 0, 2, host]);
        let case = Case { server: Some(server.into()), ..Case::new(&DELAY, &frames) };
        let mut was_described = false;
        cases.add(Case { cost: Some(delay), ..case }, |figures| {
            was_described = true;
            Wording { text: format!("It took {}.", figures.duration("delay", delay)), advice: "Wait." }
        });
        was_described
    }

    #[test]
    fn a_group_has_the_words_and_figures_of_its_worst_case_and_the_cost_of_all() {
        let mut cases = Cases::default();
        assert!(add_delay(&mut cases, 1, 200));
        assert!(add_delay(&mut cases, 1, 300));
        assert!(!add_delay(&mut cases, 1, 100));

        let [finding] = cases.into_findings().try_into().unwrap();
        assert_eq!(
            finding.text,
            "It took 300 ms. This is the worst of 3 such requests, which cost 600 ms in all."
        );
        assert_eq!(finding.figures.get("delay"), Some(Quantity::Duration(TimeDelta::millis(300))));
        assert_eq!(finding.frames, [300, 200, 100].map(FrameNo));
    }

    #[test]
    fn a_warning_whose_cases_cost_under_100_ms_in_all_is_a_note() {
        let mut cases = Cases::default();
        add_delay(&mut cases, 1, 60);
        assert_eq!(cases.clone().into_findings()[0].severity, Severity::Note);

        add_delay(&mut cases, 1, 40);
        assert_eq!(cases.into_findings()[0].severity, Severity::Warning);
    }

    #[test]
    fn servers_are_listed_apart_until_there_are_more_than_three() {
        let mut cases = Cases::default();
        for host in 1..=3 {
            add_delay(&mut cases, host, host.into());
        }
        assert_eq!(cases.clone().into_findings().len(), 3);

        add_delay(&mut cases, 4, 4);
        let [finding] = cases.into_findings().try_into().unwrap();
        assert_eq!(finding.count, 4);
    }
}
