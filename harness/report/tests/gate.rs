use super::samples::*;
use crate::{
    report::{
        document::Document,
        gate::decide,
        model::{Report, Status, Verdict},
    },
    spec::Level,
};

#[test]
fn the_gate_fails_from_its_level_up_and_never_on_advice() {
    let cases = [
        (SHAPE, Level::Must, Verdict::Fail),
        (SURVIVES, Level::Must, Verdict::Pass),
        (SURVIVES, Level::Should, Verdict::Fail),
        (ADVICE, Level::Should, Verdict::Pass),
        (ADVICE, Level::Advice, Verdict::Pass),
    ];
    for (requirement, fail_on, verdict) in cases {
        let mut report = with(&[(requirement, "forecast")]);
        decide(&mut report, fail_on, None);
        assert_eq!(report.verdict, verdict, "{requirement} at {fail_on}");
    }
}

#[test]
fn a_run_in_which_no_case_ran_does_not_pass() {
    let mut report = clean();
    for case in report.cases.iter_mut() {
        case.status = Status::Untested;
    }
    let report = decided(report, None);
    assert_eq!(report.verdict, Verdict::Untestable);
    assert!(report.problem.unwrap().message.starts_with("Nothing was tested"));
}

#[test]
fn an_interrupted_run_does_not_pass() {
    let verdict = |report| decided(Report { interrupted: true, ..report }, None).verdict;
    assert_eq!(verdict(clean()), Verdict::Untestable);
    assert_eq!(verdict(with(&[(SHAPE, "forecast")])), Verdict::Fail);
}

#[test]
fn among_servers_a_failure_outranks_an_untestable_one() {
    let verdict = |reports: Vec<Report>| {
        Document::of_servers(["a", "b", "c"].map(String::from).into_iter().zip(reports).collect()).verdict()
    };
    let passing = decided(clean(), None);
    assert_eq!(verdict(vec![passing.clone(), untestable(), failing()]), Verdict::Fail);
    assert_eq!(verdict(vec![passing.clone(), untestable()]), Verdict::Untestable);
    assert_eq!(verdict(vec![passing]), Verdict::Pass);
    assert_eq!(verdict(vec![]), Verdict::Untestable);
}
