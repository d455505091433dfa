//! `mcp-conform run`, as a user meets it.

mod bad_days;
mod call;
mod contract;
mod evidence;
mod exercise;
mod extensions;
mod far;
mod formats;
mod gate;
mod host_files;
mod hosts;
mod init;
mod leftovers;
mod library;
mod mock;
mod output;
mod own_cases;
mod own_files;
mod privacy;
mod readings;
mod resending;
mod safety;
mod starting;
mod stopping;
mod targets;
mod tasks;
mod tls;
mod trace;
#[cfg(windows)]
mod windows;
mod working;

use std::{fs, path::Path};

/// Writes `text` under `folder`, and returns the path.
fn save(folder: &Path, name: &str, text: &str) -> String {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path.to_str().unwrap().to_owned()
}

/// The status of a requirement in the newest revision that has it.
fn status_of<'a>(report: &'a serde_json::Value, id: &str) -> &'a str {
    let mut rules = report["requirements"].as_array().unwrap().iter();
    crate::common::text(&rules.rfind(|rule| rule["id"] == id).unwrap()["status"])
}
