use std::fs;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use super::{
    Transcriber,
    difference::{Comparison, describe},
    patch::patched,
    save, yaml,
};
use crate::{
    case::template::quoted,
    case::{
        self,
        pattern::Pattern,
        template::{self, Rendered, Variables},
        volatile,
    },
    redact::Secrets,
};

const UUID: &str = "3f2b8c1e-9d4a-4b6f-8a2e-7c5d1e0f9b3a";
const OTHER_UUID: &str = "00000000-1111-2222-3333-444444444444";

fn secrets() -> Secrets {
    let mut secrets = Secrets::default();
    secrets.add("API_KEY", "hunter2-hunter2");
    secrets
}

fn transcriber() -> Transcriber {
    Transcriber::new(secrets())
}

fn matches(pattern: &Value, value: Value) -> bool {
    Pattern::compile(pattern, Some(&Variables::new())).unwrap().matches(&value)
}

fn sent(template: &Value, variables: Value) -> Value {
    Rendered::new(template, variables.as_object()).unwrap().value
}

pub fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "$",
        "${x}",
        "{",
        "}",
        "<string>",
        "<absent>",
        "<literal>",
        "<<",
        "\n",
        "\n",
        " ",
        "#",
        ": ",
        "- ",
        "|",
        "a",
        "word",
        "null",
        "No",
        "1",
        "0x1",
        ".5",
        "\"",
        "'",
        "\\",
        "\t",
        "\r",
        "\u{1b}",
        "\u{85}",
        "\u{2028}",
        "é",
        "😀",
        "---",
        "a line that is long enough to make its holder a block",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..5).prop_map(|pieces| pieces.concat())
}

pub fn awkward_json() -> impl Strategy<Value = Value> {
    let scalars = vec![json!(null), json!(true), json!(-1), json!(0.5), json!(1e300), json!(u64::MAX)];
    let leaf = prop_oneof![3 => awkward_text().prop_map(Value::from), 1 => prop::sample::select(scalars)];
    leaf.prop_recursive(3, 20, 4, |inner| {
        let key = prop_oneof![1 => awkward_text(), 3 => "[a-c]"];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn a_member_with_a_very_long_name_is_saved_readably() {
    let (plain, quoted) = ("k".repeat(1_100), "\u{1}".repeat(200));
    let value = json!([{&plain: {&quoted: "two\nlines", "next": [1]}, "last": 2}]);
    for text in [yaml::member("it", &value, 0), format!("it: {}", yaml::flow(&value))] {
        assert_eq!(yaml::read(&text), Some(json!({"it": value})), "{text}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), failure_persistence: None, cases: 300, ..Config::default() })]

    #[test]
    fn any_value_replays_as_itself(value in awkward_json()) {
        crate::for_fuzzers::replays_as_itself(&value);
    }

    #[test]
    fn any_saved_case_loads_and_sends_the_same_without_holding_a_secret(value in awkward_json()) {
        let params = json!({"value": value, "text": "my hunter2-hunter2", "password": "made up"});
        let case = yaml::document(&json!({"title": "Saved"}), &[json!({"send": {"params": quoted(&params)}})]);
        let folder = tempfile::tempdir().unwrap();
        let path = save(folder.path(), "found", "By chance", &case, &secrets()).unwrap();
        let text = fs::read_to_string(&path).unwrap();
        let step = case::parse(&path, &text).unwrap().1[0].message().unwrap().clone();
        prop_assert!(!text.contains("hunter2"));
        prop_assert_eq!(&sent(&step, json!({"env": {"API_KEY": "hunter2-hunter2"}}))["params"], &params);
    }

    #[test]
    fn any_bytes_replay_as_themselves(text in awkward_text(), bytes in any::<Vec<u8>>()) {
        let bytes = [text.as_bytes(), &bytes].concat();
        let chunks = template::chunks(&transcriber().raw(&bytes), Some(&Variables::new())).unwrap();
        prop_assert_eq!(chunks.concat(), bytes);
    }

    #[test]
    fn any_change_is_patched_in_between_the_comments(old in awkward_json(), new in awkward_json()) {
        let text = format!("# above\n{}\n# below\nrest: 1\n", yaml::member("it", &old, 0));
        let result = patched(&text, &json!({"it": new, "rest": 1})).unwrap_or_default();
        prop_assert!(result.starts_with("# above\n") && result.ends_with("\n# below\nrest: 1\n"), "{text}");
    }
}

#[test]
fn a_saved_case_replaces_only_an_unedited_one() {
    let folder = tempfile::tempdir().unwrap();
    let saved = |title: &str| {
        let case = format!("title: {title}\nsteps: [{{ alive: true }}]");
        save(folder.path(), "found", "By chance", &case, &Secrets::default()).unwrap()
    };
    let path = saved("First");
    assert_eq!(saved("Second"), path);

    let edited = fs::read_to_string(&path).unwrap().replace("Second", "Mine");
    fs::write(&path, &edited).unwrap();
    assert_eq!([saved("Third"), saved("Fourth")], [0; 2].map(|_| folder.path().join("found-2.yaml")));
    assert_eq!(fs::read_to_string(&path).unwrap(), edited);
}

#[test]
fn only_what_is_volatile_may_vary() {
    let answer =
        |uuid: &str, time: &str, word: &str| json!({"id": uuid, "text": format!("{word} {uuid} at {time}.")});
    let pattern = transcriber().pattern("", &answer(UUID, "2026-01-02T03:04:05.678Z", "Made"));
    assert_eq!(pattern, json!({"id": "<uuid>", "text": {"<like>": "Made <uuid> at <time>."}}));
    assert!(matches(&pattern, answer(OTHER_UUID, "8:15:00 PM", "Made")));
    assert!(!matches(&pattern, answer(OTHER_UUID, "8:15:00 PM", "Lost")));
    assert!(!matches(&pattern, answer("none", "8:15:00 PM", "Made")));
    assert!(volatile::is_like("a<...>c", "abcbc") && !volatile::is_like("a<...>c", "abcb"));
}

#[test]
fn a_long_text_is_expected_by_its_digest() {
    let image = "A".repeat(100_000);
    let pattern = transcriber().pattern("", &image.as_str().into());
    assert!(pattern.to_string().len() < 100);
    assert!(matches(&pattern, image.as_str().into()) && !matches(&pattern, (image + "B").into()));
}

#[test]
fn what_the_server_gave_out_is_quoted_from_the_new_answer() {
    let mut transcriber = transcriber();
    transcriber.learn_handles("list", &json!({"nextCursor": "2", "text": format!("made {UUID}")}));
    let template =
        transcriber.template("", &json!({"cursor": "2", "page": "2", "uri": format!("note://{UUID}")}));
    let variables = json!({"list": {"result": {"nextCursor": "b"}, "uuids": [OTHER_UUID]}});
    assert_eq!(
        sent(&template, variables),
        json!({"cursor": "b", "page": "2", "uri": format!("note://{OTHER_UUID}")})
    );
}

#[test]
fn secrets_are_left_out_and_still_replay() {
    let value = json!({"text": "$hunter2-hunter2 ${x}", "password": "correct horse"});
    let mut transcriber = transcriber();
    transcriber.learn_secrets(&value);
    let (template, pattern) = (transcriber.template("", &value), transcriber.pattern("", &value));
    let written = format!("{template}{pattern}");
    assert!(!written.contains("hunter2") && !written.contains("horse"), "{written}");

    let environment = json!({"env": {"API_KEY": "hunter2-hunter2", "PASSWORD": "correct horse"}});
    assert_eq!(sent(&template, environment), value);
    assert!(matches(&pattern, json!({"text": "$rotated ${x}", "password": "another"})));
}

#[test]
fn a_short_secret_is_known_by_its_member_and_a_schema_is_no_secret() {
    let schema = json!({"password": {"type": "string"}, "progressToken": "token-0001"});
    let value = json!({"password": "pw1", "dsn": "Server=db;Password=pw2;", "note": "pw1", "schema": schema});
    let mut transcriber = transcriber();
    transcriber.learn_secrets(&value);
    let dsn = "Server=db;Password=${env.PASSWORD_2};";
    assert_eq!(
        transcriber.template("", &value),
        json!({"password": "${env.PASSWORD}", "dsn": dsn, "note": "pw1", "schema": schema})
    );
    assert_eq!(transcriber.pattern("", &value)["password"], "<string>");
}

#[test]
fn a_diff_names_each_change_and_nothing_that_only_moved() {
    let source =
        json!({"result": {"tools": [{"name": "a", "n": "<integer>"}, {"name": "b", "n": 1}], "gone": 1}});
    let tools = json!([{"name": "new"}, {"name": "a", "n": 5}, {"name": "b", "n": 2}]);
    let answer = json!({"id": 1, "result": {"tools": tools, "isError": true}});
    let comparison = Comparison { variables: &Variables::new(), transcriber: &transcriber(), is_exact: true };
    let (revised, differences) = comparison.revise(&source, &answer);
    let expected = "result.tools.0\n  + { name: new }\nresult.tools.2.n\n  - 1\n  + 2\nresult.gone\n  - 1\nresult.isError\n  + true";
    assert_eq!(describe(&differences), expected);
    assert_eq!(revised["result"]["tools"][1]["n"], "<integer>");

    let loose = Comparison { is_exact: false, ..comparison };
    assert_eq!(loose.revise(&source, &json!({"error": {"code": 1}})).0, json!({"error": {"code": 1}}));
}

#[test]
fn any_number_of_comments_is_read_and_kept() {
    let comments = "  # a remark\n".repeat(2_000);
    let file = |number: u8| format!("{comments}steps:\n{comments}  -\n{comments}    n: {number}\n{comments}");
    assert_eq!(patched(&file(1), &json!({"steps": [{"n": 2}]})), Some(file(2)));
}

#[test]
fn a_patch_keeps_the_file_as_its_author_saved_it() {
    let file = |list: &str, text: &str| {
        format!("\u{feff}# é\nlist: # why\n{list}flow: {{ a: 'x', {text} }}   # note\n").replace('\n', "\r\n")
    };
    let old = file("- 1 # one\n- 2\n# three\n- 3\n", "b: [1, 2]");
    let new = json!({"list": [1, 3], "flow": {"a": "x", "b": [2], "c": true}});
    assert_eq!(patched(&old, &new).unwrap(), file("- 1 # one\n# three\n- 3\n", "b: [2], c: true"));
    assert_eq!(patched("a: &shared { n: 1 }\nb: *shared\n", &json!({"a": {"n": 2}, "b": {"n": 1}})), None);
}

#[test]
fn an_id_that_the_server_gave_out_replays_as_the_one_that_it_gives_then() {
    let answer = |id: &str, number: u32| {
        let text = format!("Created note {id} in a list of 7");
        json!({"content": [{"type": "text", "text": text}], "structuredContent": {"listId": number, "size": 7}})
    };
    let mut transcriber = transcriber();
    transcriber.template("", &json!({"id": "mine-1"}));
    transcriber.learn_handles("call-1", &answer("k3x9", 7));
    let pattern = transcriber.pattern("", &answer("k3x9", 7));
    assert!(matches(&pattern, answer("zz-top", 8)), "{pattern}");
    assert!(!matches(&pattern, answer("not, as the disk is full,", 8)), "{pattern}");
    assert_eq!(pattern["structuredContent"], json!({"listId": "<number>", "size": 7}));

    let request = |id: &str, number: u32| json!({"note": id, "list_id": number, "uri": format!("list://{number}"), "limit": 7});
    let template = transcriber.template("", &request("k3x9", 7));
    let variables = json!({"call-1": {"ids": case::ids::of_result(&answer("a0b1", 8))}});
    assert_eq!(sent(&template, variables), request("a0b1", 8));

    let echo = json!({"structuredContent": {"id": "mine-1", "role_id": "admin"}});
    transcriber.learn_handles("call-2", &echo);
    assert_eq!(transcriber.pattern("", &echo), echo);
}

#[test]
fn a_part_of_a_time_is_not_taken_for_the_id_that_it_equals() {
    let answer = |text: &str| json!({"content": [{"type": "text", "text": text}]});
    let mut transcriber = transcriber();
    transcriber.learn_handles("call-1", &answer("Created note 8"));
    transcriber.template("", &json!({"id": 8}));
    let pattern = transcriber.pattern("", &answer("Note 8 was created at 8/8/2026, 8:08:08 PM"));
    assert!(matches(&pattern, answer("Note 9 was created at 1/2/2027, 10:11:12 AM")), "{pattern}");
}
