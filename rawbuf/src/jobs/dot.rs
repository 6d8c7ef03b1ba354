//! The graph in GraphViz's DOT language.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::graph::{Graph, NodeId, Role};

/// A label that shows as `text`. GraphViz reads backslashes and HTML's entities in one.
fn quoted(text: &str) -> String {
    /// It refuses a longer piece of a string.
    const PIECE: usize = 1000;
    let mut label = String::from('"');
    for (index, character) in text.chars().enumerate() {
        if index > 0 && index % PIECE == 0 {
            label += "\" + \"";
        }
        match character {
            '"' | '\\' => label.extend(['\\', character]),
            '&' => label += "&amp;",
            _ if character.is_control() => {
                label += &character.escape_default().collect::<String>().replace('\\', "\\\\")
            }
            _ => label.push(character),
        }
    }
    label + "\""
}

fn write_members(
    out: &mut String,
    graph: &Graph,
    members: &[Vec<NodeId>],
    group: Option<NodeId>,
    indent: &str,
) {
    for &id in &members[group.map_or(0, |group| group + 1)] {
        let (role, label) = (graph.nodes[id].role, quoted(&graph.nodes[id].name));
        *out += &match role {
            Role::Job => format!("{indent}n{id} [label={label}];\n"),
            Role::HeldJob => format!("{indent}n{id} [label={label}, peripheries=2];\n"),
            Role::Combination | Role::GroupEnd => format!("{indent}n{id} [shape=point];\n"),
            Role::GroupStart => format!(
                "{indent}subgraph cluster_{id} {{\n{indent}  label={label};\n{indent}  n{id} [shape=point];\n"
            ),
        };
        if role == Role::GroupStart {
            write_members(out, graph, members, Some(id), &format!("{indent}  "));
            *out += &format!("{indent}}}\n");
        }
    }
}

pub(super) fn render(graph: &Graph) -> String {
    // Those at the top, then those of each node.
    let mut members = alloc::vec![Vec::new(); graph.nodes.len() + 1];
    for (id, node) in graph.nodes.iter().enumerate() {
        members[node.group.map_or(0, |group| group + 1)].push(id);
    }
    let mut out = String::from("digraph jobs {\n  rankdir=LR;\n  node [shape=box];\n");
    write_members(&mut out, graph, &members, None, "  ");
    for (id, node) in graph.nodes.iter().enumerate() {
        // A group's start leads straight to its end too, which says nothing once it has members.
        let is_implied = node.role == Role::GroupStart && node.later.len() > 1;
        for later in node.later.iter().skip(is_implied.into()) {
            out += &format!("  n{id} -> n{later};\n");
        }
    }
    out + "}\n"
}
