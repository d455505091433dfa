//! A scripted HTTP server that works on raw text, so that it sees and sends exact bytes.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::transport::http::Socket;

pub const RESULT: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
pub const STREAM: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";

pub enum Reply {
    /// Sends it and waits for the next request, or for the client to hang up.
    Keep(String),
    Close(String),
}

impl Reply {
    pub fn and_close(self) -> Self {
        let (Self::Keep(text) | Self::Close(text)) = self;
        Self::Close(text)
    }
}

pub fn reply(status: u16, fields: &str, body: &str) -> Reply {
    Reply::Keep(format!("HTTP/1.1 {status} X\r\n{fields}Content-Length: {}\r\n\r\n{body}", body.len()))
}

pub fn result() -> Reply {
    reply(200, "Content-Type: application/json\r\n", RESULT)
}

pub fn redirect(status: u16, location: &str) -> Reply {
    reply(status, &format!("Location: {location}\r\n"), "")
}

type Script = Arc<dyn Fn(&str) -> Reply + Send + Sync>;

#[derive(Default)]
struct Log {
    requests: Mutex<Vec<String>>,
    opened: AtomicUsize,
    closed: AtomicUsize,
}

pub struct Mock {
    pub port: u16,
    log: Arc<Log>,
    _task: AbortOnDropHandle<()>,
}

/// Holds a port that refuses connections.
pub fn reserve(port: u16) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], port).into()).unwrap();
    socket
}

pub fn listen(port: u16) -> (TcpListener, u16) {
    let listener = reserve(port).listen(64).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

impl Mock {
    pub fn new(script: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        Self::on(0, None, script)
    }

    /// Answers detection by itself, and leaves the rest to `script`.
    pub fn mcp(script: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Self {
        Self::new(move |request| if request.contains("server/discover") { result() } else { script(request) })
    }

    pub fn on(
        port: u16,
        tls: Option<TlsAcceptor>,
        script: impl Fn(&str) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let (listener, port) = listen(port);
        let log = Arc::<Log>::default();
        let task = tokio::spawn(accept(listener, tls, Arc::new(script), log.clone()));
        Self { port, log, _task: AbortOnDropHandle::new(task) }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.port)
    }

    pub fn requests(&self) -> Vec<String> {
        self.log.requests.lock().unwrap().clone()
    }

    pub fn last_request(&self) -> String {
        self.requests().pop().unwrap()
    }

    /// The method and target of each request.
    pub fn targets(&self) -> Vec<String> {
        self.requests().iter().map(|request| request.split(" HTTP/").next().unwrap().to_owned()).collect()
    }

    pub fn connections(&self) -> usize {
        self.log.opened.load(Ordering::SeqCst)
    }

    pub fn open_connections(&self) -> usize {
        self.connections() - self.log.closed.load(Ordering::SeqCst)
    }
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, script: Script, log: Arc<Log>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        log.opened.fetch_add(1, Ordering::SeqCst);
        let (tls, script, log) = (tls.clone(), script.clone(), log.clone());
        connections.spawn(async move {
            let socket: Socket = match tls {
                Some(tls) => Box::new(tls.accept(stream).await.ok()?),
                None => Box::new(stream),
            };
            serve(socket, &script, &log).await;
            Some(log.closed.fetch_add(1, Ordering::SeqCst))
        });
    }
}

async fn serve(mut socket: Socket, script: &Script, log: &Log) {
    while let Some(request) = read_request(&mut socket).await {
        log.requests.lock().unwrap().push(request.clone());
        let reply = script(&request);
        let (Reply::Keep(text) | Reply::Close(text)) = &reply;
        let sent = socket.write_all(text.as_bytes()).await.and(socket.flush().await);
        if sent.is_err() || matches!(reply, Reply::Close(_)) {
            return;
        }
    }
}

/// A body of more than 64 KiB is left unread.
pub async fn read_request(socket: &mut (impl AsyncReadExt + Unpin)) -> Option<String> {
    let mut request = Vec::new();
    while !request.ends_with(b"\r\n\r\n") {
        request.push(socket.read_u8().await.ok()?);
    }
    let head = String::from_utf8_lossy(&request).into_owned();
    let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse::<u64>().ok());
    let length = length.filter(|length| *length <= 64 << 10).unwrap_or(0);
    (&mut *socket).take(length).read_to_end(&mut request).await.ok()?;
    while head.contains("chunked") && !request.ends_with(b"\n0\r\n\r\n") {
        request.push(socket.read_u8().await.ok()?);
    }
    Some(String::from_utf8_lossy(&request).into_owned())
}
