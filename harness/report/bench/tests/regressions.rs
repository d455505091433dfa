use super::*;
use crate::report::bench::comparison::{self, Comparison, Outcome};

/// A run in whose tenths every request took one of these times.
fn run(milliseconds: [u64; 10]) -> Report {
    let part = |time: u64| Part { requests: 100, latency_ms: [time as f64; 3] };
    let times = milliseconds.into_iter().flat_map(|time| [time * 1_000; 100]);
    whole(Figures { parts: milliseconds.map(part).into(), ..figures(times, &[]) }, &[])
}

fn outcome(before: &Report, after: &Report, tolerance: f64, figure: &str) -> Option<Outcome> {
    let comparison = Comparison::between(before, after, tolerance).unwrap();
    comparison.figures.iter().find(|change| change.name == figure).unwrap().result
}

#[test]
fn a_regression_is_past_the_tolerance_and_past_the_noise_of_both_runs() {
    let (calm, noisy) = ([10; 10], [5, 25, 10, 30, 10, 5, 25, 10, 5, 10]);
    let cases = [
        (calm, [20; 10], 0.2, Outcome::Regressed),
        (calm, [20, 20, 20, 9, 20, 20, 20, 20, 20, 20], 0.2, Outcome::Regressed),
        (calm, [20; 10], 1.5, Outcome::Kept),
        (calm, [11; 10], 0.2, Outcome::Kept),
        (calm, [5; 10], 0.2, Outcome::Kept),
        (calm, [10, 10, 10, 10, 20, 20, 20, 20, 20, 20], 0.2, Outcome::WithinNoise),
        (noisy, [20; 10], 0.2, Outcome::WithinNoise),
    ];
    for (before, after, tolerance, expected) in cases {
        assert_eq!(outcome(&run(before), &run(after), tolerance, "p50"), Some(expected), "{after:?}");
    }
}

#[test]
fn a_tail_that_grew_manyfold_fails_a_diff_though_the_median_stayed() {
    let with_tail = |tail: u64| {
        let part = Part { requests: 100, latency_ms: [1.0, 1.0, tail as f64] };
        let times = [1_000; 980].into_iter().chain([tail * 1_000; 20]);
        Document::from(whole(Figures { parts: vec![part; 10], ..figures(times, &[]) }, &[]))
    };
    let verdict = |tail| Diff::between(&with_tail(2), &with_tail(tail), None, 0.2).verdict;
    assert_eq!([3, 354].map(verdict), [Verdict::Pass, Verdict::Fail]);
}

#[test]
fn memory_and_throughput_regress_too() {
    let holding = |memory_mib: f64, requests: u64| {
        let mut report = run([10; 10]);
        let bench = report.bench.as_mut().unwrap();
        let usage = serde_json::json!({"at_s": 0, "cpu_percent": 0, "memory_mib": memory_mib});
        bench.server_usage = vec![serde_json::from_value(usage).unwrap(); 20];
        bench.total.throughput_rps = requests as f64 * 10.0;
        bench.total.parts.iter_mut().for_each(|part| part.requests = requests);
        report
    };
    let (before, after) = (holding(100.0, 100), holding(200.0, 50));
    let findings = Comparison::between(&before, &after, 0.2).unwrap().findings(&after);
    let requirements: Vec<&str> = findings.iter().map(|finding| finding.requirement.as_str()).collect();
    assert_eq!(requirements, ["regression/throughput", "regression/memory"]);
}

#[test]
fn nothing_is_judged_between_different_loads() {
    let mut other = run([50; 10]);
    other.target.transport = Some(Transport::Stdio);
    assert_eq!(outcome(&run([10; 10]), &other, 0.2, "p50"), None);
}

#[test]
fn a_tolerance_is_a_share() {
    assert_eq!(["20%", " 20 % ", "0.2"].map(comparison::tolerance), [Ok(0.2), Ok(0.2), Ok(0.2)]);
    assert!(["20", "-5%", "nan%", ""].into_iter().all(|text| comparison::tolerance(text).is_err()));
}

#[test]
fn long_stalls_that_keep_coming_are_no_noise() {
    let against_calm = |after| outcome(&run([10; 10]), &run(after), 0.2, "p99");
    assert_eq!(against_calm([10, 900, 10, 10, 900, 10, 10, 10, 900, 10]), Some(Outcome::Regressed));
    assert_eq!(against_calm([10, 900, 900, 10, 10, 10, 10, 10, 10, 10]), Some(Outcome::WithinNoise));
}

#[test]
fn the_figures_of_an_interrupted_run_are_not_judged() {
    let (before, after) = (run([10; 10]), Report { interrupted: true, ..run([90; 10]) });
    assert!(Diff::between(&before.into(), &after.into(), None, 0.2).new.is_empty());
}
