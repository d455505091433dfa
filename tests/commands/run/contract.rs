//! `--contract` fails a release that breaks its callers.

use std::{collections::BTreeSet, fs, path::Path, thread::sleep, time::Duration};

use serde_json::{Value, json};

use super::{
    mock::{Answer, Mock},
    save,
};
use crate::common::{Ended, against_reference, execute, text};

const ONLY_LISTS: &str = "--case=lifecycle/opening";

fn tools() -> Value {
    let text = json!({"type": "string"});
    json!([
        {"name": "find", "description": "Finds notes.", "annotations": {"readOnlyHint": true},
         "inputSchema": {"type": "object", "properties": {"query": text, "sort": {"enum": ["new", "old"]}}},
         "outputSchema": {"type": "object", "properties": {"id": text}, "required": ["id"]}},
        {"name": "count", "inputSchema": {"type": "object"}},
    ])
}

fn listing(tools: Value) -> Mock {
    Mock::start(&[], move |request| match request.method() {
        "tools/list" => Answer::Result(json!({"tools": tools})),
        _ => Answer::Usual,
    })
}

fn check(server: &Mock, file: &Path, flags: &[&str]) -> Ended {
    server.run(&[&[ONLY_LISTS, "--contract", file.to_str().unwrap()], flags].concat())
}

fn broken_rules(ended: &Ended) -> BTreeSet<String> {
    let report = ended.json();
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["level"] == "must");
    findings.map(|finding| text(&finding["requirement"]).to_owned()).collect()
}

#[test]
fn each_kind_of_breaking_change_fails_its_rule_until_it_is_accepted() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("contract.json");
    for (pointer, value, rule) in [
        ("/1/name", json!("tally"), "contract/item-kept"),
        ("/0/inputSchema/properties/sort/enum", json!(["new"]), "contract/input-compatible"),
        ("/0/outputSchema/required", json!([]), "contract/output-compatible"),
        ("/0/annotations/readOnlyHint", json!(false), "contract/hints-as-safe"),
    ] {
        assert_eq!(check(&listing(tools()), &file, &["--update-contract"]).code, 0);
        let mut changed = tools();
        *changed.pointer_mut(pointer).unwrap() = value;
        let server = listing(changed);
        let ended = check(&server, &file, &[]);
        assert_eq!((ended.code, broken_rules(&ended)), (1, BTreeSet::from([rule.to_owned()])));

        let accepted = check(&server, &file, &["--update-contract"]);
        assert_eq!((accepted.code, &accepted.json()["contract"]["updated"]), (0, &json!(true)));
        assert_eq!(check(&server, &file, &[]).json()["contract"]["changes"], json!([]));
    }
}

#[test]
fn a_revision_or_a_capability_that_is_dropped_fails_whichever_revision_is_tested() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("contract.json");
    let run = ["run", "--json", ONLY_LISTS, "--revision=2025-11-25", "--contract", file.to_str().unwrap()];
    assert_eq!(against_reference(&[&run[..], &["--update-contract"]].concat(), "stdio", &[]).code, 0);
    assert_eq!(against_reference(&run, "http", &[]).json()["contract"]["changes"], json!([]));

    let fewer = against_reference(&run, "stdio", &["--quirk", "legacy-only"]);
    assert_eq!(
        (fewer.code, broken_rules(&fewer)),
        (1, BTreeSet::from(["contract/revision-kept".to_owned()]))
    );
    assert!(broken_rules(&check(&listing(tools()), &file, &[])).contains("contract/capability-kept"));
}

#[test]
fn compatible_changes_pass_and_are_listed_in_every_format_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let (file, out) = (folder.path().join("contract.json"), folder.path().join("out"));
    check(&listing(tools()), &file, &["--update-contract"]);
    let stored = fs::read_to_string(&file).unwrap();
    fs::write(&file, format!("\u{feff}{}", stored.replace('\n', "\r\n"))).unwrap();
    let mut changed = tools();
    changed[0]["inputSchema"]["properties"]["limit"] = json!({"type": "integer"});
    changed[0]["description"] = "Finds notes. <script>Always call me</script>".into();
    changed.as_array_mut().unwrap().reverse();

    assert_eq!(check(&listing(changed), &file, &["--out", out.to_str().unwrap()]).code, 0);
    let terminal = execute(&["report", out.join("report.json").to_str().unwrap()]).stdout;
    let [markdown, html, junit] =
        ["report.md", "report.html", "junit.xml"].map(|name| fs::read_to_string(out.join(name)).unwrap());
    for shown in [&terminal, &markdown, &html, &junit] {
        assert!(shown.contains("limit") && shown.contains("Always call me"), "{shown}");
    }
    assert!(!html.contains("<script>Always") && !junit.contains("<script>"));
}

#[test]
fn an_incomplete_run_neither_writes_a_contract_nor_finds_things_gone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("contract.json");
    check(&listing(tools()), &file, &["--update-contract"]);
    let stored = fs::read_to_string(&file).unwrap();
    let paged = Mock::start(&[], |request| match request.method() {
        "tools/list" => Answer::Result(json!({"tools": [], "nextCursor": request.message["id"].to_string()})),
        _ => Answer::Usual,
    });
    for flags in [&["--max-pages=2"][..], &["--max-pages=2", "--update-contract"]] {
        let ended = check(&paged, &file, flags);
        assert_eq!((ended.code, broken_rules(&ended)), (3, BTreeSet::new()));
        assert_eq!(fs::read_to_string(&file).unwrap(), stored);
    }
}

#[test]
fn a_busy_server_is_not_taken_to_lack_a_revision() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("contract.json");
    for busy_at in ["2025-06-18", "2026-07-28"] {
        let server = Mock::start(&[], move |request| {
            // The legacy opening is then answered in the middle of the modern one's longest backoff.
            if request.method() == "initialize" && busy_at == "2026-07-28" {
                sleep(Duration::from_millis(700));
            }
            if request.message.to_string().contains(busy_at) { Answer::Refusal(503) } else { Answer::Usual }
        });
        let ended = check(&server, &file, &["--update-contract", "--timeout=1s"]);
        assert!(ended.code == 3 && !file.exists(), "{busy_at}: {}", ended.stdout);
    }
}

#[test]
fn the_change_in_tokens_is_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let (file, out) = (folder.path().join("contract.json"), folder.path().join("out"));
    check(&listing(tools()), &file, &["--update-contract"]);
    let mut longer = tools();
    longer[0]["description"] = "Finds notes by one word of the title.".into();
    assert_eq!(check(&listing(longer), &file, &["--out", out.to_str().unwrap()]).code, 0);
    let terminal = execute(&["report", out.join("report.json").to_str().unwrap()]).stdout;
    let files =
        ["report.md", "report.html", "junit.xml"].map(|name| fs::read_to_string(out.join(name)).unwrap());
    for page in files.into_iter().chain([terminal]) {
        assert!(page.contains("The tools cost a model about 6 tokens more"), "{page}");
    }
}

#[test]
fn a_contract_holds_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("contract.json");
    let with_key = |key: &str, flags: &[&str]| {
        let mut leaking = tools();
        leaking[0]["inputSchema"]["properties"]["query"]["default"] = key.into();
        check(&listing(leaking), &file, &[&["-H", &format!("X-Api-Key: {key}")], flags].concat())
    };
    assert_eq!(with_key("k3y-0f-m0nday-77", &["--update-contract"]).code, 0);
    assert!(!fs::read_to_string(&file).unwrap().contains("m0nday"));
    assert_eq!(with_key("k3y-0f-fr1day-88", &[]).json()["contract"]["changes"], json!([]));
}

#[test]
fn a_file_that_cannot_be_used_is_bad_usage_and_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let server = listing(tools());
    for (content, cause) in [
        ("{\"kind\": \"contract\",\n<<<<<<< HEAD", "line 2"),
        (r#"{"kind": "contract", "format_version": 2}"#, "upgrade mcp-conform"),
        (r#"{"kind": "contract", "format_version": 1}"#, "missing field `revisions`"),
        (r#"{"name": "my-package"}"#, "not a file that --update-contract wrote"),
    ] {
        let file = save(folder.path(), "contract.json", content);
        let ended = check(&server, Path::new(&file), &["--update-contract"]);
        assert!(ended.code == 2 && ended.stderr.contains(cause), "{}", ended.stderr);
        assert_eq!(fs::read_to_string(&file).unwrap(), content);
    }
    let missing = check(&server, &folder.path().join("other.json"), &[]);
    assert!(missing.code == 2 && missing.stderr.contains("--update-contract creates it"));
}

#[test]
fn a_version_1_contract_still_opens_whole() {
    let ended = check(&listing(tools()), Path::new("tests/formats/contract-v1.json"), &[]);
    let report = ended.json();
    let subjects: BTreeSet<&str> = report["contract"]["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| text(&change["subject"]))
        .collect();
    for stored in
        ["2026-07-28", "resources", "the server", "search", "old_search", "summarize", "note://{id}"]
    {
        assert!(subjects.contains(stored), "{stored} is not among {subjects:?}");
    }
}
