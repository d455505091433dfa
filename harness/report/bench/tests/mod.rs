mod leaks;
mod regressions;

use super::{gate, merge::merge, *};
use crate::{
    redact::Secrets,
    report::{
        self,
        diff::Diff,
        document::Document,
        model::{Kind, Problem, Report, Target, Verdict},
        render::Format,
    },
    spec::{Level, Revision, Transport},
};

/// A second in which each of `micros` was one request's latency, with these `errors`.
fn figures(micros: impl IntoIterator<Item = u64>, errors: &[(ErrorKind, u64)]) -> Figures {
    let latency_histogram: Distribution = micros.into_iter().map(|time| (time, 1)).collect();
    let (requests, failed) = (latency_histogram.count(), errors.iter().map(|(_, count)| count).sum());
    Figures {
        requests,
        errors: failed,
        errors_by_kind: errors.iter().copied().collect(),
        throughput_rps: (requests - failed) as f64,
        latency_ms: latency_histogram.percentiles(),
        latency_histogram,
        ..Figures::default()
    }
}

fn thresholds(texts: &[&str]) -> Vec<Threshold> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

fn shard(number: usize, shard_count: usize, total: Figures, bounds: &[&str]) -> (String, Report) {
    let target =
        Target { transport: Some(Transport::Http), revisions: vec![Revision::NEWEST], ..Target::default() };
    let load =
        Load { shard_count, shards: vec![number], began_at_ms: 1_000 + number as u64, ..Load::default() };
    let timeline = vec![Interval {
        to_s: 1.0,
        successes: 1,
        latency_histogram: total.latency_histogram.clone(),
        ..Interval::default()
    }];
    let bench = Bench { total, load, timeline, measured_s: 1.0, ..Bench::default() };
    let mut report = Report { bench: Some(bench), ..Report::new(Kind::Bench, target) };
    gate::apply(&mut report, &thresholds(bounds));
    report::gate::decide(&mut report, Level::Must, None);
    (format!("{number}.json"), report)
}

fn whole(total: Figures, bounds: &[&str]) -> Report {
    shard(1, 1, total, bounds).1
}

fn broken(report: &Report) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.requirement.as_str()).collect()
}

#[test]
fn a_percentile_is_the_nearest_rank() {
    let latency = figures((1..=1_000).map(|ms| ms * 1_000), &[]).latency_ms;
    assert_eq!(latency.values(), [500.0, 900.0, 990.0, 999.0, 1_000.0].map(Some));
    assert_eq!(Distribution::default().percentiles().values(), [None; 5]);
}

#[test]
fn a_threshold_is_read_as_people_type_it() {
    let total = figures((1..=1_000).map(|ms| ms * 1_000), &[(ErrorKind::IsError, 100)]);
    let measured = Bench { total, ..Bench::default() };
    let holds = |text: &str| text.parse::<Threshold>().unwrap().holds(&measured);
    for kept in [
        "p50<=500ms",
        " P99 < 1 s ",
        "p99.9<1s",
        "p999>998ms",
        "max<=1000000us",
        "error-rate<0.11",
        "errors<=10%",
        "errors=100",
        "rps>=900/s",
    ] {
        assert!(holds(kept), "{kept}");
    }
    for missed in ["p50<500ms", "p95<0.9s", "max<1s", "error_rate<10%", "errors<100", "throughput>900"] {
        assert!(!holds(missed), "{missed}");
    }
    for mistyped in [
        "",
        "p99",
        "p99<50",
        "p99<ms",
        "p99<-5ms",
        "p101<5ms",
        "pnan<5ms",
        "q99<5ms",
        "p99<<5ms",
        "p99=5ms",
        "p99<5min",
        "error_rate<5",
        "errors<0.5",
        "throughput>5ms",
    ] {
        assert!(mistyped.parse::<Threshold>().is_err(), "{mistyped}");
    }
}

#[test]
fn without_thresholds_a_run_passes_only_if_the_server_answered_and_nearly_all_succeeded() {
    let gate = |errors: &[(ErrorKind, u64)], bounds: &[&str]| whole(figures(1..=10, errors), bounds);
    assert_eq!(broken(&gate(&[(ErrorKind::IsError, 9)], &[])), ["threshold/few-errors"]);
    assert_eq!(gate(&[(ErrorKind::IsError, 9)], &["error_rate<95%"]).verdict, Verdict::Pass);
    assert_eq!(broken(&gate(&[(ErrorKind::IsError, 10)], &["p99<1s"])), ["threshold/some-success"]);
    assert_eq!(broken(&gate(&[(ErrorKind::Timeout, 1)], &["p99<1s"])), ["threshold/all-answered"]);
    assert_eq!(gate(&[(ErrorKind::Timeout, 1)], &["error_rate<20%"]).verdict, Verdict::Pass);
    assert_eq!(whole(Figures::default(), &["p99<1s"]).verdict, Verdict::Untestable);
}

#[test]
fn each_kind_of_request_is_held_to_one_percent_unless_a_threshold_allows_more() {
    let mix = |bounds: &[&str]| {
        let rare = Group { label: "rare".to_owned(), figures: figures(1..=2, &[(ErrorKind::IsError, 2)]) };
        let part = |number| {
            let (file, mut report) = shard(number, 2, figures(1..=1_000, &[(ErrorKind::IsError, 2)]), &[]);
            report.bench.as_mut().unwrap().by_request = vec![rare.clone()];
            (file, report)
        };
        let merged = merge(&[part(1), part(2)], &thresholds(bounds)).unwrap();
        Vec::from_iter(merged.findings.into_iter().map(|finding| finding.subject))
    };
    for strict in [&[][..], &["error_rate<1%"]] {
        assert_eq!(mix(strict), ["rare"]);
    }
    for lenient in ["error_rate<5%", "errors<5"] {
        assert!(mix(&[lenient]).is_empty());
    }
}

#[test]
fn a_shard_without_a_verdict_leaves_the_whole_without_one() {
    let part = |number| shard(number, 2, figures(1..=100, &[]), &["throughput>1000"]);
    let mut stopped = part(2);
    stopped.1.set_untestable(Problem::new("it ran out of open files", "Raise the limit."));
    let merged = merge(&[part(1), stopped], &[]).unwrap();
    assert_eq!((merged.verdict, merged.findings.len()), (Verdict::Untestable, 0));
}

#[test]
fn merged_shards_equal_one_run_over_all_their_requests() {
    let bounds = ["throughput>900", "p50<1ms", "error_rate<10%"];
    let fast = shard(1, 2, figures(1..=900, &[]), &bounds);
    let slow = shard(2, 2, figures(801..=900, &[(ErrorKind::IsError, 5)]), &bounds);
    assert_eq!([fast.1.verdict, slow.1.verdict], [Verdict::Pass; 2]);

    let merged = merge(&[slow, fast], &thresholds(&["errors<5"])).unwrap();
    let expected = figures((1..=900).chain(801..=900), &[(ErrorKind::IsError, 5)]);
    assert_eq!(serde_json::json!(merged.bench.as_ref().unwrap().total), serde_json::json!(expected));
    assert_eq!((merged.verdict, broken(&merged)), (Verdict::Fail, vec!["threshold/errors"]));
}

#[test]
fn a_merge_notices_what_does_not_add_up() {
    let part = |number, count| shard(number, count, figures(1..=100, &[]), &[]);
    assert!(merge(&[part(1, 2), part(1, 2)], &[]).unwrap_err().contains("the same shard"));
    assert!(merge(&[part(1, 1), part(1, 1)], &[]).unwrap_err().contains("the same run"));
    assert!(merge(&[part(1, 2), part(2, 3)], &[]).unwrap_err().contains("different numbers"));
    assert!(merge(&[part(1, 3), part(3, 3)], &[]).unwrap().problem.unwrap().message.contains("Missing: 2."));

    let mut later = part(2, 2);
    later.1.bench.as_mut().unwrap().load.began_at_ms += 999;
    let one_after_the_other = merge(&[part(1, 2), later], &[]).unwrap();
    assert_eq!(one_after_the_other.bench.unwrap().total.throughput_rps, 100.0);
}

#[test]
fn a_diff_compares_figures_and_knows_a_threshold_that_is_kept_again() {
    let run = |micros, bounds: &[&str]| Document::from(whole(figures([micros], &[]), bounds));
    let (slow, fast, unbounded) = (run(20_000, &["p99<10ms"]), run(5_000, &["p99<10ms"]), run(5_000, &[]));
    let better = Diff::between(&slow, &fast, None, 0.2);
    assert_eq!((better.verdict, better.fixed.len()), (Verdict::Pass, 1));
    let p50 = serde_json::json!({
        "name": "p50", "subject": null, "unit": "milliseconds",
        "before": 20.0, "after": 5.0, "change_percent": -75.0, "result": "kept",
    });
    assert_eq!(serde_json::json!(better.figures[0])["figures"][2], p50);
    assert_eq!(Diff::between(&fast, &slow, None, 0.2).verdict, Verdict::Fail);
    assert_eq!(Diff::between(&slow, &unbounded, None, 0.2).untested.len(), 1);
}

#[test]
fn a_saved_benchmark_is_read_back_whole_or_refused() {
    let saved = Format::Json.render(&whole(figures(1..=3, &[]), &["p99<1s"]).into());
    let load = |text: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Document::load(file.path())
    };
    assert_eq!(Format::Json.render(&load(&saved).unwrap()), saved);
    assert!(load(&saved.replace("1:1 2:1", "1:1 2:x")).unwrap_err().contains("histogram"));
}

#[test]
fn a_servers_text_in_a_benchmark_is_masked_and_stays_text() {
    let mut report = whole(figures(1..=10, &[(ErrorKind::IsError, 1)]), &[]);
    let bench = report.bench.as_mut().unwrap();
    bench.error_examples.insert(ErrorKind::IsError, "<script>hunter2hunter2\x1b[2J".to_owned());
    let mut secrets = Secrets::default();
    secrets.add("KEY", "hunter2hunter2");
    secrets.mask_report(&mut report);
    let html = Format::Html.render(&report.into());
    assert!(
        html.contains("<polyline") && html.contains("MCP benchmark of") && html.contains("&lt;script&gt;")
    );
    assert!(!html.contains("hunter2") && !html.contains('\x1b'));
}

#[test]
fn a_miss_says_how_many_times_worse_than_its_bound_it_is() {
    let missed_by = |bound| whole(figures([100_000; 10], &[]), &[bound]).findings[0].missed_by;
    assert_eq!(["p99<10ms", "throughput>40"].map(missed_by), [Some(10.0), Some(4.0)]);
}

#[test]
fn the_threshold_of_one_flow_does_not_excuse_another_that_shares_a_step() {
    let failing = figures([1_000; 10], &[(ErrorKind::IsError, 5)]);
    let flow = |name: &str, visits| flows::FlowFigures {
        name: name.to_owned(),
        steps: vec!["read".to_owned()],
        visits,
    };
    let by_flow = vec![flow("browse", figures([1_000; 10], &[])), flow("buy", failing.clone())];
    let bench = Bench {
        total: failing.clone(),
        by_request: vec![Group { label: "read".to_owned(), figures: failing }],
        flows: Some(Flows { started: 20, by_flow, ..Flows::default() }),
        ..Bench::default()
    };
    let missed = |bound| gate::misses(&bench, &thresholds(&[bound]), false).len();
    assert_eq!([missed("browse.errors<=0"), missed("buy.errors<=5")], [1, 0]);
}
