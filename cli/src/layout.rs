//! A shader's blocks as a table and a picture, and the rest of its interface as lists.

use std::path::Path;

use rawbuf::gpu::{Block, Layout, LayoutKind, Shader, Space};

const ROW: usize = 16;
const MOST_ROWS: usize = 64;
/// A small shader can name millions of members, by nesting structs that hold each other twice.
const MOST_ENTRIES: usize = 2048;
const MOST_BLOCKS: usize = 256;
const LONGEST_NAME: usize = 100;
const PADDING: char = '.';

/// A line of the table. An array's members appear once, as those of element 0.
struct Entry<'a> {
    path: String,
    offset: usize,
    layout: &'a Layout,
    /// The letter that marks the entry's bytes in the picture. A struct has none, because its
    /// members have their own.
    letter: Option<char>,
    /// The start, stride and length of each array that repeats the entry, outermost first.
    repeats: Vec<(usize, usize, usize)>,
}

pub fn describe(path: &Path, shader: &Shader) -> String {
    let resources = shader
        .resources()
        .iter()
        .map(|it| format!("group {}, binding {}: {}: {it}", it.group, it.binding, it.name));
    let pushed = shader.push_constants().iter().map(|it| {
        let stages = Vec::from_iter(it.stages.iter().map(ToString::to_string));
        format!(
            "{}: bytes {:?}, used by {}",
            it.name,
            it.range,
            if stages.is_empty() { "no stage".into() } else { stages.join(" and ") }
        )
    });
    let entry_points = shader.entry_points().iter().map(|it| match it.workgroup_size {
        [0, 0, 0] => format!("{}: {}", it.name, it.stage),
        [x, y, z] => format!("{}: {}, in workgroups of {x} x {y} x {z}", it.name, it.stage),
    });
    let constants = shader.constants().iter().map(|it| {
        let values = Vec::from_iter(it.values.iter().map(ToString::to_string)).join(", ");
        let (kind, id) = (
            if it.is_override { "override " } else { "" },
            it.id.map(|id| format!(", id {id}")).unwrap_or_default(),
        );
        format!(
            "{kind}{}: {}{}{values}{id}",
            it.name,
            it.scalar,
            if values.is_empty() { "" } else { " = " }
        )
    });
    let lists: [(_, Vec<_>); 4] = [
        ("resources", resources.collect()),
        ("push constants", pushed.collect()),
        ("entry points", entry_points.collect()),
        ("constants", constants.collect()),
    ];
    let lists = lists
        .iter()
        .filter(|(_, lines)| !lines.is_empty())
        .map(|(title, lines)| format!("\n{title}\n  {}\n", lines.join("\n  ")));
    describe_blocks(path, shader) + &String::from_iter(lists)
}

fn describe_blocks(path: &Path, shader: &Shader) -> String {
    if shader.blocks().is_empty() {
        return format!("{}: no uniform, storage or push-constant blocks\n", path.display());
    }
    let shown = shader.blocks().iter().take(MOST_BLOCKS).map(describe_block);
    let more = shader
        .blocks()
        .len()
        .checked_sub(MOST_BLOCKS + 1)
        .map(|more| format!("and {} more blocks\n", more + 1));
    shown.chain(more).collect::<Vec<_>>().join("\n")
}

fn describe_block(block: &Block) -> String {
    let Block { name, layout, .. } = block;
    let space = match block.space {
        Space::Uniform => "uniform",
        Space::Storage => "storage",
        Space::PushConstant => "push constants",
        Space::ShaderRecord => "shader record",
        _ => "by address",
    };
    let binding = block
        .binding
        .map(|(group, binding)| format!(", group {group}, binding {binding}"))
        .unwrap_or_default();
    let mut lines = vec![
        format!("{name}: {layout} ({space}{binding})"),
        format!("{} bytes, {} wasted", layout.size(), layout.padding()),
    ];
    if let (Some(stride), Some(element)) = (layout.runtime_stride(), runtime_element(layout)) {
        lines[1] += &format!(
            ", then elements of {stride} bytes, {} wasted",
            stride - element.size() + element.padding()
        );
    }
    let mut entries = Vec::new();
    let root = if matches!(layout.kind(), LayoutKind::Struct { .. }) { "" } else { name };
    list(&mut entries, root.into(), 0, layout, &[]);
    let mut letters = ('a'..='z').chain('A'..='Z').cycle();
    for entry in entries
        .iter_mut()
        .filter(|entry| !matches!(innermost(entry.layout).kind(), LayoutKind::Struct { .. }))
    {
        entry.letter = letters.next();
    }
    lines.push(String::new());
    lines.extend(table(&entries));
    lines.extend((entries.len() >= MOST_ENTRIES).then(|| "  and any further members".into()));
    lines.push(String::new());
    lines.extend(picture(&entries, layout.size() + 2 * layout.runtime_stride().unwrap_or(0)));
    lines.join("\n") + "\n"
}

fn runtime_element(layout: &Layout) -> Option<&Layout> {
    match layout.kind() {
        LayoutKind::Array { element, len: None, .. } => Some(element),
        LayoutKind::Struct { members, .. } => runtime_element(&members.last()?.layout),
        _ => None,
    }
}

fn innermost(layout: &Layout) -> &Layout {
    match layout.kind() {
        LayoutKind::Array { element, .. } => innermost(element),
        _ => layout,
    }
}

fn list<'a>(
    entries: &mut Vec<Entry<'a>>,
    mut path: String,
    offset: usize,
    layout: &'a Layout,
    repeats: &[(usize, usize, usize)],
) {
    let (mut repeats, mut inner) = (repeats.to_vec(), layout);
    let own_path = path.clone();
    while let LayoutKind::Array { element, len, stride, .. } = inner.kind() {
        repeats.push((offset, *stride, len.unwrap_or(usize::MAX)));
        (path, inner) = (path + "[0]", element);
    }
    if !own_path.is_empty() {
        entries.push(Entry {
            path: own_path,
            offset,
            layout,
            letter: None,
            repeats: repeats.clone(),
        });
    }
    if let LayoutKind::Struct { members, .. } = inner.kind() {
        for member in members {
            if entries.len() >= MOST_ENTRIES {
                return;
            }
            let path = format!(
                "{path}{}{:.LONGEST_NAME$}",
                if path.is_empty() { "" } else { "." },
                member.name
            );
            list(entries, path, offset + member.offset, &member.layout, &repeats);
        }
    }
}

fn table(entries: &[Entry<'_>]) -> Vec<String> {
    let width = entries
        .iter()
        .map(|entry| entry.path.chars().count())
        .fold("member".len(), usize::max)
        .min(200);
    let rows = entries.iter().map(|Entry { path, offset, layout, letter, .. }| {
        let stride = match layout.kind() {
            LayoutKind::Array { stride, .. } | LayoutKind::Matrix { stride, .. } => {
                format!(", stride {stride}")
            }
            _ => String::new(),
        };
        format!(
            "  {offset:6}  {:6}  {}  {path:width$}  {:.LONGEST_NAME$}{stride}",
            layout.size(),
            letter.unwrap_or(' '),
            layout.to_string()
        )
    });
    [format!("  offset    size     {:width$}  type", "member")].into_iter().chain(rows).collect()
}

impl Entry<'_> {
    /// Whether a component of this entry, in any array element, has the byte at `at`.
    fn covers(&self, mut at: usize) -> bool {
        for &(start, stride, len) in &self.repeats {
            match at.checked_sub(start) {
                Some(within) if within / stride < len => at = start + within % stride,
                _ => return false,
            }
        }
        let (leaf, Some(within)) = (innermost(self.layout), at.checked_sub(self.offset)) else {
            return false;
        };
        match leaf.kind() {
            LayoutKind::Matrix { columns, rows, row_major, stride, .. } => {
                let vectors = if *row_major { *rows } else { *columns };
                within / stride < vectors
                    && within % stride < (leaf.size() - leaf.padding()) / vectors
            }
            _ => within < leaf.size(),
        }
    }
}

fn picture(entries: &[Entry<'_>], len: usize) -> Vec<String> {
    let letter = |at: usize| {
        if at >= len {
            return ' ';
        }
        let entry = entries.iter().find(|entry| entry.letter.is_some() && entry.covers(at));
        entry.and_then(|entry| entry.letter).unwrap_or(PADDING)
    };
    let row = |start: usize| {
        let words = (start..start + ROW)
            .step_by(4)
            .map(|word| (word..word + 4).map(letter).collect::<String>());
        format!("  {start:6}  {}", words.collect::<Vec<_>>().join(" ").trim_end())
    };
    let mut lines: Vec<String> = (0..len).step_by(ROW).take(MOST_ROWS).map(row).collect();
    if let more @ 1.. = len.div_ceil(ROW) - lines.len() {
        lines.push(format!("  and {more} more rows"));
    }
    lines
}
