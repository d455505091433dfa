//! Holds the shapes against the official schemas, found under `MCP_SPEC_DIR`.
//!
//! The samples are the official examples and, since only the newest revision has those, instances
//! drawn from each revision's schema. Every member of a sample is removed and replaced in turn.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Map, Value, json};

use super::{Breach, Outcome, methods};
use crate::spec::{Revision, Role};

const DRAWS: usize = 4;
const REPLACEMENTS: usize = 2;

struct Official {
    revision: Revision,
    root: Value,
    table: &'static str,
    rng: TestRng,
    examples: PathBuf,
    compared: usize,
    disagreements: BTreeSet<String>,
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The JSON pointer of every value within `value`.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let members =
        value.as_object().into_iter().flatten().map(|(name, inner)| (name.replace('/', "~1"), inner));
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(index, inner)| (index.to_string(), inner));
    let within = members.chain(items).map(|(step, inner)| (format!("{at}/{step}"), inner));
    within.flat_map(|(pointer, inner)| pointers(inner, &pointer).into_iter().chain([pointer])).collect()
}

impl Official {
    fn load(directory: &Path, revision: Revision) -> Self {
        let mut root = read(&directory.join(revision.as_str()).join("schema.json"));
        let table = if root.get("$defs").is_some() { "$defs" } else { "definitions" };
        // The generated schemas are narrower here than the TypeScript source, which is the authority.
        for name in ["ElicitResult", "ProgressToken", "RequestId"] {
            if let Some(definition) = root[table].get_mut(name) {
                *definition = definition.to_string().replace("\"integer\"", "\"number\"").parse().unwrap();
            }
        }
        root[table]["JSONValue"] = json!({});
        let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
        let examples = directory.join(Revision::NEWEST.as_str()).join("examples");
        Self { revision, root, table, rng, examples, compared: 0, disagreements: BTreeSet::new() }
    }

    fn reference(&self, name: &str) -> Value {
        json!({"$ref": format!("#/{}/{name}", self.table)})
    }

    /// An instance of `schema` with all of its members.
    fn draw(&mut self, schema: &Value) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            let target = self.root.pointer(&reference[1..]).unwrap().clone();
            return self.draw(&target);
        }
        let mut pick = |options: &Value| match options.as_array() {
            Some(options) => options[self.rng.random_range(..options.len())].clone(),
            None => options.clone(),
        };
        let (word, alternative, kind) =
            (pick(&schema["enum"]), pick(&schema["anyOf"]), pick(&schema["type"]));
        if let Some(parts) = schema["allOf"].as_array() {
            return parts.iter().flat_map(|part| self.draw(part).as_object().unwrap().clone()).collect();
        }
        match kind.as_str() {
            _ if schema.get("const").is_some() => schema["const"].clone(),
            _ if !word.is_null() => word,
            _ if !alternative.is_null() => self.draw(&alternative),
            Some("array") => json!([self.draw(&schema["items"])]),
            Some("object") => {
                let free = schema.get("additionalProperties").map(|free| ("free", free));
                let named = schema["properties"].as_object().into_iter().flatten();
                let members = named.map(|(name, inner)| (name.as_str(), inner)).chain(free);
                members.map(|(name, inner)| (name, self.draw(inner))).collect()
            }
            Some("integer" | "number") => json!(1),
            Some("boolean") => json!(true),
            Some("null") => Value::Null,
            _ => json!("complete"),
        }
    }

    fn examples(&self, name: &str) -> Vec<Value> {
        let files = fs::read_dir(self.examples.join(name)).into_iter().flatten();
        let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        paths.sort();
        paths.iter().map(|path| read(path)).collect()
    }

    fn mutations(&mut self, sample: &Value, within: &str) -> Vec<(String, Value)> {
        let pool = json!([null, true, -1, 0.5, 2, "complete", [], [1], {}, {"a": 1}]);
        let mut mutations = vec![("nothing".to_owned(), sample.clone())];
        for pointer in sample.pointer(within).map(|part| pointers(part, within)).unwrap_or_default() {
            let (parent, name) = pointer.rsplit_once('/').unwrap();
            let mut without = sample.clone();
            if let Some(holder) = without.pointer_mut(parent).and_then(Value::as_object_mut) {
                holder.remove(&name.replace("~1", "/"));
                mutations.push((format!("{pointer} removed"), without));
            }
            for _ in 0..REPLACEMENTS {
                let (mut changed, other) = (sample.clone(), &pool[self.rng.random_range(..10_usize)]);
                *changed.pointer_mut(&pointer).unwrap() = other.clone();
                mutations.push((format!("{pointer} = {other}"), changed));
            }
        }
        mutations
    }

    /// Compares verdicts on samples of the definition `name`, mutated `within` a part of them.
    fn compare(&mut self, name: &str, within: &str, ours: impl Fn(&Value) -> Outcome) {
        let mut schema = self.root.clone();
        schema["allOf"] = json!([self.reference(name)]);
        // Before 2025-11-25 the schemas state `_meta` on the base types alone.
        if within == "/params" && self.revision < Revision::V2025_11_25 {
            let base = if name.ends_with("Request") { "Request" } else { "Notification" };
            schema["allOf"] = json!([self.reference(name), self.reference(base)]);
        }
        let validator = jsonschema::options().should_validate_formats(false).build(&schema).unwrap();
        let mut samples: Vec<_> = (0..DRAWS).map(|_| self.draw(&self.reference(name))).collect();
        samples.extend(self.examples(name));
        samples.dedup();
        for mut sample in samples {
            // Some examples leave out the envelope, which shapes do not cover.
            if within == "/params" {
                (sample["jsonrpc"], sample["id"]) = (json!("2.0"), json!(1));
            }
            for (change, value) in self.mutations(&sample, within) {
                let mut problems = ours(&value).problems;
                problems
                    .retain(|problem| matches!(problem.breach, Breach::Structure | Breach::LaterRevision));
                self.compared += 1;
                if validator.is_valid(&value) != problems.is_empty() {
                    let ours = problems.first().map_or("valid".into(), ToString::to_string);
                    self.disagreements.insert(format!("{} {name}, {change}: {ours}", self.revision));
                }
            }
        }
    }

    fn compare_all(&mut self) {
        let revision = self.revision;
        let definitions: Map<_, _> = self.root[self.table].as_object().unwrap().clone();
        let mut official_methods = BTreeSet::new();
        for (name, definition) in &definitions {
            let Some(method) = definition["properties"]["method"]["const"].as_str() else { continue };
            let sender = if super::find(revision, method, Role::Client).is_some() {
                Role::Client
            } else {
                Role::Server
            };
            // The requests of a modern server travel within `input_required` results.
            if revision.is_modern() && sender == Role::Server && name.ends_with("Request") {
                continue;
            }
            official_methods.insert(method);
            self.compare(name, "/params", |message| super::call(revision, sender, message).expect(method));
            let Some(stem) = name.strip_suffix("Request") else { continue };
            let result = Some(format!("{stem}Result")).filter(|result| definitions.contains_key(result));
            self.compare_result(result.as_deref().unwrap_or("Result"), sender, json!({"method": method}));
        }
        let ours = methods::ALL.iter().filter(|method| method.params.is_in(revision));
        assert_eq!(ours.map(|method| method.name).collect::<BTreeSet<_>>(), official_methods, "{revision}");

        for (name, shape) in
            [("InputRequiredResult", &methods::INPUT_REQUIRED), ("CreateTaskResult", &methods::TASK_CREATED)]
        {
            if definitions.contains_key(name) {
                self.compare(name, "", |result| super::check(revision, shape, &json!({"result": result})));
            }
        }
        for name in [
            "MissingRequiredClientCapabilityError",
            "UnsupportedProtocolVersionError",
            "URLElicitationRequiredError",
        ] {
            if definitions.contains_key(name) {
                self.compare(name, "/error/data", |response| super::error(revision, response).expect(name));
            }
        }
    }

    fn compare_result(&mut self, name: &str, requester: Role, request: Value) {
        let revision = self.revision;
        self.compare(name, "", |result| {
            super::result(revision, requester, &request, &json!({"result": result}))
        });
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR, a folder with the official <revision>/schema.json"]
fn shapes_agree_with_the_official_schemas() {
    let directory = std::env::var_os("MCP_SPEC_DIR").expect("MCP_SPEC_DIR names the folder of the schemas");
    let mut disagreements = Vec::new();
    for revision in Revision::ALL {
        let mut official = Official::load(Path::new(&directory), revision);
        official.compare_all();
        assert!(official.compared > 1_000, "{revision}: only {} samples", official.compared);
        println!("{revision}: {} samples", official.compared);
        disagreements.extend(official.disagreements);
    }
    assert!(disagreements.is_empty(), "{} disagreements:\n{}", disagreements.len(), disagreements.join("\n"));
}
