//! The contract as users store it: the newest revision in full, and of each older one what differs.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Contract, Offer, offer::Definitions};
use crate::{
    redact::text::inert_json,
    report::files,
    spec::{Revision, json},
};

const FORMAT_VERSION: u32 = 1;
const KIND: &str = "contract";

/// What `--contract` and `--update-contract` ask for.
pub struct ContractFile {
    pub path: PathBuf,
    /// `None` if the file is yet to be made.
    pub stored: Option<Contract>,
    pub is_to_update: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format_version: u32,
    kind: String,
    revisions: BTreeSet<Revision>,
    capabilities: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    instructions: String,
    tools: Named,
    prompts: Named,
    templates: Named,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    older: BTreeMap<Revision, Overrides>,
}

type Named = BTreeMap<String, Map<String, Value>>;
/// `None` for one that the revision lacks.
type Replaced = BTreeMap<String, Option<Map<String, Value>>>;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Overrides {
    #[serde(skip_serializing_if = "Option::is_none")]
    capabilities: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tools: Replaced,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    prompts: Replaced,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    templates: Replaced,
}

impl ContractFile {
    /// Finds out before the run what would go wrong after it.
    pub fn open(path: &Path, is_to_update: bool) -> Result<Self, String> {
        let stored = if path.exists() {
            let text = files::read(path).map_err(|error| error.to_string());
            let contract = text.and_then(|text| parse(&text));
            Some(contract.map_err(|cause| format!("cannot use the contract {}: {cause}", path.display()))?)
        } else if is_to_update {
            None
        } else {
            return Err(format!(
                "the contract {} does not exist; --update-contract creates it",
                path.display()
            ));
        };
        if is_to_update {
            files::check_writable(path)?;
        }
        Ok(Self { path: path.to_owned(), stored, is_to_update })
    }

    pub fn save(&self, contract: &Contract) -> Result<(), String> {
        if self.stored.as_ref() == Some(contract) {
            return Ok(());
        }
        let text = to_json(contract);
        // A file that cannot be opened again would stop every later run.
        parse(&text).map_err(|cause| format!("cannot store the contract: {cause}"))?;
        files::write(&self.path, &text)
    }
}

pub fn parse(text: &str) -> Result<Contract, String> {
    let value = json::parse(text).map_err(|error| format!("it is not JSON: {error}"))?;
    if value["kind"] != KIND {
        return Err("it is not a file that --update-contract wrote".to_owned());
    }
    files::check_version(value["format_version"].as_i64(), FORMAT_VERSION)?;
    let mut stored: Stored = serde_json::from_value(value).map_err(|error| error.to_string())?;
    if stored.revisions.is_empty() {
        return Err("it has no revisions".to_owned());
    }
    let mut contract = Contract::new();
    for revision in stored.revisions {
        let overrides = stored.older.remove(&revision).unwrap_or_default();
        let offer = Offer {
            capabilities: overrides.capabilities.unwrap_or_else(|| stored.capabilities.clone()),
            instructions: overrides.instructions.unwrap_or_else(|| stored.instructions.clone()),
            tools: with_replaced(&stored.tools, overrides.tools),
            prompts: with_replaced(&stored.prompts, overrides.prompts),
            templates: with_replaced(&stored.templates, overrides.templates),
        };
        contract.insert(revision, offer);
    }
    Ok(contract)
}

pub fn to_json(contract: &Contract) -> String {
    let newest = contract.values().next_back().cloned().unwrap_or_default();
    let overrides = |offer: &Offer| Overrides {
        capabilities: (offer.capabilities != newest.capabilities).then(|| offer.capabilities.clone()),
        instructions: (offer.instructions != newest.instructions).then(|| offer.instructions.clone()),
        tools: replaced(&newest.tools, &offer.tools),
        prompts: replaced(&newest.prompts, &offer.prompts),
        templates: replaced(&newest.templates, &offer.templates),
    };
    let older = contract.iter().map(|(revision, offer)| (*revision, overrides(offer)));
    let stored = Stored {
        format_version: FORMAT_VERSION,
        kind: KIND.to_owned(),
        revisions: contract.keys().copied().collect(),
        capabilities: newest.capabilities.clone(),
        instructions: newest.instructions.clone(),
        tools: named(&newest.tools),
        prompts: named(&newest.prompts),
        templates: named(&newest.templates),
        older: older.filter(|(_, overrides)| *overrides != Overrides::default()).collect(),
    };
    inert_json(&serde_json::to_string_pretty(&stored).expect("every key is text")) + "\n"
}

fn named(definitions: &Definitions) -> Named {
    definitions.iter().filter_map(|(name, value)| Some((name.clone(), value.as_object()?.clone()))).collect()
}

fn replaced(newest: &Definitions, older: &Definitions) -> Replaced {
    let differing = newest.keys().chain(older.keys()).filter(|name| newest.get(*name) != older.get(*name));
    differing.map(|name| (name.clone(), older.get(name).and_then(Value::as_object).cloned())).collect()
}

fn with_replaced(newest: &Named, replaced: Replaced) -> Definitions {
    let mut all: Replaced = newest.iter().map(|(name, it)| (name.clone(), Some(it.clone()))).collect();
    all.extend(replaced);
    all.into_iter().filter_map(|(name, definition)| Some((name, definition?.into()))).collect()
}
