use std::collections::BTreeSet;

use serde_json::json;

use crate::modes::bench::{
    plan::UNIQUE,
    scenario::{Scenario, load},
};

const SCENARIO: &str = r#"sessions: 2
warmup: 0
stages:
  - { duration: 2s, rate: 100 }
requests:
  - tool: search
    weight: 3
    args: { query: "${word} $${x}", limit: "${limit}", key: "k${unique}" }
    vary: { word: [a, b], limit: { from: 1, to: 3 } }
  - method: tools/list
thresholds: [p99<50ms]
"#;

fn read(text: &str) -> Result<Scenario, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mix.yaml");
    std::fs::write(&path, text).unwrap();
    load(&path).map_err(|message| message.rsplit_once("mix.yaml").unwrap().1.to_owned())
}

#[test]
fn a_scenario_has_every_combination_however_it_was_saved() {
    let scenario = read(SCENARIO).unwrap();
    let variants = &scenario.requests[0].variants;
    assert_eq!(variants[0]["arguments"], json!({"query": "a ${x}", "limit": 1, "key": format!("k{UNIQUE}")}));
    assert_eq!(BTreeSet::from_iter(variants.iter().map(ToString::to_string)).len(), 6);
    assert_eq!(read(&format!("\u{feff}# mine\n\n{SCENARIO}\n").replace('\n', "\r\n")).unwrap(), scenario);
}

#[test]
fn a_mistake_gets_its_line_and_cause() {
    for (right, wrong, place, cause) in [
        ("weight", "wieght", ":7:", "wieght"),
        ("weight: 3", "weight: 0", ":6:", "at least 1"),
        ("rate: 100", "rate: 0", ":4:", "above zero"),
        ("2s", "soon", ":4:", "`duration`"),
        ("sessions: 2", "sessions: 0", ":1:", "from 1 to"),
        ("${word}", "${wrod}", ":6:", "wrod"),
        ("${word}", "word", ":6:", "not used"),
        ("to: 3", "to: 9223372036854775807", ":6:", "combinations"),
        ("to: 3", "to: 0", ":6:", "no value"),
        ("[a, b]", "a", ":", "a list, or a range"),
        ("tool: search", "tool: ${word}", ":6:", "cannot vary"),
        ("method: tools/list", "method: initialize", ":10:", "sent once"),
        ("method: tools/list", "name: nothing", ":10:", "either `tool` or `method`"),
        ("50ms", "50", ":11:", "unit"),
        ("warmup: 0", "format_version: 2\nnovelty: 1", ": ", "newer"),
        ("warmup: 0", "sessions: 3", ":2:", "sessions"),
    ] {
        let message = read(&SCENARIO.replace(right, wrong)).unwrap_err();
        assert!(message.starts_with(place) && message.contains(cause), "{wrong}: {message}");
    }
    assert!(read("").is_err() && read("requests: []").unwrap_err().contains("from 1 to"));
}
