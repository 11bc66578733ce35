use std::collections::HashSet;

use fastrand::Rng;

use super::folder::new_students;
use super::roster::{ROSTER, ids_in};
use super::sheet::{FilledSheet, SHEET, filled_sheets};
use super::spreadsheet::Spreadsheet;
use super::variation::{Aspect, vary};
use crate::lab::topology::Topology;
use crate::lab::{HostSettings, LinkSettings, Plan};
use crate::teach::lesson::builtin::LABS;

fn roster(bytes: &[u8]) -> Result<Vec<String>, String> {
    let table = Spreadsheet::parse(bytes, ROSTER).map_err(|error| error.to_string())?;
    ids_in(&table).map_err(|error| error.to_string())
}

#[test]
fn a_roster_is_read_as_spreadsheets_save_it() {
    let utf16: Vec<u8> =
        "\u{feff}Group\tId\r\n1\ts001\r\n2\ts002\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        &b"id\ns001\ns002"[..],
        b"\xef\xbb\xbfGroup;ID\r\n\"1;a\";s001\r\n;\r\n\r\n2,5; s002 \r\n;\r\n",
        b"Networks, week 3\n\n\"Student ID\",caf\xe9\ns001,x\n,\ns002\n",
        b"sep=;\rid;group\rs001;1\rs002;2\rTotal;3",
        &utf16,
    ] {
        assert_eq!(roster(saved).unwrap(), ["s001", "s002"], "{}", saved.escape_ascii());
    }
}

#[test]
fn a_roster_that_is_in_doubt_is_refused_with_its_line() {
    for (saved, expected) in [
        (&b"name\ns001\n"[..], "an `id` column"),
        (b"id\n\n", "no students"),
        (b"id,group\r\ns001,1\r\n\r\nS001,2\r\n", "lines 2 and 4 both have the id S001"),
        (b"id,group\ns001,1\n,2\n", "line 3 has no id"),
        (b"id\ns\xfc01\n", "line 2 is not UTF-8"),
        (b"id\n2.02601E+11\n", "has rounded the id in line 2"),
        (b"id\n\"s001\ns002\ns003", "close its quotes"),
        (b"PK\x03\x04", "save it as CSV"),
    ] {
        let message = roster(saved).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn any_id_gets_a_plain_folder_of_its_own() {
    let ids = [
        "a/b",
        "A\\B",
        "a_b",
        "../../x",
        "..",
        "/x",
        "=1+1",
        "-rf",
        "NUL.txt",
        "s.1@x.test",
        "学生",
        "a\x1b[2J.",
    ];
    let mut students = new_students(&ids.map(String::from), &[]);
    students.sort_by_key(|&(position, _)| position);
    let folders: Vec<_> = students.iter().map(|(_, student)| student.folder.as_str()).collect();
    let expected = [
        "a_b-2",
        "A_B-3",
        "a_b",
        "______x",
        "__",
        "_x",
        "_1+1",
        "_rf",
        "_NUL.txt",
        "s.1@x.test",
        "学生",
        "a__2J_",
    ];
    assert_eq!(folders, expected);
    assert!(students.iter().all(|(_, student)| student.has_safe_folder()));
}

fn sheets(saved: &str) -> Vec<FilledSheet> {
    filled_sheets(&Spreadsheet::parse(saved.as_bytes(), SHEET).unwrap())
}

#[test]
fn a_sheet_reads_the_same_from_an_editor_and_from_any_spreadsheet() {
    let clean = sheets(
        "student,sheet,id,question,form,answer\ns001,bcd,a.time,\"When, then?\",ms,\"27,5 ms\"\ns001,bcd,a.port,Which?,number,\n",
    );
    assert_eq!(clean[0].answers["a.time"], ["27,5 ms"]);
    assert!(clean[0].answers["a.port"].is_empty());
    for saved in [
        "student,sheet,id,question,form,answer\ns001,bcd,a.time,\"When, then?\",ms, 27,5 ms\ns001,bcd,a.port,Which?,number\n",
        "\u{feff}Student;Sheet;ID;Answer;Notes\r\ns001;bcd;a.port;;\r\n;;;;\r\n;;A.TIME;27,5 ms;frame 4\r\n",
        // Opened where cells are parted by semicolons, each line is in the first column, and the answer in the second.
        "student,sheet,id,question,form,answer;\n\"s001,bcd,a.time,\"\"When, then?\"\",ms,\";27,5 ms\ns001,bcd,a.port,Which?,number,;\n",
    ] {
        assert_eq!(sheets(saved), clean, "{saved}");
    }
}

fn first_plans(hosts: &HostSettings) -> impl Iterator<Item = Plan> {
    LABS.iter().map(|lab| lab.lab().unwrap().plans(&LinkSettings::default(), hosts).remove(0).plan)
}

fn assert_addresses_are_distinct(network: &Topology) {
    let interfaces = || network.links.iter().flat_map(|link| &link.ends);
    let count = interfaces().count();
    assert_eq!(interfaces().map(|end| end.mac).collect::<HashSet<_>>().len(), count);
    assert_eq!(interfaces().map(|end| end.ipv4.addr()).collect::<HashSet<_>>().len(), count);
    assert_eq!(interfaces().map(|end| end.ipv6.addr()).collect::<HashSet<_>>().len(), count);
    assert_eq!(interfaces().map(|end| end.ipv4.trunc()).collect::<HashSet<_>>().len(), network.links.len());
    assert!(interfaces().all(|end| ![end.ipv4.network(), end.ipv4.broadcast()].contains(&end.ipv4.addr())));
}

#[test]
fn every_varied_plan_can_run_and_keeps_the_differences_between_its_mtus() {
    let mut random = Rng::with_seed(1);
    let with_ipv6 = HostSettings { ipv6: Some(true), ..HostSettings::default() };
    for plan in first_plans(&HostSettings::default()).chain(first_plans(&with_ipv6)) {
        let (usual, _) = plan.resolve().unwrap();
        let mut delays = HashSet::new();
        for _ in 0..10 {
            let (varied, _) = vary(&plan, &[], &mut random).unwrap().resolve().unwrap();
            assert_addresses_are_distinct(&varied);
            let cuts = usual
                .links
                .iter()
                .zip(&varied.links)
                .map(|(usual, varied)| usual.settings.up.mtu.0 - varied.settings.up.mtu.0);
            assert_eq!(cuts.collect::<HashSet<_>>().len(), 1);
            delays.insert(varied.main_settings().round_trip());
        }
        assert!(delays.len() >= 9);
    }
}

#[test]
fn what_is_kept_does_not_vary() {
    let all = [Aspect::Addresses, Aspect::Delays, Aspect::Rates, Aspect::Sizes, Aspect::Mtu, Aspect::Losses];
    for plan in first_plans(&HostSettings::default()) {
        let kept = vary(&plan, &all, &mut Rng::with_seed(1)).unwrap();
        assert_eq!(kept.steps, plan.steps);
        assert_eq!(kept.resolve().unwrap(), plan.resolve().unwrap());
    }
}
