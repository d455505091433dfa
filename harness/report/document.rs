//! What one `report.json` holds: a report, or one for each server of a host's config file.

use std::{collections::BTreeMap, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    files,
    model::{FORMAT_VERSION, Kind, Report, Verdict},
};
use crate::spec::json;

/// A report of mcp-conform. Later releases may add members without changing `format_version`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(title = "mcp-conform report")]
pub enum Document {
    One(Box<Report>),
    Several(Servers),
}

/// The reports on the servers of a host's config file.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Servers {
    #[schemars(range(min = 1, max = FORMAT_VERSION))]
    format_version: u32,
    kind: Kind,
    verdict: Verdict,
    #[serde(default)]
    interrupted: bool,
    servers: BTreeMap<String, Report>,
}

impl From<Report> for Document {
    fn from(report: Report) -> Self {
        Self::One(Box::new(report))
    }
}

impl Document {
    /// Joins decided reports. One failing server fails them all; else one untestable server decides.
    pub fn of_servers(servers: BTreeMap<String, Report>) -> Self {
        let any_is = |verdict| servers.values().any(|report| report.verdict == verdict);
        let worst =
            [Verdict::Fail, Verdict::Untestable, Verdict::Pass].into_iter().find(|&verdict| any_is(verdict));
        Self::Several(Servers {
            format_version: FORMAT_VERSION,
            kind: servers.values().next().map_or(Kind::Run, |report| report.kind),
            verdict: worst.unwrap_or(Verdict::Untestable),
            interrupted: servers.values().any(|report| report.interrupted),
            servers,
        })
    }

    pub fn load(path: &Path) -> Result<Self, String> {
        let text = files::read(path).map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text))
            .map_err(|cause| format!("cannot use the report {}: {cause}", path.display()))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let whole = json::parse(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
        files::check_version(whole["format_version"].as_i64(), FORMAT_VERSION)?;
        let document = match whole.get("servers") {
            Some(_) => read(&whole, text).map(|mut several: Servers| {
                for (name, report) in &mut several.servers {
                    report.target.server = Some(name.clone());
                }
                Self::Several(several)
            }),
            None => read(&whole, text).map(Self::One),
        };
        // Flattened members that do not parse are dropped in silence, so they are parsed by themselves.
        let lacks_figures = matches!(&document, Ok(Self::One(report)) if report.bench.is_none() && whole.get("latency_ms").is_some());
        let document =
            if lacks_figures { super::bench::Bench::deserialize(&whole).and(document) } else { document };
        document.map_err(|error| format!("it is damaged, or from a newer release: {error}"))
    }

    pub fn reports(&self) -> Vec<&Report> {
        match self {
            Self::One(report) => vec![report],
            Self::Several(several) => several.servers.values().collect(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::One(report) => report.verdict,
            Self::Several(several) => several.verdict,
        }
    }

    pub fn is_interrupted(&self) -> bool {
        self.reports().iter().any(|report| report.interrupted)
    }
}

/// With exact numbers, serde reads a fraction in a flattened struct from a `Value` but not from text.
/// The text gives an error its line number.
fn read<T: DeserializeOwned>(whole: &Value, text: &str) -> serde_json::Result<T> {
    T::deserialize(whole).map_err(|error| serde_json::from_str::<T>(text).err().unwrap_or(error))
}
