//! Builds the Rust driver against one version of the client's crates.

use super::program::{Program, Runner};
use super::sources::{BUILD_LIMIT, Embedded, Origin, embed, read_text};
use super::spec::Source;
use crate::world::host::{Cache, EnvError, Tool, write_file};

const CARGO: Tool = Tool { program: "cargo", install: "install Rust from https://rustup.rs" };
const SOURCES: Embedded = embed!("rust": "main.rs", "Cargo.toml.template");

/// Each crate with its folder in the client's repository. The client comes first.
const CRATES: [(&str, &str); 4] = [
    ("rocketmq-client-rust", "rocketmq-client"),
    ("rocketmq-model", "rocketmq-model"),
    ("rocketmq-protocol", "rocketmq-protocol"),
    ("rocketmq-runtime", "rocketmq-runtime"),
];

pub fn build(cache: &Cache, source: &Source, flags: &[String]) -> Result<Program, EnvError> {
    let origin = Origin::of(source)?;
    let key = SOURCES.key("rust-driver", &[origin.identity()], flags);
    let task = format!("building the Rust driver for {source}, which takes several minutes");
    let folder = cache.entry(&key, &task, |folder| {
        SOURCES.write(folder)?;
        let template = read_text(&folder.join("Cargo.toml.template"))?;
        write_file(&folder.join("Cargo.toml"), template + &dependencies(&origin))?;
        // Builds share their results, so that a changed client recompiles only what changed.
        let target = cache.entry("rust-target", "making Cargo's build folder", |_| Ok(()))?;
        let _alone = cache.lock("rust-target")?;
        let mut cargo = CARGO.command()?;
        cargo.args(["install", "--quiet", "--debug", "--path", ".", "--root", ".", "--target-dir"]);
        cargo.arg(&target).args(flags).env("CLIENT_VERSION", source.to_string());
        CARGO.run(CARGO.command()?.arg("generate-lockfile").current_dir(folder), BUILD_LIMIT)?;
        CARGO.run(cargo.arg("--locked").current_dir(folder), BUILD_LIMIT).map(drop)
    })?;
    Ok(Program {
        runner: Runner::Executable(folder.join("bin/driver")),
        arguments: Vec::new(),
        environment: Vec::new(),
        digest: origin.digest(|| checksum(&read_text(&folder.join("Cargo.lock")).ok()?)),
    })
}

pub(super) fn dependencies(origin: &Origin) -> String {
    // A JSON string is also a TOML string.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let line = |(name, folder): (&str, &str)| match origin {
        Origin::Published(version) => format!("{name} = {}\n", quoted(&format!("={version}"))),
        Origin::Local(local) => {
            format!("{name}.path = {}\n", quoted(&local.path.join(folder).to_string_lossy()))
        }
    };
    CRATES.map(line).concat()
}

fn checksum(lock: &str) -> Option<String> {
    let package = lock.split_once(&format!("name = \"{}\"", CRATES[0].0))?.1;
    let sum =
        package.split("\n\n").next()?.lines().find_map(|it| it.strip_prefix("checksum = "))?;
    Some(format!("sha256:{}", sum.trim_matches('"')))
}
