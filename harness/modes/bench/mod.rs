//! The `bench` mode: puts a server under load, and measures it.
//!
//! An ordinary conversation settles what to send (`prepare`, `workload`). Each load thread (`worker`) then
//! drives its sessions: `schedule` says when, `in_flight` matches replies, `scan` classes them, `stats`
//! counts them, and `driver` and `posts` move the bytes. The full judge sees a `sample`.
//! A load of visits, each with a session of its own, is in `flow`.

mod answers;
pub mod bench_session;
mod call;
mod clock;
mod counts;
mod driver;
mod flow;
mod in_flight;
mod measure;
pub mod plan;
mod posts;
mod prepare;
mod renewal;
mod sample;
pub mod scan;
pub mod scenario;
mod schedule;
mod search;
mod session;
mod stats;
mod tasks;
#[cfg(test)]
mod tests;
mod throughput;
mod usage;
pub mod vary;
mod watch;
mod window;
mod worker;
mod workload;

use std::{sync::Arc, time::Instant};

use measure::{Measured, Measurement};
use plan::Plan;
use tokio_util::sync::CancellationToken;
use worker::Loss;

use crate::{
    discover,
    judge::unanswered::{Lost, Provocation},
    redact::text::{clip, listed},
    report::{
        self,
        bench::{Bench, Load, Search, Stage, comparison::Against, gate, leaks, units},
        model::{Kind, Problem, Report, Target},
    },
    results::{Occurrence, Presentation, Results},
    runner::Options,
    spec::Transport,
    transport::{ConnectError, Connector, Endpoint},
};

const MAX_EXAMPLE: usize = 300;
/// The most processes at once under a rate, unless the user says otherwise. Starts that pile up could fill the machine.
const OPEN_PROCESSES: usize = 16;

/// The run that `--against` names.
pub struct Earlier {
    pub file: String,
    pub report: Report,
    pub tolerance: f64,
}

/// One benchmark of one target. `show` hears what is being done; `interrupt` ends it early, with what
/// has been measured.
pub async fn bench(
    endpoint: Endpoint,
    plan: &Plan,
    against: Option<&Earlier>,
    options: &Options,
    presentation: &Presentation<'_>,
    show: &(dyn Fn(&str) + Sync),
    interrupt: &CancellationToken,
) -> Report {
    let began = Instant::now();
    let mut report =
        Report::new(Kind::Bench, Target { description: presentation.target.clone(), ..Target::default() });
    let load = Load { rerun: presentation.command(None, &[]), ..plan.load() };
    report.bench = Some(Bench { load, ..Bench::default() });
    // The usual limit of 256 or 1,024 open files is below what a load may need.
    crate::os::prepare_for_load(plan::MAX_CONCURRENCY as u64 * 4);

    let discovered = interrupt
        .run_until_cancelled(discover::take_inventory(endpoint, options, presentation, show, &mut report))
        .await;
    if let Some((setup, inventories)) = discovered.flatten() {
        let outcome = async {
            let Some(inventory) = inventories.first() else { return Ok::<_, ConnectError>(()) };
            report.target.revisions = vec![inventory.revision];
            report.notes.extend(inventories.get(1).map(|other| {
                format!("The server also speaks {0}; --revision {0} measures that.", other.revision)
            }));
            if let Some(earlier) = against {
                check_target(earlier, &report.target)?;
            }
            let fitting = tasks::fit(plan, &setup, inventory, &mut report.notes);
            let Some(plan) = interrupt.run_until_cancelled(fitting).await.transpose()? else { return Ok(()) };
            if let Some(bench) = &mut report.bench {
                bench.load.flows = plan.load().flows;
            }
            let plan = &fit_to_transport(&plan, inventory.transport, &setup.connector, &mut report.notes);
            let preparing = prepare::prepare(setup.clone(), inventory, plan, presentation, &mut report.notes);
            let Some(prepared) = interrupt.run_until_cancelled(preparing).await.transpose()? else {
                return Ok(());
            };
            let measurement = Measurement { plan, prepared: &Arc::new(prepared), show, interrupt };
            let measured =
                if plan.is_search { search(&measurement).await? } else { measurement.take().await? };
            fill(&mut report, measured, &measurement, presentation);
            Ok(())
        };
        if let Err(error) = outcome.await {
            report.set_untestable(error.into());
        }
        setup.connector.shut_down().await;
    }
    report.interrupted = interrupt.is_cancelled();
    gate::apply(&mut report, &plan.thresholds);
    leaks::add_findings(&mut report);
    if let Some(Earlier { file, report: earlier, tolerance }) =
        against.filter(|_| report::gate::is_complete(&report))
    {
        Against::apply(&mut report, file, earlier, *tolerance);
    }
    let is_empty = report.bench.as_ref().is_some_and(|bench| bench.total.requests == 0);
    if is_empty && report.problem.is_none() && report.findings.is_empty() && !report.interrupted {
        report.set_untestable(Problem::new(
            "No request fell due in the measured time.",
            "Raise --duration or --rate, or lower --warmup.",
        ));
    }
    report.duration_ms = began.elapsed().as_millis() as u64;
    report
}

fn check_target(earlier: &Earlier, target: &Target) -> Result<(), ConnectError> {
    let describe = |target: &Target| {
        format!("{} on {}", listed(&target.revisions, 1), target.transport.map_or("?", Transport::as_str))
    };
    let (then, now) = (describe(&earlier.report.target), describe(target));
    if then == now {
        return Ok(());
    }
    Err(ConnectError::new(
        format!("{} measured {then}, and this run would measure {now}", earlier.file),
        "Give the same --revision and transport, or make a new report to compare against.",
    ))
}

/// Settles what a visit is. On stdio it is a whole process, unless `sessions` has visits share some.
fn fit_to_transport(
    plan: &Plan,
    transport: Transport,
    connector: &Connector,
    notes: &mut Vec<String>,
) -> Plan {
    let mut plan = plan.clone();
    if plan.flows.is_empty() {
        return plan;
    }
    if transport != Transport::Stdio {
        if plan.sessions.take().is_some() {
            notes.push("Each visit opened a session of its own; `sessions` is for stdio.".to_owned());
        }
    } else if plan.sessions.is_none() {
        connector.allow_overlap();
        for stage in plan.stages.iter_mut().filter(|stage| stage.concurrency == Stage::OPEN_USERS) {
            stage.concurrency = OPEN_PROCESSES * plan.shard.count;
        }
    }
    plan
}

/// What a visit costs where it is a process.
fn process_note(bench: &Bench) -> Option<String> {
    let start = units::time(Some(bench.figures_of(flow::OPENING)?.latency(1.0)?));
    Some(format!(
        "On stdio each visit starts the server anew, which took {start} or more, and its leaks end with it. \
         Under a rate at most {OPEN_PROCESSES} run at once, unless --concurrency says otherwise. With --sessions 1, all visits share one process."
    ))
}

/// The figures of the best step, or else of the last; with what all the steps found.
async fn search(first: &Measurement<'_>) -> Result<Measured, ConnectError> {
    let (mut plan, mut search, mut best) = (first.plan.clone(), Search::default(), Measured::default());
    while let Some(rate) = plan.stages[0].rate {
        let show = |activity: &str| (first.show)(&format!("trying {}: {activity}", units::rate(rate)));
        let step = Measurement { plan: &plan, show: &show, ..*first }.take().await;
        let step = match step {
            Ok(step) => step,
            Err(error) if search.steps.is_empty() => return Err(error),
            Err(ConnectError { message, stderr, .. }) => {
                best.loss = Some(Loss {
                    reason: format!("after the step before, {message}"),
                    last_reply: None,
                    stderr,
                });
                break;
            }
        };
        best.evidence.merge(step.evidence);
        let is_whole =
            !first.interrupt.is_cancelled() && step.own_limit.is_none() && step.cut_short.is_none();
        let is_kept = is_whole && search.add_step(rate, &step.bench, &plan.thresholds, plan.duration_s());
        if is_kept || search.highest_rate.is_none() {
            (best.bench, best.notes) = (step.bench, step.notes);
        } else {
            // A step that failed through our own fault makes the result a lower bound.
            let warnings = step.notes.into_iter().filter(|note| note.starts_with("Warning"));
            best.notes.extend(warnings.map(|note| format!("At {}: {note}", units::rate(rate))));
        }
        (best.loss, best.own_limit, best.cut_short) = (step.loss, step.own_limit, step.cut_short);
        if !is_whole || best.loss.is_some() {
            break;
        }
        plan.stages[0].rate = search.next_rate();
    }
    best.bench.search = Some(search);
    Ok(best)
}

fn fill(report: &mut Report, measured: Measured, measurement: &Measurement, presentation: &Presentation) {
    let Measured { mut bench, evidence, loss, own_limit, cut_short, notes } = measured;
    let Measurement { plan, prepared, .. } = measurement;
    let (sessions, threads) = measurement.sessions_and_threads();
    bench.load = Load {
        requests: bench.load.requests,
        tools: bench.load.tools,
        sessions: if plan.flows.is_empty() { sessions } else { plan.sessions.unwrap_or_default() },
        threads,
        began_at_ms: bench.load.began_at_ms,
        ..report.bench.take().unwrap_or_default().load
    };
    if let Some(search) = &bench.search {
        bench.load.stages[0].rate = search.highest_rate.or(search.steps.last().map(|step| step.rate));
    }
    for example in bench.error_examples.values_mut() {
        let masked = presentation.secrets.mask(example);
        *example = clip(&masked.split_whitespace().collect::<Vec<_>>().join(" "), MAX_EXAMPLE);
    }
    report.notes.extend(notes);
    if prepared.transport == Transport::Stdio && plan.sessions.is_none() {
        report.notes.extend(process_note(&bench));
    }
    if threads < plan.threads {
        report.notes.push(format!(
            "Only {threads} of {} threads ran, as each needs a session. On stdio, --sessions N starts N servers.",
            plan.threads
        ));
    }
    report.tools.called = plan.tools().into_iter().map(str::to_owned).collect();

    let mut results = Results::default();
    results.add_evidence(evidence, prepared.transport, "", "");
    if let Some(own_limit) = own_limit {
        results.set_untestable(own_limit.into());
    } else if let Some(loss) = loss {
        let message = match loss.last_reply {
            None => loss.reason,
            Some(0) => format!("{}; it answered no request of the load", loss.reason),
            Some(at) => format!(
                "{}; its last reply came {} into the load",
                loss.reason,
                units::time(Some(at as f64 / 1e6))
            ),
        };
        let violation =
            Lost::Unresponsive(message).violation(Provocation::None, prepared.revision, gate::LOST_SUBJECT);
        results.add(Occurrence::new(violation, prepared.transport, "", &loss.stderr));
    }
    if let Some(problem) = cut_short {
        results.set_incomplete(problem);
    }
    results.fill(report, presentation);
    for finding in &mut report.findings {
        if finding.subject == gate::LOST_SUBJECT {
            finding.fix = Some(
                "Its stderr or log should say why. A lower --rate or --concurrency shows what it bears."
                    .to_owned(),
            );
        }
    }
    report.bench = Some(bench);
}
