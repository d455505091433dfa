//! A file of each host, in the shape that its documents show.

use serde_json::{Value, json};

use super::*;

/// The first server of a file at `name` in a project, in a line: `ROOT` is the project, and `HERE` the current folder.
fn read(name: &str, text: &str) -> String {
    let folder = tempdir().unwrap();
    write(&folder, "key.txt", "from-file\n");
    write(&folder, ".env", "OWN=from-dotenv\n");
    let path = write(&folder, name, with_bom_and_crlf(text));
    let server = match load_in(Path::new("HERE"), &path, None, &environment) {
        Ok(mut servers) => servers.remove(0),
        Err(error) => return format!("file error on line {:?}: {}", error.line, error.cause),
    };
    let joined = |pairs: Vec<(String, String)>| {
        pairs.iter().map(|(name, value)| format!(" {name}={value}")).collect::<String>()
    };
    let mut line = match server.entry {
        Ok(Entry::Spawn { command, args, env, cwd }) => {
            let cwd = cwd.map(|cwd| format!(" in {}", cwd.display())).unwrap_or_default();
            format!("{command} {args:?}{}{cwd}", joined(env))
        }
        Ok(Entry::Remote { url, headers, transport, .. }) => {
            format!("{} {url}{}", transport.unwrap_or("any".into()), joined(headers))
        }
        Ok(Entry::Skipped(why)) => format!("skipped: {why}"),
        Err(error) => format!("entry error on line {:?}: {}", error.line, error.cause),
    };
    line.extend(
        ["read", "write", "wipe.all"]
            .iter()
            .filter(|tool| !server.tools.allows(tool))
            .map(|tool| format!(" -{tool}")),
    );
    let slashed = |text: &str| text.replace(r"\\", "/").replace('\\', "/");
    slashed(&line).replace(&slashed(&folder.path().display().to_string()), "ROOT").replace('"', "'")
}

#[track_caller]
fn assert_reads(name: &str, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let found = read(name, text);
        let is_right =
            expected.strip_suffix('…').map_or(found == *expected, |start| found.starts_with(start));
        assert!(is_right, "{text}\nis read as\n{found}");
    }
}

#[test]
fn gemini_cli() {
    assert_reads(
        ".gemini/settings.json",
        &[
            (
                r#"{"mcpServers": {"a": {"httpUrl": "http://a.test", "url": "http://b.test", "headers": {"K": "Bearer $TOKEN"}}}}"#,
                "http http://a.test K=Bearer s3cret-value",
            ),
            (
                r#"{"mcpServers": {"a": {"command": "sh", "args": ["echo $UNSET ${TOKEN} $INDIRECT"], "includeTools": ["read(x)", "write"], "excludeTools": ["write"]}}}"#,
                "sh ['echo $UNSET s3cret-value ${TOKEN}'] in ROOT -write -wipe.all",
            ),
            (
                r#"{"mcpServers": {"a": {"command": "x", "includeTools": []}}}"#,
                "x [] in ROOT -read -write -wipe.all",
            ),
            (
                r#"{"tools": {"exclude": ["mcp_a_write", "mcp_b_read"]}, "mcpServers": {"a": {"command": "x"}}}"#,
                "x [] in ROOT -write",
            ),
            (
                r#"{"mcp": {"allowed": ["b"]}, "mcpServers": {"a": {"command": "x"}}}"#,
                "skipped: it is disabled",
            ),
            (
                r#"{"mcp": {"allowed": [], "excluded": ["b"]}, "mcpServers": {"a": {"command": "x"}}}"#,
                "x [] in ROOT",
            ),
            (
                r#"{"tools": {"sandbox": "docker"}, "mcpServers": {"a": {"command": "x"}}}"#,
                "entry error on line Some(1): server `a`: `tools.sandbox` runs it in a sandbox…",
            ),
        ],
    );
    assert_reads(
        "gemini-extension.json",
        &[(
            r#"{"excludeTools": ["write"], "mcpServers": {"a": {"command": "${extensionPath}${/}x", "cwd": "${extensionPath}"}}}"#,
            "ROOT/x [] in ROOT -write",
        )],
    );
}

#[test]
fn codex() {
    assert_reads(
        ".codex/config.toml",
        &[
            (
                "model = 'x'\n[mcp_servers.z]\ncommand = 'x' # mine\nargs = ['${TOKEN}', 1]\nenabled_tools = ['read', 'write']\ndisabled_tools = ['write']\n[mcp_servers.z.env]\nK = '$V'\n[mcp_servers.z.tools.read]\napproval_mode = 'auto'\n[mcp_servers.a]\n",
                "x ['${TOKEN}', '1'] K=$V in ROOT -write -wipe.all",
            ),
            (
                "[mcp_servers.a]\nurl = 'http://a.test'\nbearer_token_env_var = 'TOKEN'\nhttp_headers = {A = '1', B = '2'}\nenv_http_headers = {A = 'SPACED', C = 'UNSET'}",
                "any http://a.test B=2 A=two words Authorization=Bearer s3cret-value",
            ),
            (
                "[mcp_servers.a]\nurl = 'http://a.test'\nbearer_token_env_var = 'UNSET'",
                "entry error on line Some(3): server `a`: the variable UNSET is not set",
            ),
            ("[mcp_servers.a]\ncommand = 'x'\nenabled = false", "skipped: it is disabled"),
            ("[mcp_servers.a]\ncommand = x", "file error on line Some(2): invalid TOML…"),
        ],
    );
}

#[test]
fn windsurf_and_others_like_claude_desktop() {
    assert_reads(
        "mcp_config.json",
        &[
            (
                r#"{"mcpServers": {"a": {"serverUrl": "http://a.test", "headers": {"K": "${file:key.txt}"}, "disabledTools": ["write"]}}}"#,
                "any http://a.test K=from-file -write",
            ),
            (
                r#"{"mcpServers": {"a": {"command": "x", "args": ["Authorization:${AUTH}"], "env": {"AUTH": "Bearer y"}}}}"#,
                "x ['Authorization:${AUTH}'] AUTH=Bearer y",
            ),
            (r#"{"mcpServers": {"a": {"command": "x", "env": {"AUTH": "${AUTH}"}}}}"#, "entry error…"),
            (r#"{"mcpServers": {"a": {"command": "x", "tools": ["*"], "sandboxEnabled": false}}}"#, "x []"),
            (
                r#"{"servers": {"a": {"command": "x", "sandboxEnabled": true}}}"#,
                "entry error on line Some(1): server `a`: `sandboxEnabled` runs it in a sandbox…",
            ),
            (
                r#"{"name": "io.test/a", "packages": []}"#,
                "file error on line None: is a server.json of the MCP registry…",
            ),
        ],
    );
    assert_reads("a.mcpb", &[("PK", "file error on line None: is a packed bundle…")]);
}

#[test]
fn zed() {
    let with = |agent: &str| {
        format!(r#"{{"agent": {agent}, "context_servers": {{"a": {{"command": "x", "args": ["${{A}}"]}}}}}}"#)
    };
    assert_reads(
        ".zed/settings.json",
        &[
            (
                &with(
                    r#"{"tool_permissions": {"tools": {"mcp:a:write": {"default": "deny"}, "mcp:b:read": {"default": "deny"}}}}"#,
                ),
                "x ['${A}'] in ROOT -write",
            ),
            (
                &with(
                    r#"{"default_profile": "p", "profiles": {"p": {"context_servers": {"a": {"tools": {"read": true}}}}}}"#,
                ),
                "x ['${A}'] in ROOT -write -wipe.all",
            ),
            (
                r#"{"context_servers": {"a": {"command": {"path": "x", "args": ["y"], "env": {"K": "v"}}}}}"#,
                "x ['y'] K=v in ROOT",
            ),
            (r#"{"context_servers": {"a": {"settings": {}}}}"#, "skipped: its command is not in the file…"),
        ],
    );
}

#[test]
fn opencode() {
    assert_reads(
        "opencode.jsonc",
        &[
            (
                r#"{"mcp": {"my.a": {"type": "local", "command": ["x", "{env:TOKEN}"], "environment": {"K": "{file:key.txt}"}}}, "tools": {"my_a_*": false, "my_a_w?ite": true}}"#,
                "x ['s3cret-value'] K=from-file in ROOT -read -wipe.all",
            ),
            (
                r#"{"mcp": {"a": {"type": "remote", "url": "http://a.test", "oauth": false}}, "permission": {"a_wipe_all": "deny", "a_read": "ask", "bash": {"rm *": "deny"}}}"#,
                "any http://a.test -wipe.all",
            ),
            (
                r#"{"mcp": {"timeout": 5, "servers": {"a": {"type": "local", "command": ["x"]}}}}"#,
                "x [] in ROOT",
            ),
        ],
    );
}

#[test]
fn continue_dev() {
    assert_reads(
        ".continue/mcpServers/a.yaml",
        &[
            (
                "name: A\nmcpServers:\n  - name: a\n    command: x\n    args:\n      - -y\n      - on\n    env:\n      K: ${{ secrets.OWN }} ${{secrets.TOKEN}}",
                "x ['-y', 'on'] K=from-dotenv s3cret-value in ROOT",
            ),
            (
                "mcpServers:\n  - {name: a, type: streamable-http, url: 'http://a.test', requestOptions: {headers: {K: v}}}",
                "http http://a.test K=v",
            ),
            ("mcpServers:\n  - uses: owner/block", "skipped: its command is not in the file…"),
            (
                "# é\nmcpServers:\n  - name: a\n    command: x\n    args: y",
                "entry error on line Some(5): server `a`: args: expected a list",
            ),
            ("mcpServers:\n  - name: a\n command: s3cret-value", "file error on line Some(3): invalid YAML…"),
            (&"[".repeat(100_000), "file error…"),
            ("# nothing", "file error on line None: is empty…"),
        ],
    );
}

#[test]
fn goose() {
    assert_reads(
        "config.yaml",
        &[
            (
                "extensions:\n  a:\n    type: stdio\n    cmd: x\n    args: [$TOKEN]\n    envs: {K: $V}\n    env_keys: [token]\n    available_tools: [read]\n    description: null",
                "x ['$TOKEN'] K=$V token=s3cret-value -write -wipe.all",
            ),
            (
                "extensions:\n  a: {type: streamable_http, uri: 'http://a.test', env_keys: [TOKEN], headers: {K: '${ TOKEN } $SPACED'}, available_tools: []}",
                "http http://a.test K=s3cret-value $SPACED",
            ),
            ("GOOSE_MODE: chat\nextensions:\n  a: {type: stdio, cmd: x}", "x [] -read -write -wipe.all"),
            ("extensions:\n  developer: {type: builtin, enabled: true}", "skipped: it runs inside its host…"),
            (
                "extensions:\n  a: {type: streamable_http, uri: 'http://a.test', socket: /run/a}",
                "entry error…",
            ),
        ],
    );
}

#[test]
fn claude_code_plugins() {
    let started = "ROOT/x [] CLAUDE_PLUGIN_ROOT=ROOT CLAUDE_PROJECT_DIR=HERE";
    assert_reads(
        ".mcp.json",
        &[
            (r#"{"a": {"command": "${CLAUDE_PLUGIN_ROOT}/x"}}"#, started),
            (r#"{"mcpServers": {"a": {"command": "${CLAUDE_PLUGIN_ROOT}/x"}}}"#, started),
        ],
    );
    assert_reads(
        ".claude-plugin/plugin.json",
        &[
            (
                r#"{"userConfig": {"name": {"default": "x"}}, "mcpServers": {"a": {"command": "${CLAUDE_PLUGIN_ROOT}/${user_config.name}"}}}"#,
                started,
            ),
            (
                r#"{"mcpServers": "./servers.json"}"#,
                "file error on line None: has its servers in another file; give that one: ./servers.json",
            ),
        ],
    );
}

#[test]
fn mcpb() {
    let manifest = |config: Value, more: Value| {
        let mut manifest = json!({"manifest_version": "0.3", "name": "a", "server": {"mcp_config": config}, "user_config": {
            "folders": {"multiple": true, "default": ["${HOME}/a", "b"]}, "api_key": {"required": true}, "other": {"required": true}, "spare": {}}});
        manifest.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        manifest.to_string()
    };
    let args = ["${__dirname}/x", "${user_config.folders}", "${user_config.spare}", "${TOKEN}"];
    assert_reads(
        "manifest.json",
        &[
            (
                &manifest(
                    json!({"command": "node", "args": args, "env": {"K": "${user_config.api_key}"}}),
                    json!({}),
                ),
                "node ['ROOT/x', '/home/user/a', 'b', '${user_config.spare}', '${TOKEN}'] K=typed-in in ROOT",
            ),
            (
                &manifest(
                    json!({"command": "x", "args": ["y"], "platform_overrides": {bundle::PLATFORM: {"command": "z"}}}),
                    json!({}),
                ),
                "z ['y'] in ROOT",
            ),
            (
                &manifest(json!({"command": "${user_config.other}"}), json!({})),
                "entry error on line Some(1): server `a`: the host would ask for `other`; supply it in the environment variable MCP_INPUT_OTHER",
            ),
            (
                &manifest(json!({"command": "x"}), json!({"compatibility": {"platforms": ["aix"]}})),
                "entry error on line Some(1): server `a`: it runs only on aix",
            ),
        ],
    );
}
