//! What each form of Markdown becomes.

use super::*;
use crate::base::units::FrameNo;
use crate::view::{CaptureId, FrameLink, Inline};

fn blocks_of(text: &str) -> Vec<Block> {
    parse(text, &[]).unwrap().into_iter().flat_map(|section| section.blocks).collect()
}

fn only_paragraph(text: &str) -> Prose {
    match &blocks_of(text)[..] {
        [Block::Paragraph(_, prose)] => prose.clone(),
        other => panic!("{text:?} gave {other:?}"),
    }
}

fn joined(parts: &[impl ToString]) -> String {
    parts.iter().map(ToString::to_string).collect::<Vec<_>>().join("/")
}

#[test]
fn each_kind_of_block_is_told_from_its_neighbours() {
    let text =
        "One\n  two.\n- a\n  b\n- c\n# Next\n| | x |\n|-|-|\n| y | 1 |\n\n| bars: time | p |\n| q | 2.5 |";
    let blocks = blocks_of(text);
    let [
        Block::Paragraph(_, prose),
        Block::List(items),
        Block::Table(table),
        Block::Diagram(Diagram::Bars(bars)),
    ] = &blocks[..]
    else {
        panic!("{blocks:?}")
    };
    assert_eq!(prose.to_string(), "One two.");
    assert_eq!(joined(items), "a b/c");
    assert_eq!(parse(text, &[]).unwrap()[1].title, "Next");
    assert_eq!(joined(&table.rows.concat()), "y/1");
    assert_eq!(bars.bars[0].parts, [Some(2.5)]);
}

#[test]
fn a_table_of_bars_needs_no_legend_but_bare_numbers() {
    let blocks = blocks_of(&format!("| bars: time |\n| q | 2 | {} |\nAfter.", escape("-1")));
    let [Block::Diagram(Diagram::Bars(bars)), Block::Paragraph(..)] = &blocks[..] else {
        panic!("{blocks:?}")
    };
    assert!(bars.legend.is_empty());
    assert_eq!(bars.bars[0].parts, [Some(2.0), Some(-1.0)]);
    assert!(parse("| bars: time |\n| q | 2 ms |", &[]).unwrap_err().message.contains("bare numbers"));
}

#[test]
fn arithmetic_html_and_unsafe_links_are_shown_as_written() {
    for text in [
        "<script>alert(1)</script> <b>x</b> <!-- y -->",
        "2*3*4 and 2**10 or 2**20, (a)*b*c, snake_case_name, C:\\dir, a * b * c",
        "[a](javascript:alert(1)) ![c](http://d)",
        "[a]: http://b",
        "It is in frame\n1. The sum is 2\n+ 3\n> 4\n===\n---\n    four\n~~~",
    ] {
        let expected: Vec<_> = text.lines().map(str::trim).collect();
        assert_eq!(only_paragraph(text).to_string(), expected.join(" "));
    }
}

#[test]
fn bold_emphasis_and_links_are_marked() {
    let prose =
        only_paragraph("**\"Bold\"** and\n_slanted_, see [RFC\n`9293`](https://www.example.org/a_b) \\*.");
    let link = Inline::Link { text: "RFC 9293".into(), url: "https://www.example.org/a_b".into() };
    let text = |text: &str| Inline::Text(text.into());
    let bold = Inline::Strong("\"Bold\"".into());
    assert_eq!(
        prose.0,
        [bold, text(" and "), Inline::Emphasis("slanted".into()), text(", see "), link, text(" *.")]
    );
    assert_eq!(parse_prose("1. **a**\n b"), Prose::from("1. ").strong("a").text(" b"));
}

#[test]
fn a_numbered_list_goes_on_after_code_which_keeps_its_shape() {
    let text =
        "Do this:\n1. one\n   more\n2. two\n   ```sh\n   # a | b\n\n     - *c*\n   ```\n3. three\n\n* x\n* y";
    let blocks = blocks_of(text);
    let [
        Block::Paragraph(..),
        Block::Numbered { first: 1, items },
        Block::Code(code),
        Block::Numbered { first: 3, .. },
        Block::List(bullets),
    ] = &blocks[..]
    else {
        panic!("{blocks:?}")
    };
    assert_eq!(joined(items), "one more/two");
    assert_eq!(code, "# a | b\n\n  - *c*");
    assert_eq!(joined(bullets), "x/y");
}

#[test]
fn a_table_loses_no_cell() {
    let blocks = blocks_of("| a | b |\n| `tcp || udp` | 1 |\n| c \\| d | ` | 2 |");
    let [Block::Table(table)] = &blocks[..] else { panic!("{blocks:?}") };
    assert_eq!(joined(&table.rows.concat()), "`tcp || udp`/1//c | d/`/2");
}

#[test]
fn a_numbered_list_goes_on_after_bullets() {
    let blocks = blocks_of("3. c\n   - x\n   - y\n4. d");
    assert!(matches!(&blocks[..], [_, Block::List(_), Block::Numbered { first: 4, .. }]), "{blocks:?}");
}

#[test]
fn a_frame_of_another_capture_links_there_also_through_a_macro() {
    let link = FrameLink { capture: CaptureId { run: 2, place: 1, has_keys: true }, frame: FrameNo(7) };
    let prose = only_paragraph(&format!("See frame {}.", escape(&frame_placeholder(link))));
    assert_eq!(prose, Prose::from("See frame ").frame(link).text("."));
}

#[test]
fn a_value_cannot_mark_anything_up() {
    for value in [
        "# a",
        "- b",
        "`c` d",
        "-",
        "1. e",
        "* f",
        "**g** _h_",
        "[i](http://j) <http://k>",
        "\\* &amp;",
        "```",
    ] {
        assert_eq!(escape(&escape(value)), escape(value));
        assert_eq!(only_paragraph(&escape(value)), Prose::from(value));
    }
    let blocks = blocks_of(&format!("| a | b |\n|{}| 1 |", escape("x|y\n\\")));
    let [Block::Table(table)] = &blocks[..] else { panic!("{blocks:?}") };
    assert_eq!(joined(&table.rows.concat()), "x¦y\\n\\/1");
}

#[test]
fn code_and_mentions_of_frames_are_marked() {
    let prose = only_paragraph("See frames 3 and\n5 with `frame 7`, in 40 ms.");
    let marked: Vec<_> = prose.0.into_iter().filter(|inline| !matches!(inline, Inline::Text(_))).collect();
    assert_eq!(
        marked,
        [Inline::Frame(FrameNo(3).into()), Inline::Frame(FrameNo(5).into()), Inline::Code("frame 7".into())]
    );
}

proptest::proptest! {
    #[test]
    fn no_text_causes_a_panic(text in "([-|#` \n\t\r\\\\a1é<>*_.:!()\u{1}\u{a0}\u{fdd0}-\u{fdd3}]|\\[|\\]|```|http://){0,40}") {
        let _ = parse(&text, &[]);
    }
}
