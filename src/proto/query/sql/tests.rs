use proptest::prelude::*;

use super::*;

const BOTH: [Syntax; 2] = [Syntax::POSTGRESQL, Syntax::MYSQL];

fn hidden(syntax: Syntax, text: &str) -> String {
    Sql { text: text.as_bytes(), is_cut: false, syntax }.hide_literals()
}

#[track_caller]
fn check(syntaxes: &[Syntax], cases: &[(&str, &str)]) {
    for &syntax in syntaxes {
        for (text, expected) in cases {
            assert_eq!(hidden(syntax, text), *expected, "{text} in {syntax:?}");
        }
    }
}

#[test]
fn literals_of_both_dialects_are_hidden() {
    check(
        &BOTH,
        &[
            ("SELECT 1, 2.5, .5, 1e-9, 0x1F, 1_000, 0b11;", "SELECT ?, ?, ?, ?, ?, ?, ?"),
            ("select 'it''s', x'1f', B'01', N'é', 'a'\n'b'", "select ?, ?, ?, ?, ?"),
            ("SELECT a - 1, -2, f(x)-3 FROM t1 WHERE b = -4", "SELECT a - ?, ?, f(x)-? FROM t1 WHERE b = ?"),
            (
                "UPDATE t SET a = NULL, b=true WHERE c IS NOT NULL",
                "UPDATE t SET a = ?, b=? WHERE c IS NOT NULL",
            ),
            ("SELECT DATE '2020-01-01' /* bob's */ -- it's\n\t FROM t", "SELECT DATE ? FROM t"),
            ("BEGIN; (SELECT 1) ;", "BEGIN; (SELECT ?)"),
            ("-- ping", "(empty statement)"),
            (";", "(empty statement)"),
        ],
    );
}

#[test]
fn each_dialect_has_its_own_quotes_and_comments() {
    check(
        &[Syntax::POSTGRESQL],
        &[
            (r#"SELECT "a b", 'c:\', E'\'x', U&'\0041', $1"#, r#"SELECT "a b", ?, ?, ?, ?"#),
            ("DO $$ a 'b $$; SELECT $x$ $$ $x$, a$b", "DO ?; SELECT ?, a$b"),
            ("SELECT /* a /* b */ c */ a # 2 --x", "SELECT a # ?"),
        ],
    );
    check(
        &[Syntax::MYSQL],
        &[
            (
                r#"SELECT `a'b`, "c\"d", 'e\'f', _utf8mb4'g', ?, @@version"#,
                "SELECT `a'b`, ?, ?, ?, ?, @@version",
            ),
            ("SELECT a--1 # it's", "SELECT a-?"),
            ("/*!40101 SET NAMES 'utf8' */", "SET NAMES ?"),
            ("SELECT /*+ HINT(5) */ /* a /* b */ 1", "SELECT ?"),
        ],
    );
    check(
        &[Syntax { has_backslash_escapes: false, ..Syntax::MYSQL }],
        &[(r"SELECT 'c:\', a", "SELECT ?, a")],
    );
}

#[test]
fn lists_of_any_length_are_one_statement() {
    check(
        &BOTH,
        &[
            ("SELECT a FROM t WHERE a IN (1) AND b", "SELECT a FROM t WHERE a IN (...) AND b"),
            (
                "SELECT a in ('x', -2, NULL, $3::uuid), (a, b) IN ((1, 2), (3, 4))",
                "SELECT a in (...), (a, b) IN (...)",
            ),
            (
                "SELECT a IN (SELECT b FROM t LIMIT 1), a IN (b, 2)",
                "SELECT a IN (SELECT b FROM t LIMIT ?), a IN (b, ?)",
            ),
            ("SELECT ARRAY[1, 2] - 1", "SELECT ARRAY[...] - ?"),
            ("INSERT INTO t VALUES (1, now())", "INSERT INTO t VALUES (?, now())"),
            (
                "INSERT INTO t VALUES (1, now()), (2, f(')')),(3, 4) RETURNING a",
                "INSERT INTO t VALUES (?, now()), ... RETURNING a",
            ),
            (
                "INSERT t VALUE (1) ON DUPLICATE KEY UPDATE a=VALUES(a), b=2",
                "INSERT t VALUE (?) ON DUPLICATE KEY UPDATE a=VALUES(a), b=?",
            ),
        ],
    );
}

#[test]
fn passwords_stay_hidden_however_they_are_quoted() {
    check(
        &BOTH,
        &[
            ("ALTER ROLE a WITH PASSWORD 'hunter2' VALID UNTIL 'x'", "ALTER ROLE a WITH PASSWORD ?"),
            ("CREATE USER a PASSWORD \"hunter2\"", "CREATE USER a PASSWORD ?"),
            ("CREATE USER 'a'@'%' IDENTIFIED BY hunter2", "CREATE USER ?@? IDENTIFIED ?"),
            ("SELECT 1; SET PASSWORD FOR a = hunter2", "SELECT ?; SET PASSWORD ?"),
            ("CHANGE MASTER TO MASTER_PASSWORD=hunter2", "CHANGE MASTER TO MASTER_PASSWORD ?"),
            (
                "SELECT a WHERE api_token = hunter2 OR pwd = \"hunter2\"",
                "SELECT a WHERE api_token = ? OR pwd = ?",
            ),
            ("SELECT a WHERE n = 'O'Brien' AND p = 'hunter2' AND m = 'D'Arcy'", "SELECT a WHERE n = …"),
            ("SELECT a WHERE n = 'dogs' ' AND p = ' hunter2'", "SELECT a WHERE n = …"),
            ("SELECT a IN ('dogs' ') AND p = ') hunter2'", "SELECT a IN ( …"),
            ("hunter2", "(unknown statement)"),
            ("SELECT 1; hunter2", "SELECT ? …"),
            ("INSERT INTO u VALUES (\"bob\", md5(\"hunter2\"))", "INSERT INTO u VALUES (?, md5(?))"),
            ("SET app.licence TO hunter2", "SET app.licence TO ?"),
            ("ALTER DATABASE d SET app.salt = \"hunter2\"", "ALTER DATABASE d SET app.salt = ?"),
            ("SELECT a WHERE p = ‘hunter2 hunter2’", "SELECT a WHERE p = …"),
            ("SELECT a WHERE p=“hunter2”", "SELECT a WHERE p= …"),
            ("SELECT E'a'\n'b\\' hunter2 \\'', c", "SELECT ?, c"),
            // Near misses: a column of that name.
            ("CREATE TABLE u (password text NOT NULL)", "CREATE TABLE u (password text NOT NULL)"),
            ("UPDATE u SET password = crypt('a'), b = 1", "UPDATE u SET password = crypt(?), b = ?"),
        ],
    );
}

#[test]
fn values_in_the_quotes_of_names_are_cut_off() {
    check(
        &[Syntax::POSTGRESQL],
        &[
            ("SELECT a WHERE p = `hunter2`", "SELECT a WHERE p = …"),
            (r#"INSERT INTO "t" ("a") VALUES ($1::"s"."e")"#, r#"INSERT INTO "t" ("a") VALUES (?::"s"."e")"#),
        ],
    );
    check(&[Syntax::MYSQL], &[("SET PASSWORD FOR a = `hunter2`", "SET PASSWORD ?")]);
    let cut = cut_at_quoted_column(r#"SELECT "u"."a" FROM "u" WHERE b = md5("hunter2")"#);
    assert_eq!(cut.as_deref(), Some(r#"SELECT "u"."a" FROM "u" WHERE b = md5( …"#));
    assert_eq!(cut_at_quoted_column(r#"SELECT "u"."a", b FROM "u""#), None);
}

#[test]
fn a_statement_leaks_nothing_wherever_it_is_cut() {
    let text = "INSERT INTO t VALUES ('zq', /* zq */ $$zq$$), ('z''q', 77), (E'zq', 77)";
    for syntax in BOTH {
        for len in 0..text.len() {
            let shown = Sql { text: &text.as_bytes()[..len], is_cut: true, syntax }.hide_literals();
            assert!(!shown.contains(['z', 'q', '7']), "{shown}");
            if len > 48 {
                assert_eq!(shown, "INSERT INTO t VALUES (?, ?), ... …");
            }
        }
    }
}

#[test]
fn a_long_statement_is_cut() {
    for unit in ["a, ", "1,", "IN (a, ", "1 - "] {
        let shown = hidden(Syntax::POSTGRESQL, &format!("SELECT {} b", unit.repeat(10_000)));
        assert!(shown.len() < MAX_HIDDEN_BYTES + 16 && shown.ends_with(CUT_MARK), "{unit}");
    }
}

proptest! {
    #[test]
    fn no_text_panics(text in r#"(SELECT |IN|VALUES|[ '"`$\\()\[,;*/!#eEu&=.1-]|é|pwd){0,24}"#) {
        for syntax in BOTH {
            let shown = hidden(syntax, &format!("SELECT {text}"));
            prop_assert!(shown.starts_with("SELECT"));
        }
    }

    #[test]
    fn a_string_is_hidden_whatever_it_holds(content in r#"[a-z '"`$\\()*/#;-]{0,16}"#) {
        let doubled = content.replace('\'', "''");
        prop_assert_eq!(hidden(Syntax::POSTGRESQL, &format!("SELECT '{doubled}', a")), "SELECT ?, a");
        let escaped = content.replace('\\', r"\\").replace('\'', r"\'");
        prop_assert_eq!(hidden(Syntax::MYSQL, &format!("SELECT '{escaped}', a")), "SELECT ?, a");
    }
}
