//! Puts each rule to a server, and makes violations and each host's status of what is broken.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    Host, Rule, Server,
    definition::DefinitionTest,
    listing::{LIST, Subject, UNREAD},
    rules::{self, Flaw, Test},
    schema::Schemas,
};
use crate::{
    case::Skip,
    judge::{Entry, Violation, stable_path},
    redact::text::listed,
    report::hosts::{HostProblem, HostResult, HostStatus},
    spec::{Level, RequirementId, Revision, Role, shapes::path_text},
};

/// These bound the work on a huge listing. Fixing the first faults brings the next to light.
const MAX_FLAWS_OF_TOOL: usize = 20;
const MAX_FAULTS_OF_RULE: usize = 5_000;
/// A message says all about a fault in a definition, so only the first few show their page too.
const MAX_WITH_EVIDENCE: usize = 20;

/// What the rules say of a server in one revision.
pub struct Judgement {
    revision: Revision,
    verdicts: Vec<Verdict>,
    /// Whether all tools were looked at, each in full.
    pub is_complete: bool,
}

struct Verdict {
    rule: &'static Rule,
    faults: Vec<Fault>,
    /// Why the lack of faults shows nothing.
    skip: Option<Skip>,
    /// The longest name of the server that the rule leaves room for.
    room: Option<usize>,
}

struct Fault {
    subject: String,
    /// With the path within the tool's definition.
    message: String,
    /// The path within the last of `entries`.
    member: Vec<String>,
    entries: Vec<Entry>,
    case: String,
}

impl Judgement {
    pub fn of(server: &Server, hosts: &[Host]) -> Self {
        let rules = rules::all().iter().filter(|rule| rule.concerns(hosts));
        let mut verdicts: Vec<Verdict> = rules.map(|rule| Verdict::on_whole(rule, server)).collect();
        let mut is_complete = server.has_whole_list;
        for (index, name, tool) in server.named_tools() {
            let schemas = Schemas::of(tool);
            is_complete &= schemas.is_whole();
            for verdict in &mut verdicts {
                verdict.on_tool(server, index, name, &schemas);
            }
        }
        if !is_complete {
            for verdict in verdicts.iter_mut().filter(|verdict| verdict.needs_whole_list()) {
                verdict.skip = Some(Skip::untested(UNREAD));
            }
        }
        Self { revision: server.revision, verdicts, is_complete }
    }

    /// Why `requirement` was not seen to hold; `None` if it was.
    pub fn skip(&self, requirement: RequirementId) -> Option<Skip> {
        match self.verdicts.iter().find(|verdict| verdict.rule.requirement == requirement) {
            Some(verdict) => verdict.skip.clone(),
            None => Some(Skip::not_applicable("--host names no host that has this rule")),
        }
    }

    /// One for each place and requirement, however many hosts mind it, with the case that shows it.
    pub fn violations(&self, shown: &[Host], gated: &[Host]) -> Vec<(Violation, &str)> {
        let mut places = BTreeMap::<_, Vec<(&Rule, &Fault)>>::new();
        for verdict in &self.verdicts {
            for fault in &verdict.faults {
                let place = (verdict.rule.requirement, &fault.subject, stable_path(&fault.member));
                let broken = places.entry(place).or_default();
                if !broken.iter().any(|(rule, _)| std::ptr::eq(*rule, verdict.rule)) {
                    broken.push((verdict.rule, fault));
                }
            }
        }
        let mut violations = Vec::new();
        for mut broken in places.into_values() {
            broken.sort_by_key(|(rule, _)| (Reverse(level(rule, gated)), rule.effect));
            let (rule, fault) = broken[0];
            let hosts: BTreeSet<&Host> = broken.iter().flat_map(|(rule, _)| &rule.hosts).collect();
            let level = level(rule, gated);
            let message = message(&broken, if level == Level::Advice { shown } else { gated });
            let violation = Violation {
                member: fault.member.clone(),
                entries: fault.entries.clone(),
                is_general: true,
                hosts: hosts
                    .into_iter()
                    .filter(|host| shown.contains(host))
                    .map(|host| host.name())
                    .collect(),
                source: Some(rule.source),
                ..Violation::new(
                    rule.requirement,
                    level,
                    self.revision,
                    Role::Server,
                    &fault.subject,
                    message,
                )
            };
            violations.push((violation, fault.case.as_str()));
        }
        violations
    }
}

fn level(rule: &Rule, gated: &[Host]) -> Level {
    if !rule.hosts.iter().any(|host| gated.contains(host)) {
        Level::Advice
    } else if rule.effect == HostStatus::Fails {
        Level::Must
    } else {
        Level::Should
    }
}

/// What is wrong, and after it what each of `hosts` does about that.
fn message(broken: &[(&Rule, &Fault)], hosts: &[Host]) -> String {
    let mut effects: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    for (rule, fault) in broken {
        let names = rule.hosts.iter().filter(|host| hosts.contains(host)).map(|host| host.name());
        match effects.iter_mut().find(|(said, symptom, _)| *said == fault.message && *symptom == rule.symptom)
        {
            Some((.., known)) => known.extend(names),
            None => effects.push((&fault.message, rule.symptom, names.collect())),
        }
    }
    let mut parts = vec![broken[0].1.message.clone()];
    let mut last_said = effects[0].0;
    for (said, symptom, names) in effects.into_iter().filter(|(.., names)| !names.is_empty()) {
        if std::mem::replace(&mut last_said, said) != said {
            parts.push(said.to_owned());
        }
        parts.push(format!("in {} {symptom}", listed(&names, usize::MAX)));
    }
    parts.join("; ")
}

impl Verdict {
    /// Judges what is not about a single tool.
    fn on_whole(rule: &'static Rule, server: &Server) -> Self {
        let mut verdict = Self { rule, faults: Vec::new(), skip: None, room: None };
        match &rule.test {
            Test::Listing(test) => match test.flaws(server) {
                Ok(flaws) => {
                    for (subject, flaw) in flaws {
                        verdict.add(server, subject, flaw);
                    }
                }
                Err(skip) => verdict.skip = Some(skip),
            },
            _ if server.tools.is_empty() => {
                verdict.skip = Some(Skip::not_applicable("the server lists no tool"))
            }
            Test::Call(_) if server.calls.values().all(|calls| calls.is_empty()) => {
                verdict.skip = Some(Skip::untested("no call of a tool succeeded"));
            }
            Test::Definition(DefinitionTest::PrefixedLength(prefix)) => verdict.room = prefix.room(server),
            _ => {}
        }
        verdict
    }

    fn on_tool(&mut self, server: &Server, index: usize, name: &str, schemas: &Schemas) {
        let tool = &server.tools[index];
        let flaws = match &self.rule.test {
            Test::Definition(test) => Vec::from_iter(test.flaw(name, tool, server)),
            Test::Schema(test) => test.flaws(schemas),
            Test::Call(test) => {
                if let Some((message, peak)) =
                    server.calls.get(name).and_then(|calls| test.problem(tool, calls))
                {
                    let (entries, case) = (peak.entries.clone(), peak.case.clone());
                    self.faults.push(Fault {
                        subject: name.to_owned(),
                        message,
                        member: Vec::new(),
                        entries,
                        case,
                    });
                }
                return;
            }
            Test::Listing(_) => return,
        };
        for flaw in flaws.into_iter().take(MAX_FLAWS_OF_TOOL) {
            self.add(server, Subject::Tool(index), flaw);
        }
    }

    fn add(&mut self, server: &Server, subject: Subject, Flaw { path, problem }: Flaw) {
        if self.faults.len() == MAX_FAULTS_OF_RULE {
            return;
        }
        let message = if path.is_empty() { problem } else { format!("{} {problem}", path_text(&path)) };
        self.faults.push(match subject {
            Subject::Tool(index) => {
                let page = server.page_of(index);
                let position = index - page.map_or(0, |page| page.start);
                let shown = page.filter(|_| self.faults.len() < MAX_WITH_EVIDENCE);
                Fault {
                    subject: server.tools[index]["name"].as_str().unwrap_or_default().to_owned(),
                    message,
                    member: [vec!["result".to_owned(), "tools".to_owned(), position.to_string()], path]
                        .concat(),
                    entries: shown.map(|page| page.entries.clone()).unwrap_or_default(),
                    case: LIST.to_owned(),
                }
            }
            Subject::Other { subject, case } => {
                Fault { subject, message, member: path, entries: Vec::new(), case: case.to_owned() }
            }
        });
    }

    fn needs_whole_list(&self) -> bool {
        match &self.rule.test {
            Test::Listing(test) => test.needs_whole_list(),
            _ => true,
        }
    }
}

/// How each of the `shown` hosts fares, in the revision that suits it least.
pub fn results(judgements: &[Judgement], shown: &[Host], gated: &[Host]) -> Vec<HostResult> {
    let result = |host: &Host| {
        let verdicts = judgements.iter().flat_map(|judgement| &judgement.verdicts);
        let verdicts: Vec<&Verdict> = verdicts.filter(|verdict| verdict.rule.hosts.contains(host)).collect();
        let problems = problems(&verdicts);
        let is_complete = judgements.iter().all(|judgement| judgement.is_complete);
        let unbroken = if is_complete { HostStatus::Ok } else { HostStatus::Untested };
        let is_untested = |verdict: &&&Verdict| {
            verdict.faults.is_empty() && verdict.skip.as_ref().is_some_and(|skip| skip.is_applicable)
        };
        let untested: BTreeSet<_> =
            verdicts.iter().filter(is_untested).map(|it| it.rule.requirement).collect();
        HostResult {
            name: host.name().to_owned(),
            status: problems.first().map_or(unbroken, |worst| worst.status),
            gated: gated.contains(host),
            problems,
            untested: untested.iter().map(RequirementId::to_string).collect(),
            longest_server_name: verdicts.iter().filter_map(|verdict| verdict.room).min(),
        }
    };
    shown.iter().map(result).collect()
}

/// One for each broken rule, the worst first.
fn problems(verdicts: &[&Verdict]) -> Vec<HostProblem> {
    let mut problems = Vec::new();
    for rule in rules::all() {
        let own = verdicts.iter().filter(|verdict| std::ptr::eq(verdict.rule, rule));
        let faults: Vec<&Fault> = own.flat_map(|verdict| &verdict.faults).collect();
        let Some(first) = faults.first() else { continue };
        let subject_count = faults.iter().map(|fault| &fault.subject).collect::<BTreeSet<_>>().len();
        problems.push(HostProblem {
            requirement: rule.requirement.to_string(),
            status: rule.effect,
            subject: first.subject.clone(),
            subject_count,
            message: first.message.clone(),
            symptom: rule.symptom.to_owned(),
        });
    }
    problems.sort_by_key(|problem| problem.status);
    problems
}
