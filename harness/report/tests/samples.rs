//! Reports for tests.

use crate::{
    redact::{Secrets, locate},
    report::{baseline::Baseline, gate, items::*, model::*},
    spec::{Level, Revision, Role, Transport},
};

pub const LEGACY: Revision = Revision::V2025_11_25;
pub const MODERN: Revision = Revision::V2026_07_28;
pub const SHAPE: &str = "schema/messages-match-schema";
pub const SURVIVES: &str = "robustness/survives-invalid-input";
pub const ADVICE: &str = "advice/unknown-tool-is-protocol-error";
pub const CASE: &str = "tools/call";

/// An undecided run in two revisions, which passes three requirements and calls two tools.
pub fn clean() -> Report {
    let target = Target {
        description: "node server.js".into(),
        transport: Some(Transport::Stdio),
        name: Some("weather".into()),
        version: Some("1.4.0".into()),
        revisions: vec![LEGACY, MODERN],
        ..Target::default()
    };
    let mut report = Report::new(Kind::Run, target);
    (report.started_at, report.tool_version, report.duration_ms) =
        ("2026-08-01T12:00:00Z".into(), "0.1.0".into(), 2_350);
    let rows = [
        (SHAPE, Level::Must, Status::Pass, None),
        (SURVIVES, Level::Should, Status::Pass, None),
        (ADVICE, Level::Advice, Status::Pass, None),
        (
            "progress/increases",
            Level::Must,
            Status::Untested,
            Some("no permitted tool reports progress; try --allow-tool"),
        ),
        ("prompts/list", Level::Must, Status::NotApplicable, Some("the server has no prompts")),
    ];
    for revision in [LEGACY, MODERN] {
        report.requirements.extend(rows.map(|(id, level, status, reason)| RequirementResult {
            id: id.into(),
            level,
            revision,
            transport: Transport::Stdio,
            party: Role::Server,
            status,
            reason: reason.map(Into::into),
        }));
        let title = "A permitted tool is called".into();
        report.cases.push(CaseResult {
            id: CASE.into(),
            file: None,
            title,
            revision,
            status: Status::Pass,
            reason: None,
        });
    }
    report.tools = ToolUse {
        called: vec!["forecast".into(), "alerts".into()],
        not_called: vec!["subscribe".into()],
        hint: Some("Calling more tools would test 1 more requirement: --call-tools all".into()),
    };
    let tools = [
        ("forecast", ItemStatus::Works),
        ("alerts", ItemStatus::Works),
        ("subscribe", ItemStatus::NotCalled),
    ];
    report.items = tools.map(|(name, status)| item(ItemKind::Tool, name, status)).into();
    report
}

pub fn item(kind: ItemKind, name: &str, status: ItemStatus) -> Item {
    let (calls, successes, first_error, reason) = match status {
        ItemStatus::Works => (3, 3, None, None),
        ItemStatus::Fails => (3, 0, Some("TypeError: Cannot read properties of undefined"), None),
        ItemStatus::Unproven => (1, 0, Some("No such city"), None),
        ItemStatus::NotCalled => (0, 0, None, Some("it is not declared read-only")),
    };
    let [first_error, reason] = [first_error, reason].map(|text| text.map(str::to_owned));
    Item { kind, name: name.to_owned(), status, calls, successes, first_error, reason, fails_in: Vec::new() }
}

/// `clean`, with a finding in both revisions for each requirement and subject.
pub fn with(faults: &[(&str, &str)]) -> Report {
    let mut report = clean();
    let line = |from, text: &str, member: &[String]| {
        Line::of_bytes(
            Some(from),
            text.as_bytes(),
            !member.is_empty(),
            locate(text.as_bytes(), member),
            &Secrets::default(),
        )
    };
    for &(requirement, subject) in faults {
        let request =
            format!(r#"{{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{{"name":"{subject}"}}}}"#);
        let response = r#"{"jsonrpc":"2.0","id":4,"result":{"content":"sunny"}}"#;
        let message = "result.content: expected an array, found a string";
        report.findings.push(Finding {
            revisions: vec![LEGACY, MODERN],
            case: CASE.into(),
            message: message.into(),
            count: 2,
            rule: "Results have the members and types that the schema gives them.".into(),
            link: Some("https://modelcontextprotocol.io/specification/2026-07-28/basic#schema".into()),
            fix: Some("Return a list of content blocks.".into()),
            evidence: Evidence {
                conversation: vec![
                    line(Role::Client, &request, &[]),
                    line(Role::Server, response, &["result".into(), "content".into()]),
                ],
                stderr: "\x1b[32mready\x1b[0m\n\nlooking up the forecast\n".into(),
            },
            rerun: "mcp-conform run --case tools/call -- node server.js".into(),
            ..Finding::new(requirement, subject, MODERN, Transport::Stdio, Role::Server)
        });
        for item in report.items.iter_mut().filter(|item| item.name == subject && requirement == SHAPE) {
            (item.status, item.fails_in) = (ItemStatus::Fails, vec![LEGACY, MODERN]);
            item.first_error = Some(message.into());
        }
        let results = report.requirements.iter_mut().filter(|result| result.id == requirement);
        results.for_each(|result| result.status = Status::Fail);
        for case in report.cases.iter_mut() {
            case.status = Status::Fail;
        }
    }
    report
}

pub fn decided(mut report: Report, baseline: Option<&Baseline>) -> Report {
    gate::decide(&mut report, Level::Must, baseline);
    report
}

pub fn baseline_of(report: &Report) -> Baseline {
    let mut baseline = Baseline::default();
    baseline.update(report);
    baseline
}

/// A finding of each level, an excused one, and a stale baseline entry.
pub fn failing() -> Report {
    let baseline = baseline_of(&with(&[(SHAPE, "alerts"), (SURVIVES, "alerts")]));
    let faults = [(ADVICE, "tools/call"), (SHAPE, "alerts"), (SURVIVES, "forecast"), (SHAPE, "forecast")];
    decided(with(&faults), Some(&baseline))
}

pub fn untestable() -> Report {
    let Report { target, started_at, .. } = clean();
    let target = Target { description: target.description, transport: target.transport, ..Target::default() };
    let mut report = Report { started_at, ..Report::new(Kind::Run, target) };
    report.set_untestable(Problem {
        message: "The server exited with status 1 before it answered.".into(),
        next_step: "Run `node server.js` by hand: it should start and wait for input.".into(),
        stderr: "Error: Cannot find module 'zod'\n    at server.js:2:1\n".into(),
    });
    decided(report, None)
}

/// A failing report with `text` wherever a server or a user has a say.
pub fn saying(text: &str) -> Report {
    let mut report = with(&[(SHAPE, "forecast")]);
    let owned = || text.to_owned();
    report.target =
        Target { description: owned(), name: Some(owned()), version: Some(owned()), ..report.target };
    report.problem = Some(Problem { message: owned(), next_step: owned(), stderr: owned() });
    report.tools = ToolUse { called: vec![owned()], not_called: vec![owned()], hint: Some(owned()) };
    report.items = vec![Item {
        kind: ItemKind::Resource,
        name: owned(),
        status: ItemStatus::Fails,
        calls: 1,
        successes: 0,
        first_error: Some(owned()),
        reason: Some(owned()),
        fails_in: vec![MODERN],
    }];
    report.notes.push(owned());
    for result in report.requirements.iter_mut() {
        result.reason = Some(owned());
    }
    for case in report.cases.iter_mut() {
        (case.title, case.reason) = (owned(), Some(owned()));
    }
    let finding = &mut report.findings[0];
    (finding.subject, finding.message, finding.rerun, finding.case) = (owned(), owned(), owned(), owned());
    (finding.rule, finding.fix, finding.evidence.stderr) = (owned(), Some(owned()), owned());
    finding.evidence.conversation =
        vec![Line { from: None, text: owned(), offending: true, mark: Some((1, 3)), routine: false }];
    decided(report, None)
}
