//! Runs examples/scene several times, and takes the median of what it prints.

use std::path::Path;

use plotters::prelude::*;

use crate::shell::{self, repository};
use crate::{Result, table};

/// A row's name, and for each run its microseconds and kilobytes by hand and with rawbuf, and its speed.
struct Row {
    name: String,
    runs: Vec<Vec<f64>>,
}

impl Row {
    /// The least, the median and the most of one column.
    fn spread(&self, column: usize) -> [f64; 3] {
        let mut values = Vec::from_iter(self.runs.iter().map(|run| run[column]));
        values.sort_by(f64::total_cmp);
        [values[0], values[values.len() / 2], values[values.len() - 1]]
    }
}

const SPEED: usize = 4;

fn run(percent: f64, runs: usize) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = Vec::new();
    for _ in 0..runs {
        let line = format!("\"$CARGO\" run --quiet --release -p scene -- {percent}");
        let printed = shell::run(&repository(), &line)?;
        let lines = printed.lines().filter_map(|line| line.strip_prefix("  ")?.split_once("  "));
        for (index, (name, figures)) in lines.enumerate() {
            if index == rows.len() {
                rows.push(Row { name: name.into(), runs: Vec::new() });
            }
            let figures = figures.split([' ', 'x']).filter_map(|word| word.parse().ok());
            rows[index].runs.push(figures.collect());
        }
    }
    Ok(rows)
}

fn plot(path: &Path) -> Result {
    const PERCENTS: [f64; 7] = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0];
    const LINES: [(&str, &str, RGBColor); 3] = [
        ("the whole frame", "against sending every object", RGBColor(0, 90, 181)),
        ("other work empties the caches", "the same, with cold caches", RGBColor(86, 180, 233)),
        (
            "changed ranges are merged by hand",
            "against merging ranges by hand",
            RGBColor(230, 159, 0),
        ),
    ];
    let results =
        PERCENTS.map(|percent| run(percent, 3)).into_iter().collect::<Result<Vec<_>>>()?;
    let speed = |rows: &[Row], name: &str| {
        rows.iter().find(|row| row.name == name).expect("scene prints it").spread(SPEED)[1]
    };
    let page = SVGBackend::new(path, (760, 380)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption("A whole frame with rawbuf", ("sans-serif", 20))
        .margin(16)
        .margin_right(36)
        .x_label_area_size(44)
        .y_label_area_size(52)
        .build_cartesian_2d(
            (1.0..100.0).log_scale().with_key_points(PERCENTS.into()),
            0.0..speed(&results[0], LINES[0].0) + 1.0,
        )?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_label_formatter(&|percent| format!("{percent}%"))
        .y_label_formatter(&|speed| format!("{speed:.0}x"))
        .x_desc("objects that move")
        .y_desc("speed")
        .draw()?;
    for (name, label, color) in LINES {
        let points = PERCENTS.into_iter().zip(results.iter().map(|rows| speed(rows, name)));
        chart
            .draw_series(LineSeries::new(points, color.stroke_width(2)))?
            .label(label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], color.stroke_width(2)));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperRight)
        .background_style(WHITE)
        .draw()?;
    Ok(page.present()?)
}

pub fn report(plot_path: Option<&Path>) -> Result {
    let cells = |row: Row| {
        let [least, median, most] = row.spread(SPEED);
        let cost = |column| {
            format!("{} us, {:.2} MB", row.spread(column)[1], row.spread(column + 1)[1] / 1e3)
        };
        vec![
            row.name.clone(),
            cost(0),
            cost(2),
            format!("{median:.1}x"),
            format!("{least:.1} to {most:.1}"),
        ]
    };
    let rows = Vec::from_iter(run(5.0, 9)?.into_iter().map(cells));
    table::print("The scene", &["Work", "by hand", "with rawbuf", "speed", "its range"], &rows);
    plot_path.map_or(Ok(()), plot)
}
