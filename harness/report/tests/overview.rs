//! The first screen and the last line.

use anstream::adapter::strip_str;

use super::samples::*;
use crate::report::{
    items::{EXCLUDED, ItemKind, ItemStatus},
    model::{CaseResult, Origin, Report, Status, Verdict},
    render::{Format, json},
};

fn text(report: &Report, is_verbose: bool) -> String {
    strip_str(&Format::Text.render_with(&report.clone().into(), is_verbose)).to_string()
}

fn last_line(report: Report) -> String {
    text(&decided(report, None), false).lines().last().unwrap().to_owned()
}

fn with_own_cases(mut report: Report) -> Report {
    for (id, statuses) in [
        ("mine/good", [Status::Pass, Status::Pass]),
        ("mine/old", [Status::Pass, Status::Fail]),
        ("mine/http", [Status::NotApplicable, Status::NotApplicable]),
    ] {
        for (revision, status) in [LEGACY, MODERN].into_iter().zip(statuses) {
            let (file, title) = (Some(format!("{id}.yaml")), "Its title".to_owned());
            let reason = (status == Status::NotApplicable).then(|| "its `when` rules it out".to_owned());
            report.cases.push(CaseResult { id: id.into(), file, title, revision, status, reason });
        }
    }
    report
}

fn of_sdk(mut report: Report) -> Report {
    report.target.sdk = Some("Python SDK".into());
    for finding in &mut report.findings {
        (finding.origin, finding.fixed_in) = (Some(Origin::Sdk), Some("Python SDK 2.4.1".into()));
    }
    report
}

#[test]
fn thousands_of_items_fit_a_screen_with_the_failing_first() {
    let mut report = clean();
    let status = |number: usize| match number {
        2_998.. => ItemStatus::Fails,
        2_900.. => ItemStatus::Unproven,
        2_000.. => ItemStatus::NotCalled,
        _ => ItemStatus::Works,
    };
    report.items =
        (0..3_000).map(|number| item(ItemKind::Tool, &format!("tool_{number}"), status(number))).collect();
    report.items.push(item(ItemKind::Prompt, "summarize", ItemStatus::Works));
    let report = decided(report, None);
    insta::assert_snapshot!(text(&report, false));
    for all in [
        text(&report, true),
        Format::Html.render(&report.clone().into()),
        Format::Junit.render(&report.into()),
    ] {
        assert!(all.contains("tool_1234") && all.contains("tool_2950"));
    }
}

#[test]
fn the_users_cases_are_named_and_counted_in_every_format() {
    let document = decided(with_own_cases(clean()), None).into();
    for format in [Format::Text, Format::Markdown, Format::Html, Format::Junit, Format::Sarif, Format::Json] {
        let text = format.render(&document);
        assert!(["mine/good", "mine/old", "mine/http"].iter().all(|id| text.contains(id)), "{text}");
    }
    for format in [Format::Text, Format::Markdown, Format::Html] {
        let text = format.render(&document);
        assert!(text.contains("1 of your 3 cases passed, 1 failed, 1 skipped"), "{text}");
        assert!(text.contains("in 2026-07-28 only: Its title"), "{text}");
    }
    assert!(Format::Badge.render(&document).contains("1 of 3 own cases passed"));
}

#[test]
fn the_last_line_names_the_most_pressing_step() {
    let mut report = with(&[(SHAPE, "forecast")]);
    let ends = |report: &Report, step: &str| {
        let line = last_line(report.clone());
        assert!(line.split_once("Next: ").unwrap().1.starts_with(step), "{line}");
    };
    assert_eq!(
        last_line(report.clone()),
        "FAIL  1 of 3 tools seen to work, 1 failing, 1 not called. Next: fix forecast (schema/messages-match-schema)."
    );
    ends(&of_sdk(report), "upgrade to Python SDK 2.4.1");
    report = clean();
    ends(&report, "allow the tools that are safe to call, with --allow-tool");
    // There is no hint when the policy forbids nothing.
    report.tools.hint = None;
    report.items[2] = item(ItemKind::Tool, "subscribe", ItemStatus::Unproven);
    ends(&report, "see why subscribe is unproven");
    report.items[2] = item(ItemKind::Tool, "subscribe", ItemStatus::NotCalled);
    report.items[2].reason = Some(EXCLUDED.to_owned());
    ends(&report, "try malformed input");
    report.items.pop();
    ends(&report, "try malformed input");
}

#[test]
fn a_fault_of_the_sdk_is_folded_unless_it_fails_the_gate() {
    let faults = [(SHAPE, "forecast"), (SURVIVES, "alerts")];
    let (own, sdks) = (decided(with(&faults), None), decided(of_sdk(with(&faults)), None));
    let identities = |report: &Report| -> Vec<_> {
        report.findings.iter().map(|finding| (finding.level, finding.fingerprint.clone())).collect()
    };
    assert_eq!((sdks.verdict, identities(&sdks)), (Verdict::Fail, identities(&own)));
    let in_full = |text: String| text.matches("Return a list of content blocks.").count();
    assert_eq!([text(&own, false), text(&sdks, false), text(&sdks, true)].map(in_full), [2, 1, 2]);
    assert!(text(&sdks, false).contains(&format!("  SHOULD  {SURVIVES} (gone in Python SDK 2.4.1)\n")));
    assert_eq!(in_full(Format::Markdown.render(&sdks.clone().into())), 1);
    assert_eq!(Format::Html.render(&sdks.clone().into()).matches("\" open>").count(), 1);

    let strict = Report { fail_on: crate::spec::Level::Should, ..sdks };
    assert_eq!(in_full(text(&strict, false)), 2);
}

#[test]
fn an_authors_fault_does_not_join_the_sdks_under_one_rule() {
    let mut report = of_sdk(with(&[(SURVIVES, "forecast"), (SURVIVES, "alerts")]));
    report.findings[1].origin = Some(Origin::Server);
    report.findings.iter_mut().for_each(|finding| finding.is_general = true);
    assert!(text(&decided(report, None), false).contains(&format!("SHOULD {SURVIVES} · alerts\n")));
}

#[test]
fn a_count_never_stands_for_a_single_name() {
    for (count, subject) in [(4, "t0, t1, t2, t3"), (5, "t0, t1, t2 and 2 more")] {
        let names: Vec<String> = (0..count).map(|number| format!("t{number}")).collect();
        let mut report = with(&names.iter().map(|name| (SHAPE, name.as_str())).collect::<Vec<_>>());
        report.findings.iter_mut().for_each(|finding| finding.is_general = true);
        let report = decided(report, None);
        assert_eq!((report.findings[0].subject.as_str(), &report.findings[0].subjects), (subject, &names));
        assert!(text(&report, true).contains(&names.join(", ")) && !json(&report).contains("and 1 more"));
    }
}

#[test]
fn our_own_rules_are_in_no_compliance_figure() {
    let html = Format::Html.render(&decided(clean(), None).into());
    assert!(html.contains(">schema</th>") && !html.contains("robustness") && !html.contains(ADVICE));
    let html = Format::Html.render(&decided(with(&[(SURVIVES, "alerts")]), None).into());
    assert!(!html.contains("Read it in the specification"));
}

#[test]
fn the_first_line_says_when_no_tool_was_seen_to_work() {
    let first_line = |status| {
        let mut report = clean();
        report.items =
            vec![item(ItemKind::Tool, "forecast", status), item(ItemKind::Prompt, "ask", ItemStatus::Works)];
        text(&decided(report, None), false).lines().next().unwrap().to_owned()
    };
    assert_eq!(first_line(ItemStatus::Works), "PASS  No MUST finding.");
    for status in [ItemStatus::NotCalled, ItemStatus::Unproven] {
        assert_eq!(first_line(status), "PASS  No MUST finding; 0 of 1 tool seen to work.");
    }
}
