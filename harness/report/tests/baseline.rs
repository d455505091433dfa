use super::samples::*;
use crate::{
    report::{
        baseline::Baseline,
        model::{Problem, Report, Status, Verdict},
        render::Format,
    },
    spec::{Level, Transport},
};

const KNOWN: (&str, &str) = (SHAPE, "forecast");

fn known() -> Baseline {
    baseline_of(&with(&[KNOWN]))
}

fn updated(mut baseline: Baseline, report: &Report) -> String {
    baseline.update(report);
    baseline.to_toml()
}

#[test]
fn a_listed_finding_is_shown_but_excused() {
    let report = decided(with(&[KNOWN]), Some(&known()));
    assert_eq!((report.verdict, report.findings[0].excused), (Verdict::Pass, true));
}

#[test]
fn the_same_requirement_on_another_tool_fails() {
    assert_eq!(decided(with(&[KNOWN, (SHAPE, "alerts")]), Some(&known())).verdict, Verdict::Fail);
}

/// A rule about all tools alike, broken by each of `tools`.
fn general(tools: &[&str]) -> Report {
    let mut report = with(&tools.iter().map(|tool| (SHAPE, *tool)).collect::<Vec<_>>());
    report.tools.called.push("radar".into());
    for finding in &mut report.findings {
        finding.is_general = true;
    }
    report
}

/// The known tool, with each of `members` wrong.
fn wrong_in(members: &[&str]) -> Report {
    let mut report = with(&vec![KNOWN; members.len()]);
    for (finding, member) in report.findings.iter_mut().zip(members) {
        finding.detail = (*member).into();
        finding.update_fingerprint();
    }
    report
}

fn shown(report: &Report) -> Vec<(&str, bool)> {
    report.findings.iter().map(|finding| (finding.subject.as_str(), finding.excused)).collect()
}

#[test]
fn a_group_is_excused_subject_by_subject() {
    let baseline = baseline_of(&general(&["alerts", "forecast"]));
    let same = decided(general(&["alerts", "forecast"]), Some(&baseline));
    assert_eq!((same.verdict, shown(&same)), (Verdict::Pass, vec![("alerts, forecast", true)]));
    assert_eq!(same.findings[0].subjects, ["alerts", "forecast"]);

    let more = decided(general(&["alerts", "forecast", "radar"]), Some(&baseline));
    assert_eq!(
        (more.verdict, shown(&more)),
        (Verdict::Fail, vec![("radar", false), ("alerts, forecast", true)])
    );

    let fewer = decided(general(&["alerts"]), Some(&baseline));
    assert_eq!((shown(&fewer), fewer.stale[0].subject.as_str()), (vec![("alerts", true)], "forecast"));
}

#[test]
fn another_member_of_the_same_result_is_new() {
    let baseline = baseline_of(&wrong_in(&["result.content"]));
    assert_eq!(decided(wrong_in(&["result.content"]), Some(&baseline)).verdict, Verdict::Pass);
    let report = decided(wrong_in(&["result.content", "result.isError"]), Some(&baseline));
    assert_eq!((report.verdict, report.findings[0].detail.as_str()), (Verdict::Fail, "result.isError"));
}

#[test]
fn a_missed_threshold_is_excused_until_it_is_twice_as_bad() {
    let missed_by = |times| {
        let mut report = with(&[KNOWN]);
        report.findings[0].missed_by = Some(times);
        report
    };
    let baseline = Baseline::parse(&baseline_of(&missed_by(1.5)).to_toml()).unwrap();
    let verdicts = [1.1, 2.9, 3.1].map(|times| decided(missed_by(times), Some(&baseline)).verdict);
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Pass, Verdict::Fail]);
    assert_eq!(updated(baseline.clone(), &missed_by(1.7)), baseline.to_toml());
    assert!(updated(baseline, &missed_by(150.0)).contains("missed_by = 150.0"));
}

const VERSION_1: &str = r#"format_version = 1

# Ask the SDK's authors.
[[finding]]
requirement = "schema/messages-match-schema"
subject = "alerts, forecast"
level = "must"
transport = "stdio"
party = "server"
revisions = ["2025-11-25", "2026-07-28"]
case = "tools/call"
fingerprint = "d83199abcb9468f4"
reason = 'SDK bug' # until 2.0
"#;

#[test]
fn version_1_excuses_what_it_did_and_no_further_tool() {
    let one_subject = Baseline::parse(include_str!("../../../tests/formats/baseline-v1.toml")).unwrap();
    assert_eq!(decided(wrong_in(&["result.a", "result.b"]), Some(&one_subject)).verdict, Verdict::Pass);

    let verdict = |text: &str, tools| decided(general(tools), Some(&Baseline::parse(text).unwrap())).verdict;
    assert_eq!(verdict(VERSION_1, &["alerts", "forecast"]), Verdict::Pass);
    assert_eq!(verdict(VERSION_1, &["alerts", "forecast", "radar"]), Verdict::Fail);
    let unnamed = VERSION_1.replace("alerts, forecast", "a, b, c and 3 more");
    assert_eq!(verdict(&unnamed, &["alerts", "forecast", "radar"]), Verdict::Pass);
}

#[test]
fn an_update_makes_version_1_exact_with_its_reasons_and_comments() {
    let text = updated(Baseline::parse(VERSION_1).unwrap(), &general(&["alerts", "forecast"]));
    insta::assert_snapshot!(text);
    let report = decided(general(&["alerts", "forecast"]), Some(&Baseline::parse(&text).unwrap()));
    assert_eq!((report.verdict, report.findings[0].excuse.as_deref()), (Verdict::Pass, Some("SDK bug")));
}

#[test]
fn an_entry_of_version_1_that_an_update_did_not_test_stays_broad() {
    let mut elsewhere = clean();
    elsewhere.target.server = Some("another".into());
    let baseline = Baseline::parse(&updated(Baseline::parse(VERSION_1).unwrap(), &elsewhere)).unwrap();
    assert_eq!(decided(general(&["alerts", "forecast"]), Some(&baseline)).verdict, Verdict::Pass);
}

#[test]
fn a_listed_finding_does_not_excuse_a_run_that_was_cut_short() {
    let mut report = with(&[KNOWN]);
    report.set_incomplete(Problem::new("the server was given up on", ""));
    assert_eq!(decided(report.clone(), None).verdict, Verdict::Fail);
    assert_eq!(decided(report, Some(&known())).verdict, Verdict::Untestable);
}

#[test]
fn sarif_leaves_out_what_is_excused() {
    let report = decided(with(&[KNOWN, (SHAPE, "alerts")]), Some(&known()));
    let sarif: serde_json::Value = serde_json::from_str(&Format::Sarif.render(&report.into())).unwrap();
    let [result] = &sarif["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{sarif}") };
    assert_eq!(result["locations"][0]["logicalLocations"][0]["name"], "alerts");
}

#[test]
fn a_finding_that_has_become_more_severe_fails() {
    let mut milder = with(&[KNOWN]);
    milder.findings[0].level = Level::Should;
    assert_eq!(decided(with(&[KNOWN]), Some(&baseline_of(&milder))).verdict, Verdict::Fail);
}

#[test]
fn a_fixed_entry_is_stale_until_an_update_drops_it() {
    let report = decided(clean(), Some(&known()));
    assert_eq!((report.verdict, report.stale.len()), (Verdict::Fail, 1));
    assert_eq!(updated(known(), &clean()), Baseline::default().to_toml());
}

#[test]
fn an_entry_that_was_not_tested_is_left_alone_and_kept() {
    let narrowings: [fn(&mut Report); 5] = [
        |report| report.cases.iter_mut().for_each(|case| case.id = "another/case".into()),
        |report| report.tools.not_called.append(&mut report.tools.called),
        |report| report.requirements.iter_mut().for_each(|result| result.status = Status::Untested),
        |report| report.target.server = Some("another".into()),
        |report| {
            report.target.transport = Some(Transport::Http);
            for result in report.requirements.iter_mut() {
                result.transport = Transport::Http;
            }
        },
    ];
    for (index, narrow) in narrowings.iter().enumerate() {
        let mut report = clean();
        narrow(&mut report);
        assert_eq!(updated(known(), &report), known().to_toml(), "narrowing {index}");
        assert_eq!(decided(report, Some(&known())).verdict, Verdict::Pass, "narrowing {index}");
    }
}

#[test]
fn a_run_of_one_revision_speaks_only_for_that_one() {
    let mut report = clean();
    report.requirements.retain(|result| result.revision == MODERN);
    report.cases.retain(|case| case.revision == MODERN);
    assert!(updated(known(), &report).contains("revisions = [\"2025-11-25\"]\n"));
    assert_eq!(decided(report, Some(&known())).verdict, Verdict::Pass);
}

#[test]
fn a_fault_in_the_listing_of_an_uncalled_tool_can_go_stale() {
    assert_eq!(decided(clean(), Some(&baseline_of(&with(&[(SHAPE, "subscribe")])))).stale.len(), 1);
}

#[test]
fn a_users_case_goes_stale_when_it_passes() {
    assert_eq!(
        decided(clean(), Some(&baseline_of(&with(&[("case/tools/call", "forecast")])))).stale.len(),
        1
    );
}

#[test]
fn nothing_excuses_or_goes_stale_in_an_incomplete_run() {
    assert_eq!(decided(untestable(), Some(&known())).verdict, Verdict::Untestable);
    assert!(decided(Report { interrupted: true, ..clean() }, Some(&known())).stale.is_empty());
}

#[test]
fn an_update_sorts_and_keeps_reasons_and_comments() {
    let edited = known().to_toml().replace("[[finding]]", "# Ask the SDK's authors.\n[[finding]]");
    let edited = edited
        .replace("reason = \"\"", "reason = 'SDK bug' # until 2.0")
        .replace("\"]\ncase", "\"] # both\ncase");
    let report = with(&[KNOWN, (SHAPE, "alerts"), (SURVIVES, "a \"quoted\"\nname"), (ADVICE, "forecast")]);
    let text = updated(Baseline::parse(&(edited + "\n# The end.\n")).unwrap(), &report);
    insta::assert_snapshot!(text);

    let baseline = Baseline::parse(&text).unwrap();
    assert_eq!(updated(baseline.clone(), &report), text);
    assert_eq!(decided(with(&[KNOWN]), Some(&baseline)).findings[0].excuse.as_deref(), Some("SDK bug"));
}

#[test]
fn a_damaged_baseline_names_its_cause() {
    let text = known().to_toml();
    let cases = [
        (text.replace("format_version = 2", "format_version = 3"), "upgrade mcp-conform"),
        (text.replace("format_version = 2", ""), "no valid format_version"),
        (text.replace("reason =", "raeson ="), "unknown field `raeson`"),
        (text.replace("[[finding]]", "<<<<<<< HEAD"), "line 5"),
        (text.replace(r#"["2025-11-25", "2026-07-28"]"#, "[]"), "no revisions"),
    ];
    for (text, cause) in cases {
        let error = Baseline::parse(&text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
