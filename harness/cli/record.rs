//! `mcp-conform record`.

use std::{
    io::{self, ErrorKind, IsTerminal, Write},
    net::SocketAddr,
    path::PathBuf,
    process::ExitCode,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use clap::Args;
use tokio::net::TcpListener;

use super::{output, settings::Settings, target::TargetArgs, trace::TraceArgs};
use crate::{
    modes::record::{Folder, RecordResults, Recorder, proxy, stdio},
    os::{self, Exit},
    redact::{Secrets, text},
    report::{
        document::Document,
        gate,
        model::{Kind, Problem, Report, Target, Verdict},
        render::{self, Format},
    },
    results::{self, Presentation},
    spec::{Level, Role, Transport},
    trace::Earlier,
    transport::{ConnectError, Endpoint, Upstream},
};

const EXAMPLES: &str = "\
Examples:
  mcp-conform record --out /path/to/recordings -- node server.js     as the command in a host's config
  mcp-conform record --out recordings --url https://example.com/mcp --listen 8080
  mcp-conform run --cases recordings -- node server.js               replays what was recorded

With a server's command, the exit status is the server's, and the verdict is in the report.";

/// How often the report is brought up to date, so that a kill leaves one behind.
const CHECKPOINT: Duration = Duration::from_secs(2);

#[derive(Args, Debug)]
#[command(after_help = EXAMPLES, mut_args = reword)]
pub struct RecordArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// The folder for recordings and reports; nothing in it is overwritten
    #[arg(long, value_name = "DIR", help_heading = "Recording")]
    out: Option<PathBuf>,
    /// With --url: the loopback port or address of the proxy [default: a free port]
    #[arg(long, value_name = "ADDRESS", value_parser = proxy::loopback_address, help_heading = "Recording")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    evidence: output::EvidenceArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

/// Here the client decides on the transport, on what is called, and on how long to wait.
fn reword(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "transport" | "timeout" | "call_tools" | "allow_tool" => flag.hide(true),
        "command" => {
            flag.help("The server's command. With --url it is started first, and ends with the proxy")
        }
        "url" => flag.help("The address of a server on Streamable HTTP or HTTP+SSE, to be its proxy"),
        "server" => flag.help("The entry of --config to record"),
        "demo" => flag.help("Record the bundled reference server"),
        _ => flag,
    }
}

pub async fn execute(args: RecordArgs, settings: Settings) -> Result<ExitCode, String> {
    let out = args.out.ok_or("record needs --out DIR, the folder for recordings and reports")?;
    let (targets, secrets) = args.target.resolve(&settings)?;
    let Ok([target]) = <[_; 1]>::try_from(targets) else {
        return Err("--server NAME picks the one server to record".to_owned());
    };
    let endpoint =
        target.endpoint.map_err(|why| format!("`{}` cannot be recorded: {why}", target.description))?;
    let transport = match &endpoint {
        Endpoint::Remote(remote)
            if remote.url.scheme().starts_with("ws") || remote.transport == Some(Transport::Ws) =>
        {
            return Err(
                "record does not proxy WebSocket; it takes stdio, Streamable HTTP and HTTP+SSE".to_owned()
            );
        }
        Endpoint::Remote(_) => Transport::Http,
        _ if args.listen.is_some() => {
            return Err("--listen needs --url, the server that the proxy stands before".to_owned());
        }
        _ => Transport::Stdio,
    };
    match std::fs::create_dir_all(&out).and_then(|()| tempfile::tempfile_in(&out)) {
        // A full disk must not keep a host from its server; the first write will say so.
        Err(error) if !matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
            return Err(format!("cannot write in {}: {error}", out.display()));
        }
        _ => {}
    }
    // A host may start its server several times, even at once.
    args.trace.start(Earlier::Keep, &secrets)?;

    let (flags, command) = settings.typed_words(&["out", "listen", "trace"]);
    let replay = ["mcp-conform", "run", "--cases", &out.to_string_lossy()].map(str::to_owned);
    let recorder = Recorder::new(Folder(out.clone()), secrets.clone(), transport);
    let reporter = Arc::new(Reporter {
        blank: Report::new(
            Kind::Record,
            Target {
                description: target.description,
                transport: Some(transport),
                server: target.name,
                ..Target::default()
            },
        ),
        rerun: (replay.into_iter().chain(flags).collect(), command),
        folder: Folder(out),
        secrets,
        shows_values: args.evidence.show_values,
        began: Instant::now(),
        written: Mutex::default(),
    });
    let checkpoints = tokio::spawn(reporter.clone().keep_current(recorder.clone()));
    let limits = args.target.limits();
    let ended = match &endpoint {
        Endpoint::Stdio(command) => stdio::relay(command, &recorder, limits.max_message).await.map(Some),
        Endpoint::Remote(remote) => {
            let upstream =
                Upstream::new(remote, limits).map_err(|error| format!("{error}. {}", error.next_step))?;
            let address = args.listen.unwrap_or(([127, 0, 0, 1], 0).into());
            let listener = TcpListener::bind(address)
                .await
                .map_err(|error| format!("cannot listen on {address}: {error}"))?;
            let announce = |url: String| {
                tell("recording; point the client at the address below, and end with Ctrl-C");
                let _ = output::print(&format!("{url}\n"));
            };
            proxy::serve(upstream, remote, listener, &recorder, limits, announce).await
        }
        Endpoint::Stream(_) => return Err("a server in this process cannot be recorded".to_owned()),
    };
    checkpoints.abort();
    Ok(reporter.finish(&recorder.snapshot(), ended, transport != Transport::Stdio))
}

struct Reporter {
    blank: Report,
    rerun: (Vec<String>, Vec<String>),
    folder: Folder,
    secrets: Secrets,
    shows_values: bool,
    began: Instant,
    /// Where this recording's report is, and whether it is the final one.
    written: Mutex<(Option<PathBuf>, bool)>,
}

impl Reporter {
    async fn keep_current(self: Arc<Self>, recorder: Recorder) {
        loop {
            tokio::time::sleep(CHECKPOINT).await;
            let (reporter, recorder) = (self.clone(), recorder.clone());
            let checkpoint = move || {
                let snapshot = recorder
                    .has_news()
                    .then(|| recorder.snapshot())
                    .filter(|snapshot| !snapshot.is_empty())?;
                // A failure will be told when the final report meets it too.
                reporter.write(&reporter.report(&snapshot, None, false), false).ok()
            };
            let _ = tokio::task::spawn_blocking(checkpoint).await;
        }
    }

    fn finish(
        &self,
        snapshot: &RecordResults,
        ended: Result<Option<Exit>, ConnectError>,
        is_proxy: bool,
    ) -> ExitCode {
        let report = self.report(snapshot, ended.as_ref().err(), true);
        if is_proxy || !snapshot.is_only_a_probe() {
            let written = self.write(&report, true);
            if is_proxy && io::stderr().is_terminal() {
                let _ = anstream::stderr().write_all(Format::Text.render(&report.clone().into()).as_bytes());
            }
            match written {
                // To a host, our stderr is the server's.
                Ok(folder) if is_proxy || io::stderr().is_terminal() => {
                    tell(&format!(
                        "{}; see {}",
                        outcome(&report, snapshot),
                        folder.join("report.html").display()
                    ));
                }
                Ok(_) => {}
                Err(error) => tell(&error),
            }
        }
        match ended {
            Ok(Some(exit)) => {
                os::stop_all();
                os::end_like(exit)
            }
            Ok(None) => output::exit_code(report.verdict).into(),
            Err(error) => {
                output::print_error(&self.secrets.mask(&format!("{error}\n{}", error.next_step)));
                output::UNTESTABLE.into()
            }
        }
    }

    fn report(&self, snapshot: &RecordResults, failure: Option<&ConnectError>, is_final: bool) -> Report {
        let mut report = self.blank.clone();
        (report.duration_ms, report.interrupted) = (self.began.elapsed().as_millis() as u64, !is_final);
        let target = report.target.description.clone();
        snapshot.fill(
            &mut report,
            &Presentation {
                target,
                secrets: &self.secrets,
                rerun: self.rerun.clone(),
                shows_values: self.shows_values,
            },
        );
        if let Some(ConnectError { message, next_step, .. }) = failure.cloned() {
            report.set_untestable(Problem { message, next_step, stderr: String::new() });
        }
        report
            .notes
            .extend((!is_final).then(|| "The recording is still going on, or was killed.".to_owned()));
        results::withdraw_after_shortage(&mut report, self.began);
        self.secrets.mask_report(&mut report);
        gate::decide(&mut report, Level::Must, None);
        report
    }

    fn write(&self, report: &Report, is_final: bool) -> Result<PathBuf, String> {
        let (folder, has_final) = &mut *os::lock(&self.written);
        let claim = || {
            self.folder
                .claim_report()
                .map_err(|error| format!("cannot write a report in {}: {error}", self.folder.0.display()))
        };
        let folder = folder.insert(folder.clone().map_or_else(claim, Ok)?);
        if !std::mem::replace(has_final, *has_final || is_final) {
            render::write_folder(&Document::from(report.clone()), folder, None)?;
        }
        Ok(folder.clone())
    }
}

fn outcome(report: &Report, snapshot: &RecordResults) -> String {
    let broken = |party: Role| {
        report
            .findings
            .iter()
            .filter(|finding| finding.party == party && finding.level == Level::Must)
            .count()
    };
    let verdict = match report.verdict {
        Verdict::Untestable => "no verdict".to_owned(),
        _ => format!("MUST findings: client {}, server {}", broken(Role::Client), broken(Role::Server)),
    };
    format!("{} recorded; {verdict}", text::counted(snapshot.case_count(), "conversation"))
}

fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "mcp-conform: {}", text::inert(message));
}
