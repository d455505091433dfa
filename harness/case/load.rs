//! Reading case files: the embedded ones, and the user's.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use rust_embed::Embed;

use super::{Case, format::Script, step::Step, validate, yaml_file};
use crate::spec::Role;

const MAX_FILE_BYTES: u64 = 16 << 20;
const SCENARIO_FOLDER: &str = "client/";
const FORMAT_VERSION: u32 = 1;

#[derive(Embed)]
#[folder = "cases/"]
struct BuiltIn;

/// A mistake in the user's case files.
#[derive(Debug, thiserror::Error)]
#[error("{path}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct CaseError {
    path: String,
    line: Option<u64>,
    cause: String,
}

impl CaseError {
    fn new(path: &Path, line: Option<u64>, cause: impl ToString) -> Self {
        Self { path: path.display().to_string(), line, cause: cause.to_string() }
    }
}

/// The built-in cases for a server.
pub fn built_in() -> Vec<Case> {
    embedded(|name| (!name.starts_with(SCENARIO_FOLDER)).then_some(name), Role::Server)
}

/// The scenarios for a client.
pub fn scenarios() -> Vec<Case> {
    embedded(|name| name.strip_prefix(SCENARIO_FOLDER), Role::Client)
}

fn embedded(id_of: fn(&str) -> Option<&str>, side: Role) -> Vec<Case> {
    let cases = BuiltIn::iter().filter_map(|name| {
        let id = id_of(name.strip_suffix(".yaml")?)?.to_owned();
        let text = BuiltIn::get(&name)?.data;
        let parsed = parse_with(Path::new(&*name), &String::from_utf8_lossy(&text), side);
        let (script, steps) = parsed.unwrap_or_else(|error| panic!("built-in case {error}"));
        Some(Case::new(id, None, script, steps))
    });
    cases.collect()
}

/// The cases in these folders or files. No id may repeat another, or one of `built_in`.
pub fn from_paths(paths: &[PathBuf], built_in: &[Case]) -> Result<Vec<Case>, CaseError> {
    users(paths, built_in, Role::Server)
}

/// The same for a client's scenarios.
pub fn scenarios_from_paths(paths: &[PathBuf], built_in: &[Case]) -> Result<Vec<Case>, CaseError> {
    users(paths, built_in, Role::Client)
}

fn users(paths: &[PathBuf], built_in: &[Case], side: Role) -> Result<Vec<Case>, CaseError> {
    let mut cases: BTreeMap<String, Case> = BTreeMap::new();
    for root in paths {
        let files = case_files(root)?;
        if files.is_empty() {
            return Err(CaseError::new(root, None, "no .yaml or .yml file is there"));
        }
        for file in files {
            let folder = if file == *root { root.parent().unwrap_or(root) } else { root };
            // An id is in baselines, so it is the same on every system.
            let name = file.strip_prefix(folder).unwrap_or(&file).with_extension("");
            let id = name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            let rival = cases.get(&id).or_else(|| built_in.iter().find(|case| case.id == id));
            if let Some(rival) = rival {
                let owner = rival.path.as_deref().unwrap_or("a built-in case");
                return Err(CaseError::new(
                    &file,
                    None,
                    format!("its id `{id}` is that of {owner}; rename the file"),
                ));
            }
            let text = read(&file).map_err(|cause| CaseError::new(&file, None, cause))?;
            let (script, steps) = parse_with(&file, &text, side)?;
            if script.procedure.is_some() {
                return Err(CaseError::new(&file, None, "`procedure` is for built-in cases; write `steps`"));
            }
            cases.insert(id.clone(), Case::new(id, Some(file.display().to_string()), script, steps));
        }
    }
    Ok(cases.into_values().collect())
}

fn case_files(root: &Path) -> Result<Vec<PathBuf>, CaseError> {
    let is_hidden = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry))
    {
        let entry = entry.map_err(|error| {
            CaseError::new(
                error.path().unwrap_or(root),
                None,
                error.io_error().map_or(error.to_string(), ToString::to_string),
            )
        })?;
        let extension = entry.path().extension().unwrap_or_default().to_ascii_lowercase();
        if entry.file_type().is_file() && (entry.depth() == 0 || extension == "yaml" || extension == "yml") {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn read(file: &Path) -> std::io::Result<String> {
    if fs::metadata(file)?.len() > MAX_FILE_BYTES {
        return Err(std::io::Error::other("the file is larger than the limit of 16 MiB"));
    }
    fs::read_to_string(file)
}

pub fn parse(path: &Path, text: &str) -> Result<(Script, Vec<Step>), CaseError> {
    parse_with(path, text, Role::Server)
}

fn parse_with(path: &Path, text: &str, side: Role) -> Result<(Script, Vec<Step>), CaseError> {
    let mut script =
        yaml_file::parse(text, FORMAT_VERSION).map_err(|(line, cause)| CaseError::new(path, line, cause))?;
    let steps = validate::take_steps(&mut script, side)
        .map_err(|(line, cause)| CaseError::new(path, line.or_else(|| line_of_key(text, &cause)), cause))?;
    Ok((script, steps))
}

/// The line of the top-level key that `cause` begins by quoting. Only steps keep their place when parsed.
fn line_of_key(text: &str, cause: &str) -> Option<u64> {
    let key = format!("{}:", cause.strip_prefix('`')?.split(['`', '.']).next()?);
    (1..).zip(text.lines()).find_map(|(number, line)| line.starts_with(&key).then_some(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CASE: &str =
        "title: Unknown\nsteps:\n  - send: { id: 7, method: no/such-method }\n  - expect: { id: 7 }\n";

    fn mistake(text: &str) -> String {
        parse(Path::new("my.yaml"), text).unwrap_err().to_string()
    }

    #[test]
    fn a_case_reads_the_same_however_it_was_saved() {
        let saved = format!("\u{feff}# mine\n\n{CASE}\n").replace('\n', "\r\n");
        let [clean, saved] = [CASE, &saved].map(|text| parse(Path::new("my.yaml"), text).unwrap());
        assert_eq!(clean.0.title, saved.0.title);
        assert_eq!(clean.1[1].pattern(), saved.1[1].pattern());
    }

    #[test]
    fn a_mistake_gets_its_file_line_and_cause() {
        for (text, place, cause) in [
            (CASE.replace("expect", "expct"), "my.yaml:4:", "expct"),
            (CASE.replace("{ id: 7 }", "{ id: <strng> }"), "my.yaml:4:", "<strng>"),
            (CASE.replace("{ id: 7 }", "{ id: \"${nobody}\" }"), "my.yaml:4:", "nobody"),
            (
                format!("{CASE}    proves: jsonrpc/method-not-found\n"),
                "my.yaml:5:",
                "jsonrpc/method-not-found-code",
            ),
            (format!("{CASE}    send: {{ method: x }}\n"), "my.yaml:4:", "a step of its own"),
            (format!("{CASE}when: {{ transport: stdin }}\n"), "my.yaml:5:", "stdin"),
            (format!("{CASE}format_version: 2\nnovelty: 1\n"), "my.yaml:", "newer"),
            (CASE.replace("title: ", "title:\u{a0}"), "my.yaml:1:", "no-break space"),
            ("\n".to_owned(), "my.yaml:", "empty"),
            ("title: Nothing\nsteps: []\n".to_owned(), "my.yaml:", "no steps"),
        ] {
            let message = mistake(&text);
            assert!(message.starts_with(place) && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn the_published_schema_is_current_and_takes_every_built_in_case() {
        let schema = serde_json::to_value(schemars::schema_for!(Script)).unwrap();
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/schemas/case.schema.json");
        let text = format!("{schema:#}\n");
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(path, &text).unwrap();
        }
        assert!(
            fs::read_to_string(path).unwrap().lines().eq(text.lines()),
            "run the tests with UPDATE_SCHEMAS=1"
        );

        let validator = jsonschema::validator_for(&schema).unwrap();
        for name in BuiltIn::iter() {
            let case = serde_saphyr::from_slice(&BuiltIn::get(&name).unwrap().data).unwrap();
            assert!(validator.is_valid(&case), "{name}");
        }
    }
}
