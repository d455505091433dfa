use super::samples;
use crate::{redact::Secrets, report::render};

fn secret(name: &str, value: &str) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add(name, value);
    secrets
}

#[test]
fn no_member_of_a_report_keeps_a_secret() {
    let masked = |value: &str| {
        let mut report = samples::saying(&format!("see {value}"));
        secret("X_KEY", value).mask_report(&mut report);
        report
    };
    let report = masked("hunter2hunter2");
    assert!(!render::json(&report).contains("hunter2"));
    assert_eq!(report.findings[0].fingerprint, masked("rotated-since").findings[0].fingerprint);
}

#[test]
fn a_value_that_is_also_a_revision_does_not_damage_the_report() {
    let mut report = samples::failing();
    secret("MCP-Protocol-Version", "2025-11-25").mask_report(&mut report);
    assert_eq!(report.target.revisions[0], samples::LEGACY);
}
