//! `--trace`: all traffic as JSON Lines. A process has one trace file. Whatever carries bytes holds a
//! `Trace`, which does nothing unless that file is open.

mod file;
mod line;

use std::{
    fmt::Display,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU32, Ordering},
    },
};

pub use file::{Earlier, is_incomplete, start};
use line::{Content, Line};
use serde_json::{Map, Value, json};

use crate::{
    os::lock,
    spec::{
        Role,
        wire::{ExchangeId, Headers, SseEvent},
    },
};

tokio::task_local! {
    static CASE: Arc<str>;
}

/// Puts down to `case` the connections that `work` opens or sends on.
pub fn during<F: Future>(case: &str, work: F) -> impl Future<Output = F::Output> + use<F> {
    CASE.scope(case.into(), work)
}

fn current_case() -> Option<Arc<str>> {
    CASE.try_with(Arc::clone).ok()
}

/// Writes the traffic of one connection, or of one HTTP exchange on it. The default writes nothing.
#[derive(Clone, Default)]
pub struct Trace {
    connection: Option<Arc<Connection>>,
    exchange: Option<ExchangeId>,
}

#[derive(Default)]
struct Connection {
    /// It is given with the first line.
    number: OnceLock<u64>,
    case: Mutex<Option<Arc<str>>>,
    exchanges: AtomicU32,
}

impl Trace {
    pub fn of_new_connection() -> Self {
        let connection = file::get().map(|_| Arc::default());
        let trace = Self { connection, exchange: None };
        trace.note_case();
        trace
    }

    /// A new connection of the same case, for a task that was spawned outside `during`.
    pub fn of_another_connection(&self) -> Self {
        let same_case = |known: &Arc<Connection>| {
            Arc::new(Connection { case: Mutex::new(lock(&known.case).clone()), ..Connection::default() })
        };
        Self { connection: self.connection.as_ref().map(same_case), exchange: None }
    }

    pub fn of_exchange(&self, exchange: Option<ExchangeId>) -> Self {
        Self { connection: self.connection.clone(), exchange }
    }

    /// For a caller that does not number its exchanges.
    pub fn of_next_exchange(&self) -> Self {
        let next = |connection: &Arc<Connection>| connection.exchanges.fetch_add(1, Ordering::Relaxed);
        self.of_exchange(self.connection.as_ref().map(next))
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.connection.is_some()
    }

    /// From now on the connection belongs to the case that is being played, if any.
    pub fn note_case(&self) {
        if let Some(connection) = &self.connection {
            *lock(&connection.case) = current_case();
        }
    }

    /// A line, a WebSocket message or an HTTP body.
    #[inline]
    pub fn message(&self, from: Role, bytes: &[u8]) {
        if self.is_on() {
            self.write(from, Content::Bytes(bytes));
        }
    }

    /// The same, unless the body is empty.
    #[inline]
    pub fn body(&self, from: Role, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.message(from, bytes);
        }
    }

    /// `target` is the path and the query.
    pub fn request(&self, method: &str, target: Option<&str>, headers: &Headers) {
        self.describe(
            Role::Client,
            "http",
            || json!({"method": method, "target": target, "headers": as_object(headers)}),
        );
    }

    pub fn response(&self, status: u16, headers: &Headers) {
        self.describe(Role::Server, "http", || json!({"status": status, "headers": as_object(headers)}));
    }

    /// A block of an event stream, and then its message.
    #[inline]
    pub fn event(&self, event: &SseEvent) {
        if self.is_on() {
            self.event_fields(event);
            if let Some(message) = event.message() {
                self.message(Role::Server, message);
            }
        }
    }

    /// What a block of an event stream has beside a message.
    pub fn event_fields(&self, event: &SseEvent) {
        if event.message().is_some() && event.id.is_none() && event.retry.is_none() {
            return;
        }
        self.describe(Role::Server, "sse", || {
            let mut fields = json!({"event": event.name, "id": event.id, "retry": event.retry});
            if let (Some(data), None) = (&event.data, event.message()) {
                fields["data"] = String::from_utf8_lossy(data).into();
            }
            if event.cut_off {
                fields["cut_off"] = true.into();
            }
            fields
        });
    }

    /// The connection or the exchange has ended.
    pub fn closed(&self, by: Role, reason: impl Display) {
        self.describe(by, "closed", || reason.to_string().into());
    }

    pub fn oversize(&self, from: Role, limit: usize) {
        self.describe(from, "dropped", || format!("a message of more than {limit} bytes").into());
    }

    fn describe(&self, from: Role, member: &'static str, value: impl FnOnce() -> Value) {
        if self.is_on() {
            self.write(from, Content::Member(member, value()));
        }
    }

    #[cold]
    fn write(&self, from: Role, content: Content<'_>) {
        let (Some(connection), Some(file)) = (&self.connection, file::get()) else { return };
        let number = *connection.number.get_or_init(|| file.next_connection());
        let case = lock(&connection.case).clone();
        file.write(&Line {
            connection: number,
            case: case.as_deref(),
            from,
            exchange: self.exchange,
            content,
        });
    }
}

/// The values of a repeated name are joined, as HTTP allows.
fn as_object(headers: &Headers) -> Map<String, Value> {
    let mut fields = Map::new();
    for (name, value) in &headers.0 {
        let joined = match fields.get(name).and_then(Value::as_str) {
            Some(earlier) => format!("{earlier}, {value}"),
            None => value.clone(),
        };
        fields.insert(name.clone(), joined.into());
    }
    fields
}
