//! `wirelab lab assign` and `wirelab lab mark`, as a teacher uses them.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Output;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::run::*;
use crate::support::*;
use crate::unprivileged::UserFolder;

/// A teacher's folder, with a class in `class`.
struct Teacher(TempDir);

impl Teacher {
    fn new() -> Teacher {
        Teacher(tempfile::tempdir().unwrap())
    }

    /// Assigns `lab`, which may have flags after it. `None` where the system allows no lab network.
    fn with_class(lab: &str, roster: &str) -> Option<Teacher> {
        let teacher = Teacher::new();
        teacher.write("roster.csv", roster);
        let output = teacher.assign(lab);
        if is_lab_refused(&output) {
            return None;
        }
        assert_succeeded(&output);
        Some(teacher)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs wirelab. A word that starts with `./` is a path in this folder.
    fn run(&self, command_line: &str) -> Output {
        let in_folder = |word: &str| match word.strip_prefix("./") {
            Some(name) => self.path(name).display().to_string(),
            None => word.to_owned(),
        };
        let args: Vec<String> = words(command_line).into_iter().map(in_folder).collect();
        run_wirelab(&args.iter().map(String::as_str).collect::<Vec<_>>(), b"")
    }

    fn assign(&self, lab: &str) -> Output {
        self.run(&format!("lab assign {lab} --roster ./roster.csv --out ./class"))
    }

    fn marks(&self, sheets: &str) -> Value {
        let output = self.run(&format!("lab mark ./class {sheets} --json --force"));
        assert_succeeded(&output);
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn key(&self, student: &str) -> Vec<Value> {
        let key: Value = serde_json::from_str(&self.read(&format!("class/keys/{student}.json"))).unwrap();
        key["questions"].as_array().unwrap().clone()
    }

    /// The sheet of `student`, filled in as in an editor with what `answer` makes of each entry of the key.
    fn filled_sheet(&self, student: &str, answer: impl Fn(&Value) -> String) -> String {
        let blank = self.read(&format!("class/students/{student}/answers.csv"));
        let mut lines = blank.lines();
        let mut sheet = format!("{}\n", lines.next().unwrap());
        for (line, entry) in lines.zip(self.key(student)) {
            sheet += &format!("{line}{}\n", answer(&entry));
        }
        sheet
    }

    /// The values of `field` in the frames of a student's capture that match `filter`, which has no spaces.
    fn values(&self, student: &str, filter: &str, field: &str) -> Vec<String> {
        let output = self.run(&format!(
            "packets ./class/students/{student}/capture.pcapng -Y {filter} -T fields -e {field}"
        ));
        assert_succeeded(&output);
        String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
    }
}

fn as_in_key(entry: &Value) -> String {
    entry["answer"].as_str().map_or_else(|| entry["answer"].to_string(), str::to_owned)
}

/// The right answer as a student who writes decimal commas, and times in seconds, would give it.
fn in_other_words(entry: &Value) -> String {
    match entry["unit"].as_str() {
        Some("ms") => format!("{:.7} s", entry["answer"].as_f64().unwrap() / 1000.0).replace('.', ","),
        Some(unit) => format!("{} {unit}", entry["answer"]).replace('.', ","),
        None => as_in_key(entry).to_uppercase(),
    }
}

fn wrongly(entry: &Value) -> String {
    match entry["kind"].as_str().unwrap() {
        "number" | "code" => (entry["answer"].as_f64().unwrap() * 2.0 + 10.0).round().to_string(),
        "ip_address" => "10.9.9.9".to_owned(),
        "mac_address" => "02:99:99:99:99:99".to_owned(),
        "choice" => {
            let choices = entry["choices"].as_array().unwrap();
            choices.iter().find(|&choice| *choice != entry["answer"]).unwrap().as_str().unwrap().to_owned()
        }
        _ => "other".to_owned(),
    }
}

fn answer_to<'a>(key: &'a [Value], id: &str) -> &'a Value {
    key.iter().find(|entry| entry["id"] == id).unwrap()
}

fn totals(student: &Value) -> Value {
    json!([student["status"], student["right"], student["wrong"], student["blank"], student["unreadable"]])
}

#[test]
fn a_class_is_assigned_and_its_sheets_are_marked() {
    let roster = "\u{feff}Group;ID\r\n1;s001\r\n1;s002\r\n;\r\n2;s003\r\n2;s004\r\n2;s005\r\n2;s006\r\n";
    let Some(teacher) = Teacher::with_class("encapsulation", roster) else { return };
    let count = teacher.key("s001").len();

    // The key is checked against the capture, so that filling sheets from it proves something.
    let key = teacher.key("s001");
    for (id, filter, field) in [
        ("tcp.client_address", "tcp.flags==2", "ip.src"),
        ("tcp.syn_seq", "tcp.flags==2", "tcp.seq_raw"),
        ("tcp.client_mss", "tcp.flags==2", "tcp.options.mss_val"),
        ("arp.reply_address", "arp.opcode==2", "arp.src.hw_mac"),
        ("http.body_bytes", "http.response", "http.content_length"),
    ] {
        assert_eq!(as_in_key(answer_to(&key, id)), teacher.values("s001", filter, field)[0], "{id}");
    }

    teacher.write("in/s001/answers.csv", &teacher.filled_sheet("s001", as_in_key));
    let from_windows = teacher.filled_sheet("s002", in_other_words).replace('\n', "\r\n");
    teacher
        .write("in/my homework (1).csv", &format!("\u{feff}{}", from_windows.trim_start_matches('\u{feff}')));
    teacher.write("in/third.txt", &teacher.filled_sheet("s003", wrongly));
    let mixed = |entry: &Value| match entry["id"].as_str().unwrap() {
        "tcp.handshake_time" => "=quick".to_owned(),
        "tcp.client_port" => wrongly(entry),
        "tcp.syn_seq" => String::new(),
        _ => as_in_key(entry),
    };
    teacher.write("in/fourth.csv", &teacher.filled_sheet("s004", mixed));
    let first_key = teacher.key("s001");
    let copied = |entry: &Value| as_in_key(answer_to(&first_key, entry["id"].as_str().unwrap()));
    teacher.write("in/fifth.csv", &teacher.filled_sheet("s005", copied));

    let marks = teacher.marks("./in");
    let students = &marks["students"];
    assert_eq!(totals(&students[0]), json!(["marked", count, 0, 0, 0]));
    assert_eq!(totals(&students[1]), json!(["marked", count, 0, 0, 0]));
    assert_eq!(totals(&students[2]), json!(["marked", 0, count, 0, 0]));
    assert_eq!(totals(&students[3]), json!(["marked", count - 3, 1, 1, 1]));
    assert!(students[4]["right"].as_u64().unwrap() * 2 < count as u64, "{}", totals(&students[4]));
    assert_eq!(totals(&students[5]), json!(["missing", null, null, null, null]));
    assert_eq!(marks["problems"], json!([]));

    let table = teacher.read("class/marks/marks.csv");
    assert_contains(
        &table,
        &[&format!("s001,marked,{count},0,0,0,{count},100\n"), &format!("s006,missing,,,,,{count},\n")],
    );
    assert_contains(
        &teacher.read("class/marks/details.csv"),
        &["s004,tcp.handshake_time,unreadable,'=quick,"],
    );
    let feedback = teacher.read("class/marks/feedback/s004.md");
    let port = as_in_key(answer_to(&teacher.key("s004"), "tcp.client_port"));
    assert_contains(
        &feedback,
        &[&format!("The answer is `{port}`"), "Frames: 3. Filter: `tcp.stream == 0", "not marked"],
    );
    assert_eq!(teacher.names_in("class/marks/feedback").len(), 5);
    let printed = String::from_utf8(teacher.run("lab mark ./class ./in").stdout).unwrap();
    assert_contains(
        &printed,
        &["5 of 6 students marked", "s004, tcp.handshake_time \"=quick\": it is not a number"],
    );
}

#[test]
fn a_student_gets_no_answers_and_no_id_leaves_the_folder() {
    let Some(teacher) = Teacher::with_class("encapsulation", "id\n../../escape\n=1+1\n007\n") else { return };
    assert_eq!(teacher.names_in(""), ["class", "roster.csv"]);
    assert_eq!(teacher.names_in("class"), ["keys", "students"]);
    assert_eq!(teacher.names_in("class/students"), ["007", "_1+1", "______escape"]);
    assert_eq!(teacher.names_in("class/students/007"), ["answers.csv", "capture.pcapng", "questions.md"]);

    let mode = |name: &str| fs::metadata(teacher.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("class/keys"), mode("class/keys/007.json")], [0o700, 0o600]);
    assert_eq!(mode("class/students/007/capture.pcapng"), mode("roster.csv"));
    let handed_out =
        teacher.read("class/students/007/questions.md") + &teacher.read("class/students/007/answers.csv");
    let key = teacher.key("007");
    for id in ["tcp.syn_seq", "tcp.client_address", "eth.source", "http.path"] {
        assert_lacks(&handed_out, &[&as_in_key(answer_to(&key, id))]);
    }

    assert_contains(&teacher.read("class/students/_1+1/answers.csv"), &["\n'=1+1,"]);
    teacher.write("in/a.csv", &teacher.filled_sheet("_1+1", as_in_key));
    teacher.write("in/b.csv", &teacher.filled_sheet("______escape", as_in_key));
    teacher.write("in/c.csv", &teacher.filled_sheet("007", as_in_key).replace("\n007,", "\n7,"));
    teacher.marks("./in");
    assert_eq!(teacher.names_in("class/marks/feedback"), ["007.md", "_1+1.md", "______escape.md"]);
    assert_contains(&teacher.read("class/marks/marks.csv"), &["\n'=1+1,marked", "\n007,marked"]);
}

#[test]
fn sheets_that_are_in_doubt_are_listed_and_not_marked() {
    let Some(teacher) = Teacher::with_class("encapsulation", "id\ns001\ns002\ns003\ns004\n") else { return };
    let right = teacher.filled_sheet("s001", as_in_key);
    teacher.write("in/s001.csv", &right);
    teacher.write("in/s001 again.csv", &right.replacen("\ns001,", "\nmine,", 1));
    teacher.write("in/s002 first.csv", &teacher.filled_sheet("s002", wrongly));
    teacher.write("in/s002 second.csv", &teacher.filled_sheet("s002", as_in_key));
    teacher.write("in/s003.csv", &right.replace("\ns001,", "\ns003,"));
    teacher.write("in/s004.csv", "id,answer\ntcp.client_port,1\n");
    teacher.write("in/workbook.ods", "PK\x03\x04");

    let marks = teacher.marks("./in ./class/students/s001");
    let count = teacher.key("s001").len();
    assert_eq!(totals(&marks["students"][0]), json!(["marked", count, 0, 0, 0]));
    assert_eq!(
        [&marks["students"][1]["status"], &marks["students"][2]["status"]],
        ["conflicting", "missing"]
    );
    assert_eq!(totals(&marks["students"][3]), json!(["marked", 0, 1, 0, count - 1]));
    let problems = marks["problems"].to_string();
    assert_contains(
        &problems,
        &["2 sheets of s002 that disagree", "the sheet that s001 was given", "save it as CSV"],
    );
}

#[test]
fn earlier_work_is_kept_unless_forced_and_even_then_is_not_lost() {
    let Some(teacher) = Teacher::with_class("encapsulation", "id\ns001\n") else { return };
    let first_sheet = teacher.filled_sheet("s001", as_in_key);
    teacher.write("class/students/s001/answers.csv", &first_sheet);
    assert_failed(&teacher.assign("encapsulation"), 1, "--force");

    teacher.write("roster.csv", "id\ns002\nS001\n");
    assert_failed(&teacher.assign("dns --add"), 1, "another lab");
    assert_succeeded(&teacher.assign("encapsulation --add"));
    assert_eq!(teacher.names_in("class/students"), ["s001", "s002"]);
    assert_succeeded(&teacher.run("lab mark ./class ./class"));
    assert_contains(&teacher.read("class/marks/marks.csv"), &[",100\ns002,marked,0,0,"]);

    teacher.write("class/marks/feedback/s001.md", "Well done.");
    assert_failed(&teacher.run("lab mark ./class ./class"), 1, "--force");
    assert_eq!(teacher.read("class/marks/feedback/s001.md"), "Well done.");

    assert_succeeded(&teacher.assign("encapsulation --force"));
    assert_eq!(teacher.read("class/replaced-1/students/s001/answers.csv"), first_sheet);
    let stale = teacher.run("lab mark ./class ./class/replaced-1/students/s001/answers.csv --json");
    assert_failed(&stale, 1, "no sheet could be marked");
    assert_contains(&String::from_utf8(stale.stdout).unwrap(), &["from another assignment"]);
}

#[test]
fn a_routed_lab_works_with_each_students_own_addresses() {
    let Some(teacher) = Teacher::with_class("routing", "id\ns001\ns002\ns003\n") else { return };
    let mut clients = HashSet::new();
    for student in ["s001", "s002", "s003"] {
        let key = teacher.key(student);
        let answer = |id| as_in_key(answer_to(&key, id));
        assert_eq!(answer("dhcp.address"), answer("tcp.client_address"));
        assert_eq!(answer("dhcp.dns_server"), answer("tcp.server_address"));
        assert_eq!(answer("dhcp.router"), answer("icmp.error_sender"));
        clients.insert(answer("tcp.client_address"));
    }
    assert!(clients.len() > 1);
}

#[test]
fn full_frames_cross_the_link_whole_at_an_mtu_that_fills_the_relays_ring() {
    let Some(teacher) = Teacher::with_class("segmentation --mtu 1390", "id\ns001\n") else { return };
    let key = teacher.key("s001");
    assert_eq!(answer_to(&key, "tcp.client_mss")["answer"], 1350);
    assert_eq!(answer_to(&key, "tcp.resent_or_reordered")["answer"], 0);
}

#[test]
fn mistakes_are_refused_before_anything_is_made() {
    let teacher = Teacher::new();
    teacher.write("roster.csv", "name\ns001\n");
    assert_failed(&teacher.assign("dns"), 1, "an `id` column");
    assert_failed(&teacher.assign("dsn"), 2, "dns");
    assert_failed(&teacher.run("lab mark ./class ./roster.csv"), 1, "there are no keys");
    assert_eq!(teacher.names_in(""), ["roster.csv"]);
}

#[test]
fn a_labs_own_questions_are_answered_from_each_students_run() {
    let teacher = Teacher::new();
    teacher.write("roster.csv", "id\ns001\n");
    teacher.write(
        "own.toml",
        "version = 1\ntitle = 'Own'\nquestion = 'Q'\nexplanation = 'E'\n\
         [[runs]]\nname = 'only'\nsteps = [{ name = 'get', fetch = { size = 5000, tls = '1.3' } }]\n\
         [[questions]]\nid = 'frames'\nask = 'How many frames?'\nunit = 'count'\nanswer = '{{ get.frames }}'\n",
    );
    let output = teacher.assign("./own.toml --topic http --tls-keys --keep sizes");
    if is_lab_refused(&output) {
        return;
    }
    assert_succeeded(&output);
    let key = teacher.key("s001");
    assert_eq!(
        answer_to(&key, "lab.frames")["answer"],
        teacher.values("s001", "frame", "frame.number").len()
    );
    assert_eq!(answer_to(&key, "http.body_bytes")["answer"], 5000);
    assert_eq!(teacher.values("s001", "http.response", "http.content_length"), ["5000"]);
    assert!(key.iter().all(|entry| entry["topic"] == "HTTP" || entry["topic"] == "This lab"));
}

#[test]
fn where_namespaces_are_refused_nothing_is_handed_out() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    folder.write("roster.csv", "id\ns001\ns002\n");
    // A user who is not mapped in a user namespace may make no other.
    let refused = folder.shell("unshare --user ./wirelab lab assign dns --roster roster.csv --out class");
    assert_failed(&refused, 1, "For a live run");
    assert!(!folder.path().join("class/students").exists());
}
