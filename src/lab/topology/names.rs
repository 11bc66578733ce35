//! The names of a network's hosts, routers, links and interfaces, as a lab file writes them.

use std::fmt;
use std::str::FromStr;

use crate::lab::quantity::serde_as_text;

/// A router's interface is called `to-NAME`, and Linux allows 15 characters.
const MAX_NAME_LEN: usize = 12;

/// The name of a host or a router.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeName(String);

impl NodeName {
    pub(crate) fn client() -> NodeName {
        NodeName("client".to_owned())
    }

    pub(crate) fn server() -> NodeName {
        NodeName("server".to_owned())
    }

    pub(crate) fn is_client(&self) -> bool {
        self.0 == "client"
    }

    pub(crate) fn is_server(&self) -> bool {
        self.0 == "server"
    }
}

impl FromStr for NodeName {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase();
        let is_fit = name.len() <= MAX_NAME_LEN
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_fit {
            return Err(format!(
                "a host or router has a name of up to {MAX_NAME_LEN} letters, digits and _, such as r1"
            ));
        }
        Ok(NodeName(name))
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A link, by the two nodes that it joins: `client-r1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LinkName(pub [NodeName; 2]);

impl LinkName {
    /// The node that this link joins to `node`, if it touches `node`.
    pub(crate) fn other_end(&self, node: &NodeName) -> Option<&NodeName> {
        match &self.0 {
            [first, second] if first == node => Some(second),
            [first, second] if second == node => Some(first),
            _ => None,
        }
    }

    /// Whether both names stand for one link, whichever end each names first.
    pub(crate) fn is_same_link(&self, other: &LinkName) -> bool {
        let [first, second] = &other.0;
        self.other_end(first) == Some(second)
    }
}

impl FromStr for LinkName {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let (first, second) = text.split_once('-').ok_or("name a link by its two ends, as in client-r1")?;
        Ok(LinkName([first.parse()?, second.parse()?]))
    }
}

impl fmt::Display for LinkName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = &self.0;
        write!(f, "{first}-{second}")
    }
}

/// An interface. A host's one interface has the host's name, and `r1.r2` is that of router r1 which leads to r2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct InterfaceName {
    pub node: NodeName,
    /// `None` for a host.
    pub leads_to: Option<NodeName>,
}

impl InterfaceName {
    pub(crate) fn of_host(host: NodeName) -> InterfaceName {
        InterfaceName { node: host, leads_to: None }
    }
}

impl FromStr for InterfaceName {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('.') {
            Some((node, neighbour)) => {
                Ok(InterfaceName { node: node.parse()?, leads_to: Some(neighbour.parse()?) })
            }
            None => Ok(InterfaceName::of_host(text.parse()?)),
        }
    }
}

impl fmt::Display for InterfaceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.leads_to {
            Some(neighbour) => write!(f, "{}.{neighbour}", self.node),
            None => self.node.fmt(f),
        }
    }
}

serde_as_text!(NodeName);
serde_as_text!(LinkName);
serde_as_text!(InterfaceName);
