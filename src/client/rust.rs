//! Builds the Rust driver against one version of the client's crates.

use std::path::Path;

use serde_json::Value;

use super::program::{Program, Runner};
use super::sources::{BUILD_LIMIT, Embedded, Local, Origin, embed, read_text};
use super::spec::Source;
use crate::host::{Cache, EnvError, Tool, write_file};

const CARGO: Tool = Tool { program: "cargo", install: "install Rust from https://rustup.rs" };
const SOURCES: Embedded = embed!("rust": "main.rs", "setup.rs", "Cargo.toml.template");

const CLIENT: &str = "rocketmq-client-rust";
/// The client's API names their types, so the driver needs the very crates that the client uses.
const COMPANIONS: [&str; 3] = ["rocketmq-model", "rocketmq-protocol", "rocketmq-runtime"];

pub fn build(cache: &Cache, source: &Source, flags: &[String]) -> Result<Program, EnvError> {
    let (origin, dependencies) = match source {
        Source::Version(version) => (Origin::Published(version), published(version)),
        Source::Path(path) => local(path)?,
    };
    let key = SOURCES.key("rust-driver", &[origin.identity(), &dependencies], flags);
    let task = format!("building the Rust driver for {source}, which takes several minutes");
    let folder = cache.entry(&key, &task, |folder| {
        SOURCES.write(folder)?;
        let template = read_text(&folder.join("Cargo.toml.template"))?;
        write_file(&folder.join("Cargo.toml"), template + &dependencies)?;
        CARGO.run(CARGO.command()?.arg("generate-lockfile").current_dir(folder), BUILD_LIMIT)?;
        // Builds share their results, so that a changed client recompiles only what changed.
        let target = cache.entry("rust-target", "making Cargo's build folder", |_| Ok(()))?;
        let _alone = cache.lock("rust-target")?;
        let mut cargo = CARGO.command()?;
        cargo.args(["install", "--quiet", "--locked", "--path", ".", "--root", "."]);
        cargo.arg("--target-dir").arg(&target).args(flags);
        if !flags.iter().any(|flag| flag.starts_with("--profile") || flag == "--debug") {
            cargo.arg("--debug");
        }
        cargo.env("CLIENT_VERSION", source.to_string());
        CARGO.run(cargo.current_dir(folder), BUILD_LIMIT).map(drop)
    })?;
    Ok(Program {
        runner: Runner::Executable(folder.join("bin/driver")),
        arguments: Vec::new(),
        environment: Vec::new(),
        digest: origin.digest(|| checksum(&read_text(&folder.join("Cargo.lock")).ok()?)),
    })
}

fn published(version: &str) -> String {
    let line = |name| dependency(name, "version", &format!("={version}"));
    line(CLIENT) + &COMPANIONS.map(line).concat()
}

/// `path` is the client's crate, or a workspace that holds it.
fn local(path: &Path) -> Result<(Origin<'static>, String), EnvError> {
    let mut cargo = CARGO.command()?;
    cargo.args(["metadata", "--quiet", "--no-deps", "--format-version", "1", "--manifest-path"]);
    let output = CARGO.run(cargo.arg(path.join("Cargo.toml")), BUILD_LIMIT)?;
    let metadata = output.lines().find_map(|line| serde_json::from_str::<Value>(line).ok());
    let found = metadata.as_ref().and_then(|metadata| {
        Some((metadata["workspace_root"].as_str()?, local_dependencies(metadata)?))
    });
    let (workspace, dependencies) = found.ok_or_else(|| {
        let companions = COMPANIONS.join(", ");
        EnvError::new(format!("{} holds no crate {CLIENT} that uses {companions}", path.display()))
    })?;
    Ok((Origin::Local(Local::read(workspace.as_ref())?), dependencies))
}

/// The driver's dependencies on the client that `cargo metadata` describes.
pub(super) fn local_dependencies(metadata: &Value) -> Option<String> {
    let client = named(&metadata["packages"], CLIENT)?;
    let folder = Path::new(client["manifest_path"].as_str()?).parent()?;
    let mut lines = dependency(CLIENT, "path", folder.to_str()?);
    for name in COMPANIONS {
        let used = named(&client["dependencies"], name)?;
        lines += &match used["path"].as_str() {
            Some(path) => dependency(name, "path", path),
            None => dependency(name, "version", used["req"].as_str()?),
        };
    }
    Some(lines)
}

fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    list.as_array()?.iter().find(|it| it["name"] == name)
}

fn dependency(name: &str, key: &str, text: &str) -> String {
    // A JSON string is also a TOML string.
    format!("{name}.{key} = {}\n", Value::from(text))
}

fn checksum(lock: &str) -> Option<String> {
    let package = lock.split_once(&format!("name = \"{CLIENT}\""))?.1;
    let sum =
        package.split("\n\n").next()?.lines().find_map(|it| it.strip_prefix("checksum = "))?;
    Some(format!("sha256:{}", sum.trim_matches('"')))
}
