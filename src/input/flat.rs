//! Other programs' settings files, read leniently as a list of keys and values.

use serde_json::Value as Json;

/// Of a file's settings, only so many are looked at.
const MOST_ENTRIES: usize = 2000;

/// The keys and values of a properties file, or of YAML documents with their keys joined by dots.
pub fn flat_settings(text: &str) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for document in text.split("\n---") {
        let lines = document.lines().map(str::trim).filter(|it| !it.starts_with(['#', '!']));
        let pairs = lines.filter_map(|line| line.split_once(['=', ':']));
        match serde_saphyr::from_str(document) {
            Ok(tree @ Json::Object(_)) => flatten("", &tree, &mut all),
            _ => all.extend(pairs.map(|(key, value)| (key.trim().into(), value.trim().into()))),
        }
        if all.len() >= MOST_ENTRIES {
            break;
        }
    }
    all.truncate(MOST_ENTRIES);
    all
}

fn flatten(path: &str, tree: &Json, all: &mut Vec<(String, String)>) {
    match tree {
        _ if all.len() >= MOST_ENTRIES => {}
        Json::Object(fields) => fields.iter().for_each(|(key, value)| {
            flatten(format!("{path}.{key}").trim_start_matches('.'), value, all)
        }),
        Json::String(text) => all.push((path.into(), text.clone())),
        Json::Bool(_) | Json::Number(_) => all.push((path.into(), tree.to_string())),
        Json::Null | Json::Array(_) => {}
    }
}
