//! Hands every event to the judge and to its conversation's file. Nothing that goes wrong here may
//! disturb the conversation.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, MutexGuard},
    time::Instant,
};

use super::{Folder, case_file::CaseFile, case_writer::CaseWriter, tracing::Traces, verdict::RecordResults};
use crate::{
    judge::{
        Event,
        observer::{ConversationId, Observed, Observer, Summary},
    },
    os::lock,
    redact::{Secrets, text},
    spec::{
        Revision, Role, Transport,
        wire::{CloseReason, ExchangeId},
    },
    transport::Incoming,
};

/// What an observer watches: the stream of an HTTP+SSE session, or with `None` everything else.
pub(super) type Channel = Option<ExchangeId>;

#[derive(Clone)]
pub struct Recorder(Arc<Mutex<State>>);

struct State {
    folder: Folder,
    secrets: Secrets,
    transport: Transport,
    began: Instant,
    traces: Traces,
    observers: BTreeMap<Channel, Observer>,
    recordings: BTreeMap<(Channel, ConversationId), Recording>,
    /// What the conversations that are over have shown.
    results: RecordResults,
    is_stopped: bool,
    has_news: bool,
}

/// A conversation's case.
struct Recording {
    writer: CaseWriter,
    file: Option<(CaseFile, Revision)>,
    bytes: usize,
    is_closed: bool,
}

impl Recorder {
    pub fn new(folder: Folder, secrets: Secrets, transport: Transport) -> Self {
        Self(Arc::new(Mutex::new(State {
            folder,
            secrets,
            transport,
            began: Instant::now(),
            traces: Traces::default(),
            observers: BTreeMap::new(),
            recordings: BTreeMap::new(),
            results: RecordResults::default(),
            is_stopped: false,
            has_news: false,
        })))
    }

    /// When this returns, the event's step is in its file.
    pub(super) fn record(&self, channel: Channel, event: Event) {
        self.survive(|| self.state().traces.add(channel, &event));
        let oversize = match event {
            Event::Oversize { from, limit } => {
                Some(format!("the {from} sent a message of more than {limit} bytes (--max-message)"))
            }
            _ => None,
        };
        let is_last = matches!(event, Event::Closed { .. });
        self.guarded(|state| {
            state.observe(channel, |observer, at| observer.record(at, event));
            if is_last {
                state.close(channel);
            }
            // With a message missing, what follows could only be misjudged.
            if let Some(cause) = oversize {
                state.stop(&cause);
            }
        });
    }

    /// Records what a tap has read.
    pub(super) fn take(&self, channel: Channel, from: Role, incoming: Incoming) {
        let frame = |exchange, bytes| Event::of_bytes(from, exchange, bytes);
        match incoming {
            Incoming::Frame { exchange, bytes } => self.record(channel, frame(exchange, bytes)),
            Incoming::Sse { exchange, event } => {
                let message = event.message().cloned();
                self.record(channel, Event::Sse { exchange, event });
                if let Some(bytes) = message {
                    self.record(channel, frame(Some(exchange), bytes));
                }
            }
            Incoming::Oversize { limit, .. } => self.record(channel, Event::Oversize { from, limit }),
            Incoming::Resent { .. }
            | Incoming::Head { .. }
            | Incoming::Ended { .. }
            | Incoming::Closed { .. } => {}
        }
    }

    pub(super) fn server_quit(&self, reason: CloseReason) {
        self.survive(|| self.state().traces.add(None, &Event::Closed { reason: reason.clone() }));
        self.guarded(|state| state.observe(None, |observer, at| observer.server_quit(at, reason)));
    }

    /// Stops recording and judging: what a server does once we have told it to end is not held against it.
    pub(super) fn stop_watching(&self) {
        self.state().is_stopped = true;
    }

    pub(super) fn secrets(&self) -> Secrets {
        self.state().secrets.clone()
    }

    /// Whether anything has happened since the last call.
    pub fn has_news(&self) -> bool {
        std::mem::take(&mut self.state().has_news)
    }

    /// What all conversations have shown so far.
    pub fn snapshot(&self) -> RecordResults {
        self.survive(|| self.state().snapshot()).unwrap_or_else(|| self.state().results.clone())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    fn guarded(&self, work: impl FnOnce(&mut State)) {
        self.survive(|| {
            let mut state = self.state();
            if !state.is_stopped {
                work(&mut state);
            }
        });
    }

    /// A panic in `work` ends the recording and its chance of a pass, and nothing else.
    pub(super) fn survive<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        if outcome.is_err() {
            self.state().stop("mcp-conform has a bug");
        }
        outcome.ok()
    }
}

fn transport_of(channel: Channel, otherwise: Transport) -> Transport {
    channel.map_or(otherwise, |_| Transport::Sse)
}

impl State {
    fn snapshot(&mut self) -> RecordResults {
        let mut results = self.results.clone();
        for (channel, observer) in &mut self.observers {
            for summary in observer.summaries() {
                let case = self.recordings.get(&(*channel, summary.id)).and_then(Recording::case);
                results.add(summary, transport_of(*channel, self.transport), case);
            }
        }
        results
    }

    fn observe(
        &mut self,
        channel: Channel,
        feed: impl FnOnce(&mut Observer, std::time::Duration) -> Vec<Observed>,
    ) {
        let transport = transport_of(channel, self.transport);
        let observer = self
            .observers
            .entry(channel)
            .or_insert_with(|| Observer::new(transport, &[Role::Client, Role::Server]));
        let mut troubles = Vec::new();
        for observed in feed(observer, self.began.elapsed()) {
            let id = observed.conversation;
            let recording = self.recordings.entry((channel, id)).or_insert_with(|| Recording {
                writer: CaseWriter::new(self.secrets.clone()),
                file: None,
                bytes: 0,
                is_closed: false,
            });
            if recording.is_closed {
                continue;
            }
            let Some(conversation) = observer.conversation(id) else { continue };
            recording.writer.take(&observed, conversation);
            // A refused probe, or a handshake that HTTP turned away, is nothing to replay.
            let is_conversation = observer.is_established(id)
                || transport == Transport::Stdio
                    && (recording.writer.is_past_probing || !conversation.revision.is_modern());
            if let Err(cause) = recording.save(
                &self.folder,
                conversation.revision,
                is_conversation,
                observer.is_joined_late(id),
            ) {
                recording.is_closed = true;
                let what = recording.case().map_or("a conversation is not recorded".to_owned(), |case| {
                    format!("{case}.yaml ends early")
                });
                troubles.push(format!("{what}: {cause}"));
            }
        }
        let evicted = observer.take_evicted();
        self.conclude(channel, evicted);
        for trouble in &troubles {
            self.warn(trouble);
        }
        self.has_news = true;
    }

    fn close(&mut self, channel: Channel) {
        if let Some(mut observer) = self.observers.remove(&channel) {
            self.conclude(channel, observer.summaries());
        }
    }

    /// Takes what conversations that are over have shown.
    fn conclude(&mut self, channel: Channel, summaries: Vec<Summary>) {
        for summary in summaries {
            let case = self.recordings.remove(&(channel, summary.id)).and_then(|recording| recording.case());
            self.results.add(summary, transport_of(channel, self.transport), case);
        }
    }

    fn stop(&mut self, cause: &str) {
        (self.is_stopped, self.results.is_cut_short) = (true, true);
        self.has_news = true;
        self.warn(&format!("recording and judging have stopped: {cause}"));
    }

    fn warn(&mut self, trouble: &str) {
        if self.results.note(format!("The conversation went on, but {trouble}.")) {
            // On a full disk, the host's log of our stderr is the only place where this can be read.
            let _ = writeln!(io::stderr(), "mcp-conform: {}", text::inert(trouble));
        }
    }
}

impl Recording {
    fn case(&self) -> Option<String> {
        Some(self.file.as_ref()?.0.path.file_stem()?.to_string_lossy().into_owned())
    }

    fn save(
        &mut self,
        folder: &Folder,
        revision: Revision,
        is_conversation: bool,
        is_joined_late: bool,
    ) -> io::Result<()> {
        let writer = &mut self.writer;
        if let Some(cause) = writer.reason_to_end(self.bytes) {
            writer.text = String::new();
            if let Some((file, _)) = &mut self.file {
                file.append(&format!("# The conversation went on, but {cause}.\n"))?;
            }
            return Err(io::Error::other(cause));
        }
        if writer.text.is_empty() || self.file.is_none() && (!is_conversation || writer.steps == 0) {
            return Ok(());
        }
        // The writer's text begins with a line break, and the file already ends in one.
        let text = std::mem::take(&mut writer.text) + "\n";
        self.bytes += text.len();
        match &mut self.file {
            Some((file, written)) => {
                if std::mem::replace(written, revision) != revision {
                    file.amend(&writer.preamble(revision))?;
                }
                file.append(&text[1..])
            }
            None => {
                let whole = writer.preamble(revision) + &writer.settings(is_joined_late) + &text;
                CaseFile::create(folder, &whole).map(|file| self.file = Some((file, revision)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        os::{Kind, Supervisor},
        report::{
            gate,
            model::{self, Report, Target, Verdict},
        },
        results::Presentation,
        spec::Level,
    };

    fn verdict(recorder: &Recorder) -> Verdict {
        let (mut report, secrets) = (Report::new(model::Kind::Record, Target::default()), Secrets::default());
        let presentation = Presentation {
            target: String::new(),
            secrets: &secrets,
            rerun: Default::default(),
            shows_values: false,
        };
        recorder.snapshot().fill(&mut report, &presentation);
        gate::decide(&mut report, Level::Must, None);
        report.verdict
    }

    #[tokio::test]
    #[cfg_attr(windows, ignore = "needs sh or signals")]
    async fn a_panic_while_judging_leaves_the_server_alone_and_is_no_pass() {
        let supervisor = Supervisor::new(Kind::Background);
        let server = supervisor.spawn(tokio::process::Command::new("cat")).await.unwrap();
        let folder = tempfile::tempdir().unwrap();
        let recorder = Recorder::new(Folder(folder.path().into()), Secrets::default(), Transport::Stdio);
        let say = |from, text: &'static str| {
            recorder.take(None, from, Incoming::Frame { exchange: None, bytes: text.into() });
        };
        say(
            Role::Client,
            r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}"#,
        );
        say(
            Role::Server,
            r#"{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"s","version":"1"}}}"#,
        );
        assert_eq!(verdict(&recorder), Verdict::Pass);
        recorder.has_news();

        recorder.guarded(|state| state.observe(None, |_, _| panic!("a monitor's bug")));
        say(Role::Client, r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        assert!(recorder.has_news(), "the report on disk must lose its pass too");
        assert_eq!(verdict(&recorder), Verdict::Untestable);
        assert!(!server.has_exited());
    }
}
