//! One scenario in one revision: a fresh server, and a fresh driver.

use std::{cell::RefCell, time::Duration};

use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    options::{Client, Options},
    protection,
};
use crate::{
    case::{
        Case, Skip,
        collections::Source,
        format::Input,
        template::{self, Variables},
    },
    checks,
    engine::{
        Stop,
        client::{ClientEndpoint, Conclusions, End, Watch},
    },
    judge::Event,
    os::{Kind, Supervisor},
    peer::server::oauth::Progress,
    peer::server::{BAIT_PATH, Behaviour, ScriptedServer, listener, relay},
    spec::{RequirementId, Revision, Transport, rule},
    trace,
    transport::{Command, ConnectError},
};

const PROBE_FIRST: RequirementId = rule!("stdio/discover-probe-first");
const QUEUED_INPUTS: usize = 16;
const PING_WAIT: Duration = Duration::from_secs(3);

pub struct Played {
    pub end: End,
    pub skip: Option<Skip>,
    /// With what the monitors saw.
    pub conclusions: Conclusions,
    /// The revisions in which the client spoke.
    pub spoken: Vec<Revision>,
    pub identity: Value,
    pub output: String,
    /// How long the driver took to connect.
    pub startup: Option<Duration>,
    pub has_called_tool: bool,
    /// `None` in a scenario without authorization.
    pub oauth_progress: Option<Progress>,
}

impl Played {
    /// Joins the plays of two items. The first that did not go well speaks for both.
    fn join(self, later: Self) -> Self {
        let went_well = self.skip.is_none() && self.end == End::Exited(None);
        let (mut kept, other) = if went_well { (later, self) } else { (self, later) };
        kept.conclusions.evidence.merge(other.conclusions.evidence);
        kept
    }
}

/// What to play, and under which conditions.
pub struct Play<'a> {
    pub case: &'a Case,
    pub revision: Revision,
    pub options: &'a Options,
    pub programs: &'a RefCell<relay::Programs>,
    pub usual_startup: Option<Duration>,
    pub announce: &'a dyn Fn(&str),
    pub stop: CancellationToken,
}

/// Plays a scenario with a fresh driver for each of its items. A host gets only the first.
pub async fn play(play: &Play<'_>) -> Result<Played, ConnectError> {
    let case = play.case;
    let items = match &case.script.for_each {
        Some(Source::Given(items)) => {
            &items[..items.len().min(case.script.limit.unwrap_or(usize::MAX).max(1))]
        }
        _ => &[Value::Null],
    };
    let play_traced = |item| trace::during(&play.case.id, play_item(play, item));
    let mut played = play_traced(&items[0]).await?;
    for item in &items[1..] {
        // Of a built-in scenario, the first item may be what shows that the driver can do the rest.
        if matches!(played.end, End::Exited(_)) && (played.skip.is_none() || case.is_users()) {
            played = played.join(play_traced(item).await?);
        }
    }
    Ok(played)
}

async fn play_item(play: &Play<'_>, item: &Value) -> Result<Played, ConnectError> {
    let Play { case, revision, options, usual_startup, announce, .. } = *play;
    let cannot_listen = |error| {
        ConnectError::new(
            format!("The scripted server cannot listen: {error}."),
            "Choose another port for --listen, or another TMPDIR.",
        )
    };
    let (inputs, inbox) = mpsc::channel(QUEUED_INPUTS);
    let (limit, is_stdio) = (options.limits.max_message, options.transport == Transport::Stdio);
    let port = if let Client::Host { port } = options.client { port } else { 0 };
    let (origin, _listening) =
        listener::listen(port, 0, inputs.clone(), limit).await.map_err(cannot_listen)?;
    let piped = is_stdio
        .then(|| play.programs.borrow_mut().listen(inputs.clone(), limit))
        .transpose()
        .map_err(cannot_listen)?;
    let address = match &piped {
        Some((program, _)) => program.to_string_lossy().into_owned(),
        None => format!("{origin}/{}", if options.transport == Transport::Sse { "sse" } else { "mcp" }),
    };

    let bait = format!("{origin}{BAIT_PATH}");
    let mut variables =
        Variables::from_iter([("bait".to_owned(), bait.into()), ("item".to_owned(), item.clone())]);
    let (oauth, _also_listening) = match &case.script.oauth {
        Some(settings) => Some(
            protection::set_up(settings, &origin, &inputs, limit, &mut variables)
                .await
                .map_err(cannot_listen)?,
        ),
        None => None,
    }
    .unzip();
    let mut answers = template::render_members(&case.script.answers, &variables);
    if oauth.is_some() {
        answers.entry("tools/list").or_insert_with(protection::tools);
    }
    let behaviour = Behaviour {
        revision,
        answers,
        ping_wait: PING_WAIT.min(options.limits.timeout / 2),
        serves_get: !options.is_driven(),
    };
    let mut server = ScriptedServer::new(options.transport, limit, behaviour);
    server.oauth = oauth;
    let supervisor = Supervisor::new(Kind::Background);
    let driver = match &options.client {
        Client::Driver(command) => {
            let command = instructed(command, play, &variables, &address);
            Some(command.spawn_logged(&supervisor).await?)
        }
        Client::Host { .. } => {
            announce(&address);
            None
        }
    };
    let (timeout, mut startup_timeout) = (options.limits.timeout, options.limits.startup_timeout);
    if let Some(usual) = usual_startup {
        startup_timeout = startup_timeout.min(timeout + Duration::from_secs(4 * usual.as_secs()));
    }

    let watch = Watch::new(driver, inbox, timeout, startup_timeout, play.stop.clone());
    let mut client = ClientEndpoint::new(case, variables, server, watch);
    let skip = match checks::client::play(&mut client, case.script.procedure.as_deref()).await {
        Err(Stop::Skipped(skip)) => Some(skip),
        _ => None,
    };
    client.finish().await;
    if let Some(driver) = &client.watch.driver {
        driver.stop().await;
    }
    Ok(sum_up(case, client, skip))
}

fn sum_up(case: &Case, client: ClientEndpoint, skip: Option<Skip>) -> Played {
    let ClientEndpoint { server, watch, mut conclusions, .. } = client;
    let revision = server.revision();
    let mut conversations = server.connections.conversations;
    let end = watch.end.unwrap_or(End::Stopped);
    // A client that failed, or was wronged, has not finished in the sense of the rules on finishing.
    let has_finished = matches!(end, End::Exited(None) | End::Left) && case.script.input == Input::Valid;
    let own = std::mem::take(&mut conclusions.evidence);
    let evidence = &mut conclusions.evidence;
    for id in 0..conversations.all.len() {
        if has_finished {
            conversations.record(id, Event::InputClosed);
        }
        evidence.merge(conversations[id].judge.take_evidence());
    }
    let mut spoken: Vec<Revision> =
        conversations.all.iter().map(|conversation| conversation.revision()).collect();
    if let Some(oauth) = &server.oauth {
        // A client that never gets a token has no conversation.
        if spoken.is_empty() {
            spoken.extend(oauth.spoken.or((oauth.progress > Progress::None).then_some(revision)));
        }
        evidence.merge(oauth.observations.evidence(spoken.last().copied().unwrap_or(revision)));
    }
    // A response that we did not read is not one that never came.
    if !evidence.violations.iter().any(|violation| violation.is_past_limit()) {
        evidence.merge(own);
    }
    // A client may keep the outcome of its probe when it starts the same server again.
    if evidence.held.iter().any(|(id, ..)| *id == PROBE_FIRST) {
        evidence.violations.retain(|violation| violation.requirement != PROBE_FIRST);
    }
    Played {
        end,
        skip,
        conclusions,
        spoken,
        oauth_progress: server.oauth.map(|oauth| oauth.progress),
        identity: server.receiver.identity,
        output: watch.driver.map(|driver| driver.output()).unwrap_or_default(),
        startup: conversations.activity.map(|(first, _)| first - conversations.began),
        has_called_tool: server.receiver.has_called_tool,
    }
}

/// The driver's command, with what the official suite's conventions add.
fn instructed(command: &Command, play: &Play, variables: &Variables, address: &str) -> Command {
    let Play { case, revision, options, .. } = *play;
    let context = case.script.context.as_ref().map(|written| {
        // Otherwise the context holds no variable, and is passed on as it is written.
        let has_variables = case.script.for_each.is_some() || case.script.oauth.is_some();
        let mut context =
            if has_variables { template::render_members(written, variables) } else { written.clone() };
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
