//! The graph in GraphViz's DOT language.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::graph::{Graph, Role};
use super::handle::NodeId;

/// Returns a quoted label that displays as `text`. Backslashes and `&` are escaped, because
/// GraphViz interprets them in a label.
fn quoted(text: &str) -> String {
    /// GraphViz refuses very long strings, so a label is joined from pieces of this many
    /// characters.
    const PIECE: usize = 1000;
    let mut label = String::from('"');
    for (index, character) in text.chars().enumerate() {
        if index > 0 && index % PIECE == 0 {
            label += "\" + \"";
        }
        match character {
            '"' | '\\' => label.extend(['\\', character]),
            '&' => label += "&amp;",
            control if control.is_control() => {
                label += &control.escape_default().collect::<String>().replace('\\', "\\\\")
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
    // Index 0 lists the nodes outside every group, and index `n + 1` those of the group that starts
    // at node `n`.
    let mut members = alloc::vec![Vec::new(); graph.nodes.len() + 1];
    for (id, node) in graph.nodes.iter().enumerate() {
        members[node.group.map_or(0, |group| group + 1)].push(id);
    }
    let mut out = String::from("digraph jobs {\n  rankdir=LR;\n  node [shape=box];\n");
    write_members(&mut out, graph, &members, None, "  ");
    for (id, node) in graph.nodes.iter().enumerate() {
        // The first edge of a group's start leads to its end. It is not drawn if the group has
        // members, since they imply it.
        let is_implied = node.role == Role::GroupStart && node.later.len() > 1;
        for later in node.later.iter().skip(is_implied.into()) {
            out += &format!("  n{id} -> n{later};\n");
        }
    }
    out + "}\n"
}
