//! Markdown tables that also line up in a terminal.

pub fn print(title: &str, header: &[&str], rows: &[Vec<String>]) {
    let width = |column: usize| {
        rows.iter().map(|row| row[column].len()).fold(header[column].len().max(3), usize::max)
    };
    let line = |cell: &dyn Fn(usize) -> String| {
        let cells = (0..header.len()).map(|column| match column {
            0 => format!("{:<1$}", cell(column), width(column)),
            _ => format!("{:>1$}", cell(column), width(column)),
        });
        println!("| {} |", cells.collect::<Vec<_>>().join(" | "));
    };
    println!("\n{title}\n");
    line(&|column| header[column].into());
    line(&|column| "-".repeat(width(column) - 1) + if column == 0 { "-" } else { ":" });
    for row in rows {
        line(&|column| row[column].clone());
    }
}
