mod each_host;

use tempfile::tempdir;

use super::*;
use crate::config::{ConfigError, source::MAX_BYTES, testing::*};

const EVERY_KIND: &str = r#"{
  "mcpServers": {
    "local": { "command": "node", "args": ["a.js", 80], "env": { "KEY": "${TOKEN}", "N": 1 } },
    "remote": {
      "type": "http", "url": "${BASE:-http://127.0.0.1:1}/mcp",
      "headers": { "Authorization": "Bearer ${env:TOKEN}" },
      "oauth": { "clientId": "id", "callbackPort": 8080, "scopes": "a b", "authServerMetadataUrl": "https://a.test/m" }
    },
    "off": { "disabled": true, "command": "${UNSET}" },
    "inside": { "type": "sdk" }
  }
}"#;

fn load_text(text: impl AsRef<[u8]>, only: Option<&str>) -> Result<Vec<HostServer>> {
    let folder = tempdir().unwrap();
    load(&write(&folder, "host.json", text), only, &environment)
}

fn entries(servers: Result<Vec<HostServer>>) -> Vec<Entry> {
    servers.unwrap().into_iter().map(|server| server.entry.unwrap()).collect()
}

/// That of the file, or else of its first entry.
fn error_of(servers: Result<Vec<HostServer>>) -> Option<ConfigError> {
    servers.map_or_else(Some, |servers| servers.into_iter().find_map(|server| server.entry.err()))
}

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn spawn(command: &str, args: &[&str], env: &[(&str, &str)], cwd: Option<&Path>) -> Entry {
    Entry::Spawn {
        command: command.into(),
        args: args.iter().map(|&word| word.into()).collect(),
        env: pairs(env),
        cwd: cwd.map(Path::to_owned),
    }
}

#[test]
fn reads_every_kind_of_entry() {
    let servers = load_text(EVERY_KIND, None).unwrap();
    assert_eq!(servers[0].substituted, pairs(&[("TOKEN", SECRET)]));
    let remote = Entry::Remote {
        url: "http://127.0.0.1:1/mcp".into(),
        headers: pairs(&[("Authorization", "Bearer s3cret-value")]),
        transport: Some("http".into()),
        oauth: Some(OAuthClient {
            client_id: Some("id".into()),
            client_secret: None,
            callback_port: Some(8080),
            resource: None,
            metadata_url: Some("https://a.test/m".into()),
            scopes: vec!["a".into(), "b".into()],
        }),
    };
    let local = spawn("node", &["a.js", "80"], &[("KEY", SECRET), ("N", "1")], None);
    assert_eq!(entries(Ok(servers)), [local, remote, DISABLED, Entry::Skipped(entry::IN_PROCESS)]);
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let untidy = EVERY_KIND
        .replace("\"local\": {", "// note\n\n\"local\": { /* note */ \"alwaysAllow\": [], \"cwd\": null,")
        .replace("80]", "80,],")
        .replace(",,", ",")
        .replace("\"sdk\" }", "\"SDK\", },")
        .replace("mcpServers", "mcpservers");
    assert_eq!(entries(load_text(with_bom_and_crlf(&untidy), None)), entries(load_text(EVERY_KIND, None)));
}

#[test]
fn a_path_or_a_scope_in_an_entry_is_not_its_command_or_its_oauth_scope() {
    let text = r#"{"mcpServers": {"a": {"command": "x", "path": "y"}, "b": {"url": "http://a.test", "scope": "project"}}}"#;
    let remote = Entry::Remote { url: "http://a.test".into(), headers: vec![], transport: None, oauth: None };
    assert_eq!(entries(load_text(text, None)), [spawn("x", &[], &[], None), remote]);
}

#[test]
fn finds_servers_in_every_layout() {
    for text in [
        r#"{"servers": {"a": {"command": "x"}}}"#,
        r#"{"mcpServers": [{"name": "a", "command": "x"}]}"#,
        r#"{"editor.tabSize": 2, "mcp": {"servers": {"a": {"command": "x"}}}}"#,
        r#"{"mcp.servers": {"a": {"type": "stdio", "command": "x"}}}"#,
        r#"{"servers": {"b": {"command": "${UNSET}"}, "c": 1, "a": {"command": "x"}}}"#,
    ] {
        assert_eq!(entries(load_text(text, Some("a"))), [spawn("x", &[], &[], None)]);
    }
}

#[test]
fn an_editors_file_belongs_to_the_folder_above() {
    let folder = tempdir().unwrap();
    let env_file = "# note\nexport A = 1 # note\n\nB=\"x\\n\\\"y\"\nC='p\n#q'\nD=old\nE=\n";
    write(&folder, ".env", with_bom_and_crlf(env_file));
    let text = r#"{"inputs": [{"id": "mode", "default": "fast"}], "servers": {
        "a": {"command": "${workspaceFolder}/x", "args": ["${input:mode}"], "envFile": ".env", "env": {"D": "${input:api-key}"}},
        "b": {"command": "x", "cwd": "sub"},
        "c": {"type": "http", "url": "http://127.0.0.1:1", "auth": {"CLIENT_ID": "id"}}}}"#;
    let path = write(&folder, ".vscode/mcp.json", text);
    let root = folder.path();
    let env = [("A", "1"), ("B", "x\n\"y"), ("C", "p\n#q"), ("D", "typed-in"), ("E", "")];
    let oauth = Some(OAuthClient { client_id: Some("id".into()), ..OAuthClient::default() });
    let expected = [
        spawn(&format!("{}/x", root.display()), &["fast"], &env, Some(root)),
        spawn("x", &[], &[], Some(&root.join("sub"))),
        Entry::Remote { url: "http://127.0.0.1:1".into(), headers: vec![], transport: None, oauth },
    ];
    assert_eq!(entries(load(&path, None, &environment)), expected);

    write(&folder, ".env", format!("A=1\n{SECRET}\nB=2"));
    assert_error(&error_of(load(&path, None, &environment)).unwrap(), Some(2), "expected NAME=value");
}

#[test]
fn the_enclosing_claude_code_project_wins() {
    let folder = tempdir().unwrap();
    let text = r#"{"mcpServers": {"a": {"command": "user"}, "b": {"command": "user"}}, "projects": {
        "/code": {"mcpServers": {"outer": {"command": "x"}}},
        "/code/app": {"mcpServers": {"a": {"command": "own"}}, "disabledMcpServers": ["b"]}}}"#;
    let on_drive =
        |text: &str| if cfg!(windows) { text.replace("/code", "C:/code") } else { text.to_owned() };
    let path = write(&folder, ".claude.json", on_drive(text));
    let load_from = |current| entries(load_in(Path::new(&on_drive(current)), &path, None, &environment));
    let own = spawn("own", &[], &[], Some(Path::new(&on_drive("/code/app"))));
    assert_eq!(load_from("/code/app/src"), [DISABLED, own]);
    assert_eq!(load_from("/elsewhere"), vec![spawn("user", &[], &[], None); 2]);
}

#[test]
fn a_bad_entry_is_named_with_its_line() {
    for (entry, cause) in [
        (r#"{"command": "x" "args": []}"#, "Expected comma"),
        (r#"{"command": "x", "args": ["a" "b"]}"#, "Expected comma"),
        (r#"{"command": "${UNSET}"}"#, "server `a`: the variable UNSET is not set"),
        (r#"{"command": "x", "args": "-v"}"#, "args: expected a list"),
        (r#"{"command": "x", "env": {"K": ["s3cret-value"]}}"#, "K: expected a string"),
        (r#"{"command": "x", "command": "y"}"#, "already given on line 2"),
        (r#"{"command": " "}"#, "`command` is empty"),
        (r#"{"command": "x", "url": "y"}"#, "add a `type`"),
        ("{}", "needs a `command` or a `url`"),
        (r#"{"type": "sse"}"#, "needs a `url`"),
        (r#"{"type": "grpc"}"#, "expected stdio, http"),
        (r#"{"url": "localhost:1/${TOKEN}"}"#, "starts with http://"),
        (r#"{"url": "ws://a.test", "headers": {"K": "${TOKEN}\nx"}}"#, "line breaks"),
        (r#"{"url": "ws://a.test", "headers": {"K: s3cret-value": ""}}"#, "header name"),
        (r#"{}, "a": {}"#, "`a` is already defined on line 2"),
    ] {
        let text = with_bom_and_crlf(&format!("{{\"servers\": {{\n\"a\": {entry}\n}}}}"));
        assert_error(&error_of(load_text(text, None)).unwrap(), Some(2), cause);
    }
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let deep = "[".repeat(100_000);
    for (content, line, cause) in [
        (&b""[..], None, "is empty"),
        (b" // nothing\n", None, "is empty"),
        (b"{}", None, "lists no servers"),
        (b"[]", Some(1), "expected an object"),
        (b"\xff\xfe{\0}\0", None, "UTF-16"),
        (b"{\0}\0", None, "UTF-16"),
        (b"{\n\xe9}", Some(2), "not valid UTF-8"),
        (br#"{"servers": [{"command": "x"}]}"#, Some(1), "a `name`"),
        (deep.as_bytes(), Some(1), "nesting depth"),
    ] {
        assert_error(&load_text(content, None).unwrap_err(), line, cause);
    }
    let unknown = load_text(EVERY_KIND, Some("nope")).unwrap_err();
    assert_error(&unknown, None, "it has: local, remote, off, inside");

    let folder = tempdir().unwrap();
    let large = folder.path().join("large.json");
    std::fs::File::create(&large).unwrap().set_len(MAX_BYTES + 1).unwrap();
    for (path, cause) in
        [(folder.path(), "directory"), (&large, "16 MiB"), (&folder.path().join("absent"), "os error 2")]
    {
        assert_error(&load(path, None, &environment).unwrap_err(), None, cause);
    }
}

#[test]
fn damage_never_panics() {
    assert_survives_damage(EVERY_KIND, |bytes| error_of(load_text(bytes, None)));
}
