//! An SVG badge that says what it counts.

use serde_json::json;

use super::template;
use crate::report::{
    bench::units,
    document::Document,
    model::{Report, Verdict},
    overview,
    summary::{Headline, StatusCounts},
};

pub fn render(document: &Document) -> String {
    let reports = document.reports();
    let headline = Headline::of_all(document);
    let StatusCounts { pass, fail, untested, .. } =
        StatusCounts::of_specification(reports.iter().flat_map(|report| &report.requirements));
    let excused =
        reports.iter().flat_map(|report| &report.findings).filter(|finding| finding.excused).count();

    let mut message = headline.word.to_lowercase();
    if excused > 0 {
        message += &format!(" ({excused} excused)");
    }
    if pass + fail > 0 {
        message += &format!(" · {pass} of {} tested requirements met · {untested} untested", pass + fail);
    }
    let cases: Vec<_> = reports.iter().flat_map(|report| overview::own_cases(report)).collect();
    if !cases.is_empty() {
        let passed = cases.iter().filter(|case| case.has_passed()).count();
        message += &format!(" · {passed} of {} own cases passed", cases.len());
    }
    if let [Report { bench: Some(bench), .. }] = reports[..]
        && bench.total.requests > 0
    {
        let (rate, p99) = (units::rate(bench.total.throughput_rps), units::time(bench.total.latency_ms.p99));
        message += &format!(" · {rate} · p99 {p99}");
    }
    let colour = match headline.verdict {
        Verdict::Pass if excused == 0 => "#1a7f37",
        Verdict::Pass => "#9a6700",
        Verdict::Fail => "#cf222e",
        Verdict::Untestable => "#6e7781",
    };
    // Verdana at 11px averages a little over 6px a character; `textLength` takes up the difference.
    let width = |text: &str| text.chars().count() * 62 / 10 + 14;
    let label = format!("MCP {}", headline.topic);
    let context = json!({
        "label": label, "label_width": width(&label) + 6,
        "message": message, "message_width": width(&message),
        "colour": colour,
    });
    template::fill("badge.svg", &context)
}
