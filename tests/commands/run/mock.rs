//! A small legacy server on HTTP, with sessions, whose answers a test can change.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use crate::common::{Ended, execute};

pub struct Request {
    pub message: Value,
    /// Sessions are numbered from 1.
    pub session: Option<usize>,
}

impl Request {
    pub fn method(&self) -> &str {
        self.message["method"].as_str().unwrap_or_default()
    }

    /// The name of the tool that it calls.
    pub fn tool(&self) -> Option<&str> {
        self.message["params"]["name"].as_str().filter(|_| self.method() == "tools/call")
    }
}

pub enum Answer {
    Usual,
    Result(Value),
    Error(i64),
    /// A status with an error whose id is null.
    Refusal(u16),
    HangUp,
}

pub fn text_result(text: &str) -> Answer {
    Answer::Result(json!({"content": [{"type": "text", "text": text}]}))
}

pub struct Mock {
    pub url: String,
    calls: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// Lists `tools`, of which those named `write…` are not read-only.
    pub fn start(tools: &[&str], answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let define = |name: &&str| {
            let hints = json!({"readOnlyHint": !name.starts_with("write")});
            json!({"name": name, "inputSchema": {"type": "object"}, "annotations": hints})
        };
        let calls = Arc::<Mutex<Vec<String>>>::default();
        let server = Arc::new(Server {
            tools: tools.iter().map(define).collect(),
            answer: Box::new(answer),
            sessions: AtomicUsize::new(0),
            calls: calls.clone(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(stream));
            }
        });
        Self { url, calls }
    }

    pub fn run(&self, flags: &[&str]) -> Ended {
        execute(&[&["run", "--json", "--url", &self.url], flags].concat())
    }

    /// How often `tool` has been called.
    pub fn calls_of(&self, tool: &str) -> usize {
        self.calls.lock().unwrap().iter().filter(|called| *called == tool).count()
    }
}

struct Server {
    tools: Vec<Value>,
    answer: Box<dyn Fn(&Request) -> Answer + Send + Sync>,
    sessions: AtomicUsize,
    calls: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn serve(&self, mut stream: TcpStream) -> Option<()> {
        let mut reader = BufReader::new(&stream);
        let head: Vec<String> =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let header =
            |name: &str| head.iter().find_map(|line| line.to_lowercase().strip_prefix(name)?.parse().ok());
        let mut body = vec![0; header("content-length: ").unwrap_or(0)];
        reader.read_exact(&mut body).ok()?;
        let message = serde_json::from_slice(&body).unwrap_or_default();
        let request = Request { message, session: header("mcp-session-id: 5f0c9a7be1d34c68a2b7d90e4f13-") };
        self.calls.lock().unwrap().extend(request.tool().map(str::to_owned));

        let id = &request.message["id"];
        let error = |id: &Value, code: i64| json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": "No"}});
        let answer = match (self.answer)(&request) {
            Answer::Usual => self.usual(&request),
            other => other,
        };
        let (status, body) = match answer {
            Answer::HangUp => return None,
            Answer::Refusal(status) => (status, error(&Value::Null, -32000).to_string()),
            _ if !head.first()?.starts_with("POST") => (405, String::new()),
            _ if id.is_null() => (202, String::new()),
            Answer::Result(result) => {
                (200, json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string())
            }
            Answer::Error(code) => (200, error(id, code).to_string()),
            Answer::Usual => (200, error(id, -32601).to_string()),
        };
        let mut head =
            format!("HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nConnection: close\r\n");
        if request.method() == "initialize" {
            let number = self.sessions.fetch_add(1, Ordering::Relaxed) + 1;
            head += &format!("Mcp-Session-Id: 5f0c9a7be1d34c68a2b7d90e4f13-{number}\r\n");
        }
        write!(stream, "{head}Content-Length: {}\r\n\r\n{body}", body.len()).ok()
    }

    fn usual(&self, request: &Request) -> Answer {
        match request.method() {
            "initialize" => Answer::Result(json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "mock", "version": "1"},
            })),
            _ if request.session.is_none() => Answer::Refusal(400),
            "ping" => Answer::Result(json!({})),
            "tools/list" => Answer::Result(json!({"tools": self.tools})),
            "tools/call" if self.tools.iter().any(|tool| tool["name"].as_str() == request.tool()) => {
                text_result("ok")
            }
            "tools/call" => Answer::Error(-32602),
            _ => Answer::Usual,
        }
    }
}
