//! Speed against size, as an SVG file.

use std::path::Path;

use plotters::prelude::*;

use crate::Result;

const COLORS: [RGBColor; 6] = [
    RGBColor(0, 0, 0),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(160, 160, 160),
    RGBColor(86, 180, 233),
    RGBColor(0, 90, 181),
];

/// Each line is a name, and points of bytes and gigabytes a second.
pub fn draw(path: &Path, lines: &[(&str, Vec<(f64, f64)>)]) -> Result {
    let page = SVGBackend::new(path, (820, 420)).into_drawing_area();
    page.fill(&WHITE)?;
    let fastest = lines.iter().flat_map(|line| &line.1).map(|point| point.1).fold(1.0, f64::max);
    let mut chart = ChartBuilder::on(&page)
        .caption("Copying one size, repeatedly", ("sans-serif", 20))
        .margin(16)
        .margin_right(36)
        .x_label_area_size(44)
        .y_label_area_size(52)
        .build_cartesian_2d(0.0..28.0, 0.0..1.05 * fastest)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_labels(15)
        .x_label_formatter(&|power| super::size_name(1 << *power as u32))
        .y_label_formatter(&|speed| format!("{speed:.0}"))
        .x_desc("size")
        .y_desc("GB/s")
        .draw()?;
    for (index, (name, points)) in lines.iter().enumerate() {
        let style = COLORS[index % COLORS.len()].stroke_width(2);
        let line = LineSeries::new(points.iter().map(|(size, speed)| (size.log2(), *speed)), style);
        chart
            .draw_series(line)?
            .label(*name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperRight)
        .background_style(WHITE)
        .draw()?;
    Ok(page.present()?)
}
