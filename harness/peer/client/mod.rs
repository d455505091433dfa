//! The client's side of one conversation: it numbers requests, adds the era's envelope, answers the
//! server's own requests, and writes everything to the judge's transcript.

mod answers;
mod envelope;
mod flood;
pub mod follower;
mod handshake;
mod lines;
pub mod named_request;
mod opening_times;
mod policy;
mod receiving;
mod reply;
mod reply_budget;
pub mod sample;
mod sending;
pub mod startup_error;
mod stderr;
mod tasks;
#[cfg(test)]
mod tests;
pub mod unmarked_error;
mod waiting;

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

pub use answers::{Answers, Style, full_capabilities};
pub use lines::Reassembly;
pub use policy::{CallTools, INVENTED_TOOL, ToolPolicy, may_have_effect, may_write};
pub use reply::{Ending, Reply};
pub use sending::{HeaderCase, OutgoingMessage, Refusal, SentHandle};
use serde_json::Value;
pub use tasks::Followed;
use tokio::time::Instant;

use crate::{
    judge::{Conversation, Entry, Event, Evidence, Judge, Message, Seq},
    spec::{Revision, Role, Transport, handshake::client_info, wire::ExchangeId},
    transport::{ConnectError, Connector, Limits, Link},
};

/// What every conversation with one target shares.
pub struct Setup {
    pub connector: Connector,
    pub policy: ToolPolicy,
    pub reply_budget: reply_budget::ReplyBudget,
    pub opening_times: opening_times::OpeningTimes,
    pub abandoned_tasks: tasks::AbandonedTasks,
}

/// The client that a peer plays, and what it knows beforehand.
#[derive(Clone)]
pub struct Profile {
    pub revision: Revision,
    pub capabilities: Value,
    pub client_info: Value,
    /// Tool definitions from an earlier conversation.
    pub tools: Arc<[Value]>,
    /// A method without effects that the server answers; its answer shows that the server is alive.
    pub probe: &'static str,
}

impl Profile {
    pub fn new(revision: Revision) -> Self {
        let probe = if revision.is_modern() { "server/discover" } else { "ping" };
        Self {
            revision,
            capabilities: full_capabilities(revision),
            client_info: client_info(),
            tools: Arc::new([]),
            probe,
        }
    }
}

pub struct Peer {
    setup: Arc<Setup>,
    pub profile: Profile,
    pub answers: Answers,
    link: Link,
    judge: Judge,
    started: Instant,
    /// Evidence from connections that this peer has since replaced.
    earlier_evidence: Evidence,
    closed: Option<Entry>,
    /// The version that `initialize` agreed, as the server spelled it.
    agreed_version: Option<String>,
    session: Option<String>,
    /// A response with a foreign id has been taken for the awaited one.
    has_settled: bool,
    next_id: i64,
    used_ids: HashSet<String>,
    next_exchange: ExchangeId,
    /// Tools that some listing showed to be off limits, whatever another one says.
    forbidden_tools: HashSet<String>,
    /// The tasks that we have tried to end, whatever came of that.
    ended_tasks: Vec<Value>,
    /// Bytes of a line that we have begun and not ended.
    unfinished_line: Vec<u8>,
    /// Lines that are to leave in one write with the next.
    held: Vec<u8>,
    lines: lines::Reassembly,
    flood: flood::Flood,
    stderr: stderr::StderrPositions,
    recent: Recent,
}

/// What has happened since the current case began.
#[derive(Default)]
struct Recent {
    first_seq: Seq,
    sent: Vec<Entry>,
    has_invalid_input: bool,
    /// Responses, by the entry that they answer.
    responses: BTreeMap<Seq, Vec<Message>>,
    share: reply_budget::Share,
    streams: BTreeMap<ExchangeId, receiving::Stream>,
    /// The server's requests and notifications.
    received: VecDeque<Message>,
    received_bytes: usize,
    called_tools: Vec<String>,
}

impl Peer {
    /// Connects without sending anything.
    pub async fn connect(setup: Arc<Setup>, profile: Profile) -> Result<Self, ConnectError> {
        let link = setup.connector.connect().await?;
        let transport = setup.connector.transport();
        let mut peer = Self {
            judge: Judge::new(profile.revision, transport, &[Role::Server]),
            setup,
            profile,
            answers: Answers::default(),
            link,
            started: Instant::now(),
            earlier_evidence: Evidence::default(),
            closed: None,
            agreed_version: None,
            session: None,
            has_settled: false,
            next_id: 1_000,
            used_ids: HashSet::new(),
            next_exchange: Link::LISTENING_EXCHANGE + 1,
            forbidden_tools: HashSet::new(),
            ended_tasks: Vec::new(),
            unfinished_line: Vec::new(),
            held: Vec::new(),
            lines: lines::Reassembly::default(),
            flood: flood::Flood::default(),
            stderr: stderr::StderrPositions::default(),
            recent: Recent::default(),
        };
        let tools = peer.profile.tools.clone();
        peer.judge.learn_tools(&tools);
        peer.note_forbidden(&tools);
        Ok(peer)
    }

    /// Ends this connection and opens another; never two at once, since some servers hold a lock.
    pub async fn reconnect(&mut self, profile: Profile) -> Result<(), ConnectError> {
        self.end_session().await;
        self.link.shut_down().await;
        let mut old = std::mem::replace(self, Self::connect(self.setup.clone(), profile).await?);
        self.earlier_evidence = old.take_evidence();
        self.recent.called_tools = old.take_called_tools();
        Ok(())
    }

    pub async fn shut_down(mut self) {
        self.end_session().await;
        self.link.shut_down().await;
    }

    pub fn setup(&self) -> &Arc<Setup> {
        &self.setup
    }

    pub fn transport(&self) -> Transport {
        self.conversation().transport
    }

    pub fn revision(&self) -> Revision {
        self.conversation().revision
    }

    pub fn limits(&self) -> Limits {
        self.setup.connector.limits()
    }

    pub fn conversation(&self) -> &Conversation {
        self.judge.conversation()
    }

    pub fn session(&self) -> Option<&str> {
        self.session.as_deref()
    }

    /// The time since the connection was opened; the clock of `Entry::at`.
    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    /// The entry that says why the connection is gone.
    pub fn closed(&self) -> Option<&Entry> {
        self.closed.as_ref()
    }

    /// How long its requests have been told to wait, in all.
    pub fn throttled_for(&self) -> Duration {
        self.link.throttled_for()
    }

    pub fn stderr(&self) -> String {
        self.link.stderr()
    }

    /// The address at which a stdio server serves MCP over HTTP. For any other server it never ends.
    pub fn unnamed_url(&self) -> impl Future<Output = url::Url> + use<> {
        self.link.unnamed_url(self.limits())
    }

    /// The ports on which a stdio server listens.
    pub fn listening_ports(&self) -> Vec<u16> {
        self.link.listening_ports()
    }

    /// The start of what the server has written without a line break, or on an event stream a blank line.
    pub fn unterminated(&self) -> bytes::Bytes {
        self.link.unterminated()
    }

    /// Forgets the previous case's messages, and its way of answering.
    pub fn begin_case(&mut self) {
        let mut streams = std::mem::take(&mut self.recent.streams);
        streams.retain(|_, stream| stream.is_listening);
        self.recent = Recent { first_seq: self.next_seq(), streams, ..Recent::default() };
        self.answers = Answers::default();
    }

    /// What we have sent since the case began.
    pub fn sent(&self) -> &[Entry] {
        &self.recent.sent
    }

    /// Whether any of that was no well-formed message.
    pub fn has_sent_invalid_input(&self) -> bool {
        self.recent.has_invalid_input
    }

    /// The server's latest requests and notifications since the case began.
    pub fn received(&self) -> impl Iterator<Item = &Message> {
        self.recent.received.iter()
    }

    /// The responses since the case began.
    pub fn all_responses(&self) -> impl Iterator<Item = &Message> {
        self.recent.responses.values().flatten()
    }

    /// Those of them that are errors, or have `isError`.
    pub fn failures(&self) -> impl Iterator<Item = &Message> {
        self.all_responses()
            .filter(|response| response.result().is_none_or(|result| result["isError"] == true))
    }

    /// For a case that reads many large things in turn, and so would use up the memory of all cases.
    pub fn forget_responses(&mut self) {
        self.recent.responses.clear();
        self.recent.streams.retain(|_, stream| stream.is_listening);
        self.recent.share = reply_budget::Share::default();
    }

    /// The position that the next event will have in the transcript.
    pub fn next_seq(&self) -> Seq {
        self.judge.transcript().next_seq()
    }

    pub fn transcript_since(&self, seq: Seq) -> impl Iterator<Item = &Entry> {
        self.judge.transcript().since(seq)
    }

    /// What has happened on this connection since the case began.
    pub fn transcript_of_case(&self) -> impl Iterator<Item = &Entry> {
        self.transcript_since(self.recent.first_seq)
    }

    /// How long to wait for the first answer on a connection: on stdio the server has yet to start.
    pub fn first_answer_wait(&self) -> Duration {
        if self.transport() == Transport::Stdio {
            self.limits().startup_timeout
        } else {
            self.limits().timeout
        }
    }

    /// Whether a call of the tool of this name may have an effect.
    pub fn may_write(&self, tool: &str) -> bool {
        self.conversation().tool(tool).is_none_or(may_write)
    }

    /// The listed tools that have been called since the case began.
    pub fn called_tools(&self) -> &[String] {
        &self.recent.called_tools
    }

    pub fn take_called_tools(&mut self) -> Vec<String> {
        std::mem::take(&mut self.recent.called_tools)
    }

    pub fn take_evidence(&mut self) -> Evidence {
        let mut evidence = std::mem::take(&mut self.earlier_evidence);
        evidence.merge(self.judge.take_evidence());
        self.add_stderr(&mut evidence.violations);
        evidence
    }

    /// Ends the server's input, and says whether it then exits within `limit`.
    pub async fn exits_on_end_of_input(&mut self, limit: Duration) -> (bool, Entry) {
        self.link.close_input().await;
        let (entry, _) = self.record(Event::InputClosed);
        let deadline = Instant::now() + limit;
        self.wait_until(deadline, |_| false).await;
        (self.link.exits_within(deadline.saturating_duration_since(Instant::now())).await, entry)
    }

    fn record(&mut self, event: Event) -> (Entry, Vec<Message>) {
        self.judge.record(self.started.elapsed(), event)
    }

    fn note_forbidden(&mut self, tools: &[Value]) {
        let forbidden = tools.iter().filter(|tool| !self.setup.policy.permits(tool));
        self.forbidden_tools.extend(forbidden.filter_map(|tool| Some(tool["name"].as_str()?.to_owned())));
    }
}
