//! One scenario in one revision: a fresh server, and a fresh driver.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    Client, Options, listener,
    player::Player,
    receiving::BAIT_PATH,
    relay,
    server::{End, Server},
};
use crate::{
    case::{
        Case, Skip,
        format::Input,
        template::{Rendered, Variables},
    },
    judge::{Event, Evidence},
    os::{Kind, Supervisor},
    spec::{Revision, Transport},
    transport::{Command, ConnectError},
};

const PROBE_FIRST: &str = "stdio/discover-probe-first";
const QUEUED_INPUTS: usize = 16;

pub struct Played {
    pub end: End,
    pub skip: Option<Skip>,
    pub evidence: Evidence,
    /// The revisions in which the client spoke.
    pub spoken: Vec<Revision>,
    /// The revision in which the scenario took it up.
    pub revision: Option<Revision>,
    pub identity: Value,
    pub output: String,
    /// How long the driver took to connect.
    pub startup: Option<Duration>,
    /// The server did something that the ordinary one does not.
    pub is_unusual: bool,
    pub has_proved: bool,
    pub has_called_tool: bool,
    pub blamed_for_exit: Option<String>,
}

pub async fn play(
    case: &Case,
    revision: Revision,
    options: &Options,
    usual_startup: Option<Duration>,
    announce: &dyn Fn(&str),
    stop: CancellationToken,
) -> Result<Played, ConnectError> {
    let cannot_listen = |error| {
        ConnectError::new(
            format!("The scripted server cannot listen: {error}."),
            "Choose another port for --listen, or another TMPDIR.",
        )
    };
    let (inputs, inbox) = mpsc::channel(QUEUED_INPUTS);
    let (limit, is_stdio) = (options.limits.max_message, options.transport == Transport::Stdio);
    let port = if let Client::Host { port } = options.client { port } else { 0 };
    let (origin, _listening) = listener::listen(port, inputs.clone(), limit).await.map_err(cannot_listen)?;
    let piped = is_stdio.then(|| relay::listen(inputs, limit)).transpose().map_err(cannot_listen)?;
    let address = match &piped {
        Some((program, ..)) => program.to_string_lossy().into_owned(),
        None => format!("{origin}/{}", if options.transport == Transport::Sse { "sse" } else { "mcp" }),
    };

    let variables = Variables::from_iter([("bait".to_owned(), json!(format!("{origin}{BAIT_PATH}")))]);
    let mut server = Server::new(options, revision, inbox, stop);
    let answers =
        Rendered::new(&case.script.answers.clone().into(), Some(&variables)).map(|answers| answers.value);
    server.answers = answers.ok().and_then(|answers| answers.as_object().cloned()).unwrap_or_default();
    if let Some(usual) = usual_startup {
        server.startup =
            server.startup.min(options.limits.timeout + Duration::from_secs(4 * usual.as_secs()));
    }
    let supervisor = Supervisor::new(Kind::Background);
    match &options.client {
        Client::Driver(command) => {
            let command = instructed(command, case, revision, options, &address);
            server.driver = Some(command.spawn_logged(&supervisor).await?);
        }
        Client::Host { .. } => announce(&address),
    }

    let mut player = Player::new(&mut server, case, variables);
    let skip = player.play().await;
    let Player { revision, last_act, has_proved, blamed_for_exit, is_withholding, .. } = player;
    server.judge_pings();
    let end = server.end.clone().unwrap_or(End::Stopped);
    // A client that failed, or was wronged, has not finished in the sense of the rules on finishing.
    if matches!(end, End::Exited(None) | End::Left) && case.script.input == Input::Valid {
        (0..server.talks.all.len()).for_each(|talk| _ = server.record(talk, Event::InputClosed));
    }
    if let Some(driver) = &server.driver {
        driver.stop().await;
    }
    let mut evidence = Evidence::default();
    server.talks.all.iter_mut().for_each(|talk| evidence.merge(talk.judge.take_evidence()));
    evidence.merge(server.evidence);
    // A client may keep the outcome of its probe when it starts the same server again.
    if evidence.held.iter().any(|(id, ..)| *id == PROBE_FIRST) {
        evidence.violations.retain(|violation| violation.requirement != PROBE_FIRST);
    }
    Ok(Played {
        end,
        skip,
        evidence,
        spoken: server.talks.all.iter().map(|talk| talk.revision()).collect(),
        revision,
        identity: server.identity,
        output: server.driver.map(|driver| driver.output()).unwrap_or_default(),
        startup: server.connected.map(|(first, _)| first - server.began),
        is_unusual: last_act.is_some() || is_withholding || case.script.input == Input::Invalid,
        has_proved,
        has_called_tool: server.has_called_tool,
        blamed_for_exit,
    })
}

/// The driver's command, with what the official suite's conventions add.
fn instructed(
    command: &Command,
    case: &Case,
    revision: Revision,
    options: &Options,
    address: &str,
) -> Command {
    let context = case.script.context.clone().map(|mut context| {
        context.insert("name".to_owned(), case.id.as_str().into());
        Value::Object(context).to_string()
    });
    let variables = [
        ("SCENARIO", Some(case.id.clone())),
        ("PROTOCOL_VERSION", Some(revision.to_string())),
        ("TRANSPORT", Some(options.transport.to_string())),
        ("CONTEXT", context),
    ];
    let mut command = command.clone();
    command.env.extend(
        variables.into_iter().filter_map(|(name, value)| Some((format!("MCP_CONFORMANCE_{name}"), value?))),
    );
    command.args.push(address.into());
    command
}
