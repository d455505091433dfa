//! `mcp-conform list` and `mcp-conform explain`: what is tested, and how.

use std::{collections::BTreeSet, fmt::Write, path::PathBuf, process::ExitCode};

use clap::{Args, ValueEnum};
use serde_json::{Map, Value, json};

use super::{hosts, output};
use crate::{
    case::{self, Case},
    checks,
    hosts::Host,
    redact::text,
    results::coverage,
    spec::{
        Level, Revision, Role, Transport,
        catalogue::{self, Observable, Requirement},
    },
};

#[derive(Args, Debug)]
#[command(
    after_help = "Examples:\n  mcp-conform list\n  mcp-conform list requirements --revision 2026-07-28\n  mcp-conform list cases --cases my-cases --json"
)]
pub struct ListArgs {
    /// What to list [default: all of them]
    #[arg(ignore_case = true)]
    what: Option<Listing>,
    /// Only what belongs to this revision
    #[arg(long, value_name = "REV")]
    revision: Option<Revision>,
    /// A folder of your own cases, to list and check beside the built-in ones
    #[arg(long, value_name = "DIR")]
    cases: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Listing {
    Cases,
    /// The scenarios for a client
    Scenarios,
    Requirements,
    Coverage,
    /// The names that `run --host` takes, and the rules of each
    Hosts,
}

#[derive(Args, Debug)]
#[command(after_help = "Examples:\n  mcp-conform explain jsonrpc/method-not-found-code")]
pub struct ExplainArgs {
    /// A requirement's id, as a finding or `mcp-conform list` shows it
    id: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What is played to each side.
struct Suite {
    cases: Vec<Case>,
    scenarios: Vec<Case>,
}

impl Suite {
    fn built_in() -> Self {
        Self { cases: checks::server::cases(), scenarios: checks::client::scenarios() }
    }

    fn of(&self, side: Role) -> &[Case] {
        if side == Role::Server { &self.cases } else { &self.scenarios }
    }
}

const SIDES: [Role; 2] = [Role::Server, Role::Client];

fn sides(requirement: &Requirement) -> impl Iterator<Item = Role> {
    SIDES.into_iter().filter(|side| requirement.binds(*side))
}

/// How far one side is tested by a requirement, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Checked,
    /// It cannot be judged from outside.
    Hidden,
    Unchecked,
}

impl Reach {
    fn of(requirement: &Requirement, side: Role, suite: &Suite) -> Self {
        if coverage::is_checked(requirement.id, side, suite.of(side)) {
            Self::Checked
        } else if requirement.observable == Observable::No || requirement.unjudged_of(side).is_some() {
            Self::Hidden
        } else {
            Self::Unchecked
        }
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Checked => "checked",
            Self::Hidden => "not-observable",
            Self::Unchecked => "unchecked",
        }
    }
}

pub fn list(args: &ListArgs) -> Result<ExitCode, String> {
    let mut suite = Suite::built_in();
    suite.cases.extend(case::from_paths(&args.cases, &suite.cases).map_err(|error| error.to_string())?);
    let revisions: Vec<Revision> =
        Revision::ALL.into_iter().filter(|known| args.revision.is_none_or(|only| only == *known)).collect();
    let (mut page, mut document) = (String::new(), Map::new());
    for (listing, name) in [
        (Listing::Cases, "cases"),
        (Listing::Scenarios, "scenarios"),
        (Listing::Requirements, "requirements"),
        (Listing::Coverage, "coverage"),
        (Listing::Hosts, "hosts"),
    ] {
        if args.what.is_none_or(|what| what == listing) {
            let (heading, rows) = match listing {
                Listing::Cases => (format!("{:<42} TITLE", "CASE"), case_rows(&suite.cases, &revisions)),
                Listing::Scenarios => (
                    format!("{:<42} {:<17} TITLE", "SCENARIO", "TRANSPORTS"),
                    scenario_rows(&suite.scenarios, &revisions),
                ),
                Listing::Requirements => (
                    format!("{:<56} {:<7} {:<7} STATUS", "REQUIREMENT", "BINDS", "LEVEL"),
                    requirement_rows(&suite, &revisions),
                ),
                Listing::Coverage => (
                    "REVISION    BINDS   RULES  CHECKED  NOT OBSERVABLE  UNCHECKED".to_owned(),
                    coverage_rows(&suite, &revisions),
                ),
                Listing::Hosts => (hosts::HEADING.to_owned(), hosts::rows()),
            };
            let (lines, values): (Vec<String>, Vec<Value>) = rows.into_iter().unzip();
            let _ =
                writeln!(page, "{}{heading}\n{}", if page.is_empty() { "" } else { "\n" }, lines.join("\n"));
            document.insert(name.to_owned(), values.into());
        }
    }
    output::print(&if args.json { format!("{:#}\n", Value::Object(document)) } else { page })
        .map(|()| ExitCode::SUCCESS)
}

fn case_rows(cases: &[Case], revisions: &[Revision]) -> Vec<(String, Value)> {
    let rows = cases.iter().filter_map(|case| {
        let is_played = |revision: &&Revision| Transport::ALL.iter().any(|transport| case.applies(**revision, *transport));
        let played: Vec<&Revision> = revisions.iter().filter(is_played).collect();
        let line = text::inert(&format!("{:<42} {}", case.id, case.script.title)).to_string();
        (!played.is_empty()).then(|| (line, json!({"id": case.id, "title": case.script.title, "revisions": played, "proves": case.proves()})))
    });
    rows.collect()
}

fn scenario_rows(scenarios: &[Case], revisions: &[Revision]) -> Vec<(String, Value)> {
    let rows = scenarios.iter().filter_map(|scenario| {
        let (when, title) = (&scenario.script.when, &scenario.script.title);
        let is_served = |transport: &Transport| *transport != Transport::Ws && revisions.iter().any(|revision| when.admits(*revision, *transport));
        let transports: Vec<Transport> = Transport::ALL.into_iter().filter(is_served).collect();
        let first = *transports.first()?;
        let played: Vec<&Revision> = revisions.iter().filter(|revision| when.admits(**revision, first)).collect();
        let names: Vec<&str> = transports.iter().map(|transport| transport.as_str()).collect();
        let row = json!({"id": scenario.id, "title": title, "revisions": played, "transports": names, "proves": scenario.proves()});
        Some((format!("{:<42} {:<17} {title}", scenario.id, names.join(", ")), row))
    });
    rows.collect()
}

fn requirement_rows(suite: &Suite, revisions: &[Revision]) -> Vec<(String, Value)> {
    let listed = catalogue::all()
        .iter()
        .filter(|requirement| revisions.iter().any(|revision| requirement.is_in(*revision)));
    let rows = listed.map(|requirement| {
        let reaches: Vec<_> =
            sides(requirement).map(|side| Reach::of(requirement, side, suite).as_str()).collect();
        let status = match reaches[..] {
            [server, client] if server != client => format!("server {server}, client {client}"),
            _ => reaches[0].to_owned(),
        };
        let line =
            format!("{:<56} {:<7} {:<7} {status}", requirement.id, binds(requirement), requirement.level);
        (line, describe(requirement, revisions, suite))
    });
    rows.collect()
}

/// Counts the specification's rules, and none of our own.
fn coverage_rows(suite: &Suite, revisions: &[Revision]) -> Vec<(String, Value)> {
    let pairs = SIDES.into_iter().flat_map(|side| revisions.iter().map(move |revision| (side, revision)));
    let rows = pairs.map(|(side, revision)| {
        let rules =
            catalogue::all().iter().filter(|rule| !rule.is_own && rule.is_in(*revision) && rule.binds(side));
        let reaches: Vec<Reach> = rules.map(|rule| Reach::of(rule, side, suite)).collect();
        let count = |wanted| reaches.iter().filter(|reach| **reach == wanted).count();
        let [checked, hidden, unchecked] = [Reach::Checked, Reach::Hidden, Reach::Unchecked].map(count);
        let rules = reaches.len();
        let row = json!({
            "revision": revision, "role": side, "rules": rules,
            "checked": checked, "not_observable": hidden, "unchecked": unchecked,
        });
        (format!("{revision}  {side}  {rules:>5}  {checked:>7}  {hidden:>14}  {unchecked:>9}"), row)
    });
    rows.collect()
}

fn binds(requirement: &Requirement) -> &'static str {
    requirement.role.map_or("both", Role::as_str)
}

/// `status` is that of the side which is tested least, and `sides` has each.
/// `link` is that of the newest of `revisions`.
fn describe(requirement: &Requirement, revisions: &[Revision], suite: &Suite) -> Value {
    let ids = |side| coverage::cases(requirement.id, suite.of(side)).map(|case| &case.id).collect::<Vec<_>>();
    let reach = |side| Reach::of(requirement, side, suite);
    let of_side = |side: Role| {
        let monitors: Vec<_> = coverage::monitors(requirement.id, side).collect();
        let about = json!({"status": reach(side).as_str(), "monitors": monitors, "unjudged": requirement.unjudged_of(side)});
        (side.to_string(), about)
    };
    json!({
        "id": requirement.id,
        "role": binds(requirement),
        "level": requirement.level,
        "since": requirement.since,
        "until": requirement.until,
        "transport": requirement.transport,
        "rule": requirement.rule,
        "link": revisions.last().and_then(|revision| requirement.link(*revision)),
        "links": Map::from_iter(requirement.revisions().map(|revision| (revision.to_string(), json!(requirement.link(revision))))),
        "status": sides(requirement).map(reach).max().map(Reach::as_str),
        "sides": Map::from_iter(sides(requirement).map(of_side)),
        "cases": ids(Role::Server),
        "scenarios": ids(Role::Client),
        "monitors": BTreeSet::from_iter(sides(requirement).flat_map(|side| coverage::monitors(requirement.id, side))),
        "unjudged": sides(requirement).find_map(|side| requirement.unjudged_of(side)),
        "fix": requirement.fix,
        "hosts": hosts::describe(requirement.id),
    })
}

/// How `side` is tested by `requirement`, a line each.
fn tests(requirement: &Requirement, side: Role, suite: &Suite) -> Vec<String> {
    let kind = if side == Role::Server { "case" } else { "scenario" };
    let cases = coverage::cases(requirement.id, suite.of(side))
        .map(|case| format!("{kind} {}: {}", case.id, case.script.title));
    let monitors = coverage::monitors(requirement.id, side)
        .map(|monitor| format!("the {monitor} monitor, on the traffic of every {kind}"));
    let remark = match Reach::of(requirement, side, suite) {
        Reach::Checked => (requirement.observable == Observable::Fixture)
            .then(|| format!("only when the {side} does something that shows it")),
        Reach::Hidden => Some(format!(
            "never: {}",
            requirement.unjudged_of(side).unwrap_or("it cannot be seen on the wire")
        )),
        Reach::Unchecked => Some("not yet".to_owned()),
    };
    let fuzzing = (side == Role::Server && coverage::is_fuzzed(requirement.id))
        .then(|| "`mcp-conform fuzz`".to_owned());
    let contract =
        coverage::needs_contract(requirement.id).then(|| "`mcp-conform run --contract FILE`".to_owned());
    let load = coverage::needs_load(requirement.id)
        .then(|| "`mcp-conform bench`, on a server that it starts".to_owned());
    let for_hosts = coverage::is_for_hosts(requirement.id).then(|| match requirement.level {
        Level::Advice => {
            "`mcp-conform run`; with --host NAME, `fails` is a MUST and `degraded` a SHOULD".to_owned()
        }
        _ => "`mcp-conform run --token-budget TOKENS`".to_owned(),
    });
    cases.chain(monitors).chain(fuzzing).chain(contract).chain(load).chain(for_hosts).chain(remark).collect()
}

pub fn explain(args: &ExplainArgs) -> Result<ExitCode, String> {
    let id = args.id.trim().to_ascii_lowercase();
    if let Some(case) =
        checks::server::cases().iter().find(|case| case.id == id && catalogue::find(&id).is_none())
    {
        let judged = if case.proves().is_empty() {
            "what the monitors see".to_owned()
        } else {
            Vec::from_iter(case.proves().iter().map(|id| id.as_str())).join(", ")
        };
        return Err(format!("`{id}` is a case, not a requirement; it judges {judged}"));
    }
    if id.parse::<Host>().is_ok() {
        return Err(format!(
            "`{id}` is a host, not a requirement; `mcp-conform list hosts` names its requirements"
        ));
    }
    let requirement = catalogue::lookup(&id)?;
    let suite = Suite::built_in();
    if args.json {
        return output::print(&format!("{:#}\n", describe(requirement, &Revision::ALL, &suite)))
            .map(|()| ExitCode::SUCCESS);
    }
    let tests: Vec<String> = sides(requirement)
        .flat_map(|side| {
            let label = requirement.role.map_or_else(|| format!("{side}: "), |_| String::new());
            tests(requirement, side, &suite).into_iter().map(move |test| format!("{label}{test}"))
        })
        .collect();
    let revisions = requirement.until.map_or_else(
        || format!("{} and later", requirement.since),
        |until| format!("{} to {until}", requirement.since),
    );
    let scope = format!(
        "{}, {revisions}, on {}",
        requirement.role.map_or("both sides", Role::as_str),
        requirement.transport.map_or("every transport", Transport::as_str)
    );
    let mut links: Vec<String> =
        requirement.revisions().rev().filter_map(|revision| requirement.link(revision)).collect();
    links.dedup();
    let mut page = format!("{id} ({})\n\n{}\n\n", requirement.level, requirement.rule);
    let rows = [
        ("Binds", Some(scope)),
        ("Source", (!links.is_empty()).then(|| links.join("\n        "))),
        ("Tested", Some(tests.join("\n        "))),
        ("Fix", requirement.fix.map(str::to_owned)),
    ];
    for (label, value) in rows.into_iter().filter_map(|(label, value)| Some((label, value?))) {
        let _ = writeln!(page, "{label:<7} {value}");
    }
    page += &hosts::explain(requirement.id);
    output::print(&page).map(|()| ExitCode::SUCCESS)
}
