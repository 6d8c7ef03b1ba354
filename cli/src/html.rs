//! A report as one page, which needs no other file.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};
use std::path::Path;

use rawbuf_patcher::{Error, Kernel, Line, Report, State, Stub, demangle};

use crate::words::{self, Caller};

/// Displays a value with HTML's special characters escaped.
struct Text<T>(T);

impl<T: Display> Display for Text<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|character| match character {
            '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(character),
        })
    }
}

/// Returns the report as an HTML page. `unread` is the reason why the calls to libc could not be
/// listed, if they could not.
pub fn page(path: &Path, report: &Report, unread: Option<&Error>) -> String {
    let mut page = String::new();
    write_page(&mut page, path, report, unread).expect("a String takes every write");
    page
}

fn write_page(
    page: &mut String,
    path: &Path,
    report: &Report,
    unread: Option<&Error>,
) -> fmt::Result {
    let name = Text(path.file_name().unwrap_or_default().display());
    write!(
        page,
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport content=\"width=device-width\">\n\
         <title>{name}: rawbuf</title>\n<style>{}</style>\n<h1>{name}</h1>\n<p>{}</p>\n<dl id=summary>",
        include_str!("report.css"),
        Text(&report.format)
    )?;
    for state in [State::Patched, State::Declines, State::Unpatched, State::Undefined] {
        let count = report.stubs.iter().filter(|stub| stub.state == state).count();
        write!(page, "<div><dt>{}<dd>{count}</div>", state.name())?;
    }
    match unread {
        None => writeln!(page, "<div><dt>calls to libc<dd>{}</div></dl>", report.copies.len())?,
        Some(error) => writeln!(
            page,
            "</dl><p class=note>Calls to libc are not listed: {}",
            Text(error.reason())
        )?,
    }
    for note in report.warnings.iter().chain(&report.left) {
        writeln!(page, "<p class=note>{}", Text(words::note(note)))?;
    }
    write_histogram(page, report)?;
    writeln!(
        page,
        "<p><input id=search type=search placeholder=\"Search names, lines and instructions\" aria-label=Search> <output id=shown></output>"
    )?;
    if !report.kernels.is_empty() {
        writeln!(page, "<h2>Kernels</h2>")?;
    }
    for (index, kernel) in report.kernels.iter().enumerate() {
        write_kernel(page, kernel, index == 0)?;
    }
    writeln!(page, "<h2>Stubs</h2>")?;
    for (index, stub) in report.stubs.iter().enumerate() {
        write_stub(page, stub, index == 0)?;
    }
    writeln!(page, "<h2>Calls to libc</h2>\n<table><tr><th>Largest<th>Calls<th>Function")?;
    for Caller { name, largest, calls } in words::callers(&report.copies) {
        writeln!(
            page,
            "<tr class=entry><td>{}<td>{}<td>{}",
            Text(largest),
            Text(calls),
            Text(name)
        )?;
    }
    writeln!(page, "</table>\n<script>{}</script>", include_str!("report.js"))
}

/// Writes a histogram of stubs and calls, with each size rounded up to a power of two.
fn write_histogram(page: &mut String, report: &Report) -> fmt::Result {
    const RUN_TIME: u32 = u32::MAX;
    let band = |size: Option<u64>| {
        size.map_or(RUN_TIME, |size| size.clamp(16, 1 << 20).next_power_of_two().ilog2())
    };
    let mut counts = BTreeMap::<u32, [usize; 2]>::new();
    let stubs = report
        .stubs
        .iter()
        .filter(|stub| words::moves_bytes(stub))
        .map(|stub| (0, stub.size.map(|size| size as u64)));
    for (series, size) in stubs.chain(report.copies.iter().map(|call| (1, call.size))) {
        counts.entry(band(size)).or_default()[series] += 1;
    }
    let most = counts.values().flatten().copied().max().unwrap_or(1);
    writeln!(page, "<h2>Sizes</h2>\n<table id=histogram><tr><th>Bytes<th>Stubs<th>Calls to libc")?;
    for (band, counts) in counts {
        match band {
            RUN_TIME => write!(page, "<tr><td>run-time"),
            4 => write!(page, "<tr><td>up to 16"),
            20 => write!(page, "<tr><td>over {}", 1 << 19),
            _ => write!(page, "<tr><td>{} to {}", (1 << (band - 1)) + 1, 1 << band),
        }?;
        for count in counts {
            write!(
                page,
                "<td><i style=\"width:{:.1}%\"></i>{count}",
                85.0 * count as f64 / most as f64
            )?;
        }
    }
    writeln!(page, "</table>")
}

fn write_stub(page: &mut String, stub: &Stub, is_open: bool) -> fmt::Result {
    let place =
        [&stub.member, &stub.source].into_iter().flatten().cloned().collect::<Vec<_>>().join(", ");
    write!(
        page,
        "<details class=entry{}><summary><b>{} {}</b> <span class=name>{}</span> <span class={}>{}</span> <small>{}</small></summary>",
        if is_open { " open" } else { "" },
        stub.edit.name(),
        Text(words::operation(stub)),
        Text(demangle(stub.symbol.as_deref().unwrap_or_default())),
        stub.state.name(),
        Text(words::state(stub)),
        Text(place),
    )?;
    write!(page, "<div class=sides>")?;
    for (title, lines) in words::sides(stub) {
        write!(page, "<div><h3>{}</h3>", Text(title))?;
        write_code(page, lines.iter())?;
        write!(page, "</div>")?;
    }
    writeln!(page, "</div></details>")
}

/// Writes a table with a column for each level, and a row for each source line.
fn write_kernel(page: &mut String, kernel: &Kernel, is_open: bool) -> fmt::Result {
    write!(
        page,
        "<details class=entry{}><summary><b class=name>{}</b> <small>{}{}</small></summary><table class=levels><tr><th>Line",
        if is_open { " open" } else { "" },
        Text(&kernel.name),
        Text(&kernel.source),
        words::promises(kernel),
    )?;
    let mut rows = BTreeMap::<_, Vec<Vec<&Line>>>::new();
    for (column, variant) in kernel.variants.iter().enumerate() {
        write!(page, "<th>{}", words::width(variant))?;
        for line in &variant.code {
            // Code of no line comes last.
            let row = rows.entry((line.source_line.is_none(), line.source_line));
            row.or_insert_with(|| vec![Vec::new(); kernel.variants.len()])[column].push(line);
        }
    }
    for ((_, number), columns) in rows {
        write!(page, "<tr><td>{}", number.map_or("other".into(), |number| number.to_string()))?;
        for lines in columns {
            let (hot, rest): (Vec<_>, Vec<_>) =
                lines.into_iter().partition(|line| line.is_in_vector_loop);
            let has_loop = kernel.variants.iter().any(|variant| variant.width.is_some());
            write!(page, "<td>")?;
            if !hot.is_empty() {
                write!(page, "<div class=loop title=\"The vector loop\">")?;
                write_code(page, hot.into_iter())?;
                write!(page, "</div>")?;
            }
            if !rest.is_empty() {
                let open = if has_loop { "" } else { " open" };
                write!(
                    page,
                    "<details{open}><summary><small>{} outside the vector loop</small></summary>",
                    rest.len()
                )?;
                write_code(page, rest.into_iter())?;
                write!(page, "</details>")?;
            }
        }
    }
    writeln!(page, "</table></details>")
}

fn write_code<'l>(page: &mut String, lines: impl Iterator<Item = &'l Line>) -> fmt::Result {
    write!(page, "<pre>")?;
    for Line { address, text, is_vector, .. } in lines {
        let class = if *is_vector { " class=vector" } else { "" };
        writeln!(page, "<small>{address:8x}</small>  <span{class}>{}</span>", Text(text))?;
    }
    write!(page, "</pre>")
}
