//! Tells the faults of an SDK from those of the server on it. `fixtures/real/bare/generate.py` writes
//! what bare servers do to `sdks.json`. A server is taken to be on an SDK by how it words its errors,
//! never by the name that it gives.

use std::{cmp::Reverse, collections::BTreeSet, sync::LazyLock};

use serde::Deserialize;
use serde_json::{Value, json};

use super::wording;
use crate::{
    judge::{Message, Violation},
    report::model::{Finding, Origin, Report},
};

/// An SDK answers these cases before any code of the author's runs, so all of its servers agree on them.
const ANSWERED_BY_SDK: [&str; 2] = ["jsonrpc/unknown-method", "jsonrpc/invalid-params"];
/// It answers these too, unless the author uses its low-level interface.
const USUALLY_ANSWERED_BY_SDK: [&str; 5] = [
    "tools/unknown",
    "tools/invalid-arguments",
    "prompts/unknown",
    "prompts/missing-argument",
    "resources/missing",
];
/// Further on, an error quotes the author's own schema.
const FIRST_WORDS: usize = 5;
const WORDS_WITHOUT_AUTHOR: usize = 12;
/// Anybody might write an error from these, so one that has no other word shows nothing.
const COMMON_WORDS: &str = "a argument arguments call error expected failed field for found get input internal invalid is \
                            iserror method missing must name no not params parameters prompt prompts quoted read \
                            request required resource resources such tool tools unknown uri validation";

static RELEASES: LazyLock<Vec<Release>> =
    LazyLock::new(|| serde_json::from_str(include_str!("sdks.json")).expect("the generated file is valid"));

/// What a bare server on one release of an SDK does.
#[derive(Deserialize)]
struct Release {
    sdk: String,
    /// Each is a case's id, then `: `, then an error that it drew.
    wordings: BTreeSet<String>,
    faults: Vec<SdkFault>,
}

#[derive(Deserialize)]
struct SdkFault {
    requirement: String,
    symptom: String,
    /// The first later version that was seen to keep the rule.
    fixed_in: Option<String>,
}

/// The wording of each failure among `responses`, if `case` is one that an SDK answers.
pub fn wordings(case: &str, responses: &[Message]) -> Vec<String> {
    let count = if ANSWERED_BY_SDK.contains(&case) {
        WORDS_WITHOUT_AUTHOR
    } else if USUALLY_ANSWERED_BY_SDK.contains(&case) {
        FIRST_WORDS
    } else {
        return Vec::new();
    };
    let failures = responses.iter().filter_map(|it| wording::of_failure(it.value(), it.subject(), count));
    failures.map(|wording| format!("{case}: {wording}")).collect()
}

pub fn symptom(violation: &Violation) -> String {
    wording::symptom(violation, FIRST_WORDS)
}

/// Gives each finding its origin. Nothing else about a finding depends on that.
pub fn mark(report: &mut Report) {
    let mut releases: Vec<&Release> =
        RELEASES.iter().filter(|release| release.fits(&report.wordings)).collect();
    releases.sort_by_cached_key(|release| Reverse(release.likeness(report)));
    report.target.sdk = releases.first().map(|release| release.sdk.clone());
    for finding in &mut report.findings {
        let known = |symptom: &String| {
            releases.iter().find_map(|release| Some((*release, release.fault(finding, symptom)?)))
        };
        let matches: Option<Vec<_>> = finding.symptoms.iter().map(known).collect();
        let first = matches.and_then(|matches| matches.into_iter().next());
        finding.origin = Some(if first.is_some() { Origin::Sdk } else { Origin::Server });
        finding.fixed_in = first
            .filter(|(release, _)| Some(&release.sdk) == report.target.sdk.as_ref())
            .and_then(|(release, fault)| Some(format!("{} {}", release.sdk, fault.fixed_in.as_ref()?)));
    }
}

/// What the generator keeps of a run on a bare server.
pub fn wire_profile(report: &Report) -> Value {
    let faults = report.findings.iter().flat_map(|finding| {
        finding
            .symptoms
            .iter()
            .map(|symptom| json!({ "requirement": finding.requirement, "symptom": symptom }))
    });
    json!({ "wordings": report.wordings, "faults": faults.collect::<Vec<_>>() })
}

impl Release {
    /// Whether a server with these wordings says something that only this SDK would, and nothing that it would not.
    fn fits(&self, wordings: &BTreeSet<String>) -> bool {
        let is_contradiction = |wording: &String| ANSWERED_BY_SDK.contains(&split(wording).0);
        !wordings.difference(&self.wordings).any(is_contradiction)
            && wordings.intersection(&self.wordings).any(|wording| is_telling(wording))
    }

    fn likeness(&self, report: &Report) -> (usize, usize) {
        let has = |finding: &&Finding| finding.symptoms.iter().any(|it| self.fault(finding, it).is_some());
        (report.wordings.intersection(&self.wordings).count(), report.findings.iter().filter(has).count())
    }

    fn fault(&self, finding: &Finding, symptom: &str) -> Option<&SdkFault> {
        self.faults.iter().find(|fault| fault.requirement == finding.requirement && fault.symptom == symptom)
    }
}

fn split(wording: &str) -> (&str, &str) {
    wording.split_once(": ").unwrap_or_default()
}

fn is_telling(wording: &str) -> bool {
    let words = split(wording).1.split(|character: char| !character.is_alphabetic());
    words
        .filter(|word| !word.is_empty())
        .any(|word| !COMMON_WORDS.split(' ').any(|it| it.eq_ignore_ascii_case(word)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        report::model::{Kind, Target},
        spec::{Revision, Role, Transport},
    };

    const RULE: &str = "prompts/unknown-name-code";
    const OF_SDK: &str = "`error.code` is 0, expected -32602 | 0 Unknown prompt NAME";
    const OF_AUTHOR: &str = "`error.code` is 0, expected -32602 | 0 No such prompt";

    fn marked(wordings: BTreeSet<String>, symptoms: &[&str]) -> (Option<Origin>, Option<String>) {
        let mut report = Report::new(Kind::Run, Target::default());
        report.wordings = wordings;
        report.findings.push(Finding {
            symptoms: symptoms.iter().map(|it| (*it).to_owned()).collect(),
            ..Finding::new(RULE, "prompts/get", Revision::NEWEST_LEGACY, Transport::Stdio, Role::Server)
        });
        mark(&mut report);
        (report.findings[0].origin, report.findings[0].fixed_in.clone())
    }

    #[test]
    fn a_fault_is_the_sdks_only_on_that_sdk_and_with_its_symptom() {
        let python = &RELEASES.iter().find(|release| release.sdk == "Python SDK").unwrap().wordings;
        let fixed = Some("Python SDK 2.4.1".to_owned());
        assert_eq!(marked(python.clone(), &[OF_SDK]), (Some(Origin::Sdk), fixed));

        let own = (Some(Origin::Server), None);
        assert_eq!(marked(python.clone(), &[OF_AUTHOR]), own);
        assert_eq!(marked(python.clone(), &[OF_SDK, OF_AUTHOR]), own);
        let hand_written = ["jsonrpc/unknown-method: -32601 Method not found".to_owned()];
        assert_eq!(marked(hand_written.into(), &[OF_SDK]), own);
    }
}
