//! `login`, and the life of the tokens that it stores.

use std::{
    fs,
    net::TcpListener,
    process::Stdio,
    time::{Duration, Instant},
};

use serde_json::json;

use super::user::{BRIEF_RUN, MACHINE, User, protected, visit};
use crate::common::{Ended, Listening, text};

#[track_caller]
pub fn assert_ends(ended: &Ended, code: i32, words: &str) {
    let output = format!("{}{}", ended.stdout, ended.stderr);
    assert!(ended.code == code && output.contains(words), "exit {}: {output}", ended.code);
}

#[test]
fn a_sign_in_serves_later_runs_until_it_is_forgotten() {
    let (user, server) = (User::new(), protected(&[]));
    assert_ends(&user.login(&server.url), 0, "Signed in");
    let [file] = &user.token_files()[..] else { panic!("one file is due") };
    assert!(!crate::common::has_open_mode(file) && !crate::common::has_open_mode(file.parent().unwrap()));
    assert_eq!(user.run_briefly(&server.url).code, 0);
    assert_ends(&user.execute(&[&["login", "--forget", "--url", &server.url]]), 0, "removed");
    assert_eq!((user.run_briefly(&server.url).code, user.token_files().len()), (3, 0));
}

#[test]
fn every_way_of_discovery_and_every_transport_leads_to_a_token() {
    for (transport, switches) in [
        ("http", ["--quirk", "metadata-only-in-challenge"]),
        ("http", ["--quirk", "resource-is-the-origin"]),
        ("http", ["--quirk", "openid-discovery-only"]),
        ("http", ["--quirk", "only-tool-calls-guarded"]),
        ("http", ["--fault", "no-challenge"]),
        ("http", ["--fault", "no-resource-metadata"]),
        ("sse", ["--quirk", "several-challenges"]),
        ("ws", ["--quirk", "several-challenges"]),
    ] {
        let (user, server) = (User::new(), Listening::start(transport, &switches));
        assert_ends(&user.login(&server.url), 0, "Signed in");
        let ended = user.execute(&[&["run", "--case", "tools/list", "--url", &server.url]]);
        assert_eq!(ended.code, 0, "{transport} {switches:?}: {}", ended.stdout);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs sh or signals")]
fn the_browser_gets_the_address_as_one_argument() {
    let (user, server) = (User::new(), protected(&[]));
    let seen = user.home.path().join("address");
    let mut login = user.command(&[&["login", "--url", &server.url]]);
    login
        .env("BROWSER", r#"/bin/sh -c 'echo "$1" >address' browser"#)
        .env("XDG_STATE_HOME", user.home.path().join("state"));
    let (mut child, began) = (login.stdout(Stdio::null()).spawn().unwrap(), Instant::now());
    while !fs::read_to_string(&seen).is_ok_and(|address| address.ends_with('\n')) {
        assert!(began.elapsed() < Duration::from_secs(60), "no browser was started");
        std::thread::sleep(Duration::from_millis(10));
    }
    visit(&visit(&fs::read_to_string(seen).unwrap()).unwrap());
    assert!(child.wait().unwrap().success());
    assert_eq!(user.home.path().join("state/mcp-conform/tokens").read_dir().unwrap().count(), 1);
}

#[test]
fn the_oauth_settings_of_a_host_are_honoured() {
    let (user, server) = (User::new(), protected(&["--fault", "no-issuer-listed"]));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let metadata = server.url.replace("/mcp", "/.well-known/oauth-authorization-server/issuer");
    let oauth =
        json!({"clientId": "reference-client", "callbackPort": port, "authServerMetadataUrl": metadata});
    let config = json!({"mcpServers": {"a": {"url": server.url, "oauth": oauth}}});
    fs::write(user.home.path().join("host.json"), config.to_string()).unwrap();
    let target = ["--config", "host.json"];
    assert_ends(&user.execute(&[&BRIEF_RUN, &target]), 3, "mcp-conform login --config host.json --server a");
    let ended = user.login_with(&target, |callback| {
        assert!(callback.starts_with(&format!("http://localhost:{port}/callback?")), "{callback}");
        callback
    });
    assert_ends(&ended, 0, "client_id=reference-client&");
    assert_eq!(user.execute(&[&BRIEF_RUN, &target]).code, 0);
}

#[test]
fn client_credentials_need_no_login_and_store_nothing() {
    let (user, server) = (User::new(), protected(&[]));
    let url = ["--url", &server.url];
    assert_eq!((user.execute(&[&BRIEF_RUN, &url, &MACHINE]).code, user.token_files().len()), (0, 0));
    assert_ends(&user.execute(&[&BRIEF_RUN, &url, &MACHINE[..3], &["another-secret"]]), 3, "invalid_client");
    assert_ends(&user.execute(&[&["login", "--client-credentials"], &url, &MACHINE]), 0, "Signed in");
    user.change_grant("access_token", "revoked-token".into());
    assert_eq!(user.run_briefly(&server.url).code, 0);
}

#[test]
fn processes_share_one_refresh_of_a_rotating_token() {
    let (user, server) = (User::new(), protected(&[]));
    user.login(&server.url);
    let long_ago = json!({"secs_since_epoch": 1, "nanos_since_epoch": 0});
    for (member, value) in [("requested_at", long_ago), ("access_token", "revoked-token".into())] {
        let before = user.grant();
        user.change_grant(member, value);
        let start = || {
            user.command(&[&BRIEF_RUN, &["--jobs", "4", "--url", &server.url]]).stdout(Stdio::null()).spawn()
        };
        let codes = [start(), start(), start()].map(|child| child.unwrap().wait().unwrap().code());
        assert_eq!(codes, [Some(0); 3], "{member}");
        assert_ne!(user.grant()["refresh_token"], before["refresh_token"]);
    }
    user.change_grant("access_token", "revoked-token".into());
    user.change_grant("refresh_token", "revoked-refresh-token".into());
    let problem = user.run_briefly(&server.url).json()["problem"].take();
    assert!(
        text(&problem["message"]).contains("invalid_grant") && text(&problem["next_step"]).contains("login")
    );
}

#[test]
fn a_failed_sign_in_says_why_and_keeps_the_stored_one() {
    let (user, server) = (User::new(), protected(&[]));
    user.login(&server.url);
    let before = user.grant();
    for (old, new, words) in [
        ("code=", "error=access_denied&x=", "consent was denied"),
        ("state=", "state=x", "wrong `state`"),
        ("iss=", "iss=x", "names the issuer"),
        ("code=", "code=x", "invalid_grant"),
    ] {
        assert_ends(
            &user.login_with(&["--url", &server.url], |callback| callback.replace(old, new)),
            3,
            words,
        );
    }
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = busy.local_addr().unwrap().port().to_string();
    let login = ["login", "--url", &server.url];
    assert_ends(&user.execute(&[&login, &["--callback-port", &port]]), 2, &format!("callback port {port}"));
    assert_ends(&user.execute(&[&login, &["--wait", "1ms"]]), 3, "nobody signed in");
    assert_eq!(user.grant(), before);
}

#[test]
fn metadata_that_cannot_be_trusted_opens_no_browser() {
    for (switch, name, words) in [
        ("--fault", "issuer-is-another", "names the issuer"),
        ("--fault", "resource-is-another", "is for"),
        ("--fault", "no-issuer-listed", "authorization_servers"),
        ("--fault", "token-endpoint-plain", "not https"),
        ("--quirk", "static-token", "--token"),
    ] {
        let ended = User::new().login(&protected(&[switch, name]).url);
        assert_ends(&ended, 3, words);
        assert_eq!(ended.stdout, "");
    }
}

#[test]
fn a_token_file_serves_only_its_own_server_and_its_damage_stays_there() {
    let (user, first, second) = (User::new(), protected(&[]), protected(&[]));
    user.login(&first.url);
    let of_first = user.token_files().remove(0);
    assert_ends(&user.run_briefly(&second.url), 3, "it wants credentials");
    user.login(&second.url);
    let of_second = user.token_files().into_iter().find(|file| *file != of_first).unwrap();
    let whole = fs::read(&of_first).unwrap();
    for damage in [&whole[..whole.len() / 2], b"\xff", &fs::read(of_second).unwrap()] {
        fs::write(&of_first, damage).unwrap();
        assert_ends(&user.run_briefly(&first.url), 2, "is damaged");
    }
    assert_eq!(user.run_briefly(&second.url).code, 0);
    user.login(&first.url);
    assert_eq!(user.run_briefly(&first.url).code, 0);
}

#[test]
fn one_token_is_not_spread_over_the_servers_of_a_config_file() {
    let (user, first, second) = (User::new(), protected(&[]), protected(&[]));
    let config = json!({"mcpServers": {"a": {"url": first.url}, "b": {"url": second.url}}});
    fs::write(user.home.path().join("host.json"), config.to_string()).unwrap();
    let run = |flags: &[&str]| -> Ended {
        let mut command = user.command(&[&BRIEF_RUN, &["--config", "host.json"], flags]);
        command.env("MCP_CONFORM_TOKEN", "Bearer reference-good-token\n").output().unwrap().into()
    };
    assert_ends(&run(&[]), 2, "--server");
    assert_eq!(run(&["--server", "b"]).code, 0);
}
