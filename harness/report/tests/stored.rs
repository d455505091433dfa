//! The files that users keep: the published schema, and a sample of each format ever written.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::samples::*;
use crate::report::{baseline::Baseline, diff::Diff, document::Document, model::Verdict, render};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn load<T>(bytes: impl AsRef<[u8]>, open: fn(&Path) -> Result<T, String>) -> Result<T, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    open(file.path())
}

#[test]
fn the_published_schema_is_current() {
    let (path, schema) =
        (in_repository("schemas/report.schema.json"), render::json(&schemars::schema_for!(Document)));
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::write(&path, &schema).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap().lines().eq(schema.lines()),
        "run the tests with UPDATE_SCHEMAS=1"
    );
}

#[test]
fn reports_match_the_schema() {
    let validator = jsonschema::validator_for(&json!(schemars::schema_for!(Document))).unwrap();
    let several = Document::of_servers([("a".to_owned(), failing())].into());
    for document in [failing().into(), untestable().into(), several] {
        let mut value = json!(document);
        validator.validate(&value).unwrap();
        value["verdict"] = "fine".into();
        assert!(!validator.is_valid(&value));
    }
}

#[test]
fn version_1_files_still_open() {
    let report = Document::load(&in_repository("tests/formats/report-v1.json")).unwrap();
    assert_eq!((report.verdict(), report.reports()[0].findings.len()), (Verdict::Fail, 4));
    let servers = Document::load(&in_repository("tests/formats/servers-v1.json")).unwrap();
    assert_eq!((servers.verdict(), servers.reports().len()), (Verdict::Untestable, 2));
    let same = failing().into();
    let diff = Diff::between(&report, &same, None, 0.2);
    assert_eq!((diff.unchanged.len(), diff.new.len(), diff.fixed.len()), (4, 0, 0));
}

#[test]
fn a_baseline_of_each_version_still_opens() {
    let mut report = with(&[(SHAPE, "forecast")]);
    report.findings[0].detail = "result.content".into();
    report.findings[0].update_fingerprint();
    for version in [1, 2] {
        let baseline =
            Baseline::load(&in_repository(&format!("tests/formats/baseline-v{version}.toml"))).unwrap();
        assert_eq!(decided(report.clone(), Some(&baseline)).verdict, Verdict::Pass, "version {version}");
    }
}

#[test]
fn files_open_as_editors_save_them() {
    let resaved = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let mut report = json!(failing());
    report["added_later"] = true.into();
    assert_eq!(json!(load(resaved(format!("{report:#}")), Document::load).unwrap()), json!(failing()));
    let known = with(&[(SHAPE, "forecast")]);
    let baseline = load(resaved(baseline_of(&known).to_toml()), Baseline::load).unwrap();
    assert_eq!(decided(known, Some(&baseline)).verdict, Verdict::Pass);
}

#[test]
fn a_damaged_report_names_its_cause() {
    let edited = |member: &str, value: Value| {
        let mut report = json!(failing());
        report[member] = value;
        format!("{report:#}").into_bytes()
    };
    let cases = [
        (edited("format_version", 2.into()), "upgrade mcp-conform"),
        (edited("verdict", "fine".into()), "unknown variant `fine`"),
        (edited("findings", Value::Null), "at line"),
        (render::json(&failing()).as_bytes()[..200].to_vec(), "not valid JSON"),
        (b"[]".to_vec(), "no valid format_version"),
        (b"\xff\xfe{\0".to_vec(), "not UTF-8"),
        (vec![b'['; 10_000], "recursion limit"),
    ];
    for (bytes, cause) in cases {
        let error = load(bytes, Document::load).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
