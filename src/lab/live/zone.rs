//! The lab's names.

#[derive(Clone, Copy)]
pub enum Node {
    /// The server's addresses.
    Web,
    Alias(&'static str),
    /// More text than a UDP answer may hold.
    LongText,
}

pub const ZONE: [(&str, Node); 6] = [
    ("lab.test", Node::Web),
    ("www.lab.test", Node::Web),
    ("shop.lab.test", Node::Alias("shop.cdn.example")),
    ("shop.cdn.example", Node::Alias("edge.cdn.example")),
    ("edge.cdn.example", Node::Web),
    ("big.lab.test", Node::LongText),
];

/// The names that lead to the server.
pub fn web_names() -> Vec<&'static str> {
    ZONE.iter().filter(|(_, node)| !matches!(node, Node::LongText)).map(|(name, _)| *name).collect()
}
