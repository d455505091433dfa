//! Where a server's own text can lead us, and with what. Every listener here is on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use super::user::{BRIEF_RUN, GOOD_TOKEN, MACHINE, User};
use crate::common::Ended;

/// Answers each request with the status, header lines and body that a script makes of its own
/// origin and the request's head.
struct Scripted {
    origin: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Scripted {
    fn new(script: impl Fn(&str, &str) -> (u16, String, Value) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scripted =
            Self { origin: format!("http://{}", listener.local_addr().unwrap()), heads: Arc::default() };
        let (origin, heads) = (scripted.origin.clone(), scripted.heads.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let mut reader = BufReader::new(&socket);
                let lines = Vec::from_iter(
                    reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
                );
                let length =
                    lines.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
                let _ = reader.read_exact(&mut vec![0; length.unwrap_or(0)]);
                let (status, fields, body) = script(&origin, &lines.join("\n"));
                heads.lock().unwrap().push(lines.join("\n"));
                let fixed = "Content-Type: application/json\r\nConnection: close";
                let _ = write!(&socket, "HTTP/1.1 {status} X\r\n{fields}{fixed}\r\n\r\n{body}");
            }
        });
        scripted
    }

    fn bystander() -> Self {
        Self::new(|_, _| (404, String::new(), Value::Null))
    }

    fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn challenge(metadata: &str) -> (u16, String, Value) {
    (401, format!("WWW-Authenticate: Bearer scope=\"a\", resource_metadata=\"{metadata}\"\r\n"), Value::Null)
}

/// A server that is its own authorization server, and leaves token requests to `issue`.
fn issuing(issue: impl Fn() -> (u16, String, Value) + Send + 'static) -> Scripted {
    Scripted::new(move |origin, head| match head.split(' ').nth(1).unwrap_or_default() {
        "/token" => issue(),
        "/.well-known/oauth-authorization-server" => {
            (200, String::new(), json!({"issuer": origin, "token_endpoint": format!("{origin}/token")}))
        }
        _ => (401, String::new(), Value::Null),
    })
}

fn login_as_machine(server: &Scripted) -> Ended {
    User::new().execute(&[&["login", "--client-credentials", "--url", &server.origin], &MACHINE])
}

#[test]
fn a_server_elsewhere_cannot_lead_to_this_machine() {
    let bystander = Scripted::bystander();
    let inside = bystander.origin.clone();
    // As a proxy it stands for the server, so that address is never dialled.
    let proxy = Scripted::new(move |_, _| challenge(&inside));
    for command in [&["login"][..], &BRIEF_RUN[..2]] {
        let user = User::new();
        let mut command = user.command(&[command, &["--url", "http://203.0.113.1/mcp"]]);
        let ended = Ended::from(command.env("HTTP_PROXY", &proxy.origin).output().unwrap());
        assert!(ended.code == 3 && (ended.stdout + &ended.stderr).contains("may not lead to this machine"));
    }
    assert_eq!(bystander.heads(), [""; 0]);
}

#[test]
fn each_redirect_of_metadata_is_checked_and_none_carries_the_token() {
    let other = Scripted::new(|origin, _| {
        (302, format!("Location: {}\r\n", origin.replace("http", "ftp")), Value::Null)
    });
    let elsewhere = other.origin.clone();
    let server = Scripted::new(move |_, _| challenge(&elsewhere));
    let ended = User::new().execute(&[&BRIEF_RUN[..2], &GOOD_TOKEN, &["--url", &server.origin]]);
    assert!(ended.stdout.contains("is not followed: it is not https"), "{}", ended.stdout);
    let heads = other.heads();
    assert!(!heads.is_empty() && heads.iter().all(|head| !head.contains("Authorization")), "{heads:?}");
}

#[test]
fn a_client_secret_follows_no_redirect() {
    let bystander = Scripted::bystander();
    let location = format!("Location: {}/token\r\n", bystander.origin);
    let ended = login_as_machine(&issuing(move || (307, location.clone(), Value::Null)));
    assert!(ended.code == 3 && ended.stderr.contains("status 307"), "{}", ended.stderr);
    assert_eq!(bystander.heads(), [""; 0]);
}

#[test]
fn a_bad_token_response_is_refused_and_not_quoted() {
    for answer in [
        json!({"access_token": "issued-secret\r\nX-Injected: 1", "token_type": "Bearer"}),
        json!({"access_token": "issued-secret", "token_type": "DPoP"}),
        json!({"access_token": "issued-secret", "token_type": "Bearer", "expires_in": "issued-secret"}),
        json!({"error": "invalid_client", "error_description": "not reference-machine-secret\u{1b}[2J"}),
    ] {
        let ended = login_as_machine(&issuing(move || (200, String::new(), answer.clone())));
        let is_clean = !ended.stderr.contains("-secret") && !ended.stderr.contains('\u{1b}');
        assert!(ended.code == 3 && ended.stderr.contains("/token") && is_clean, "{}", ended.stderr);
    }
}
