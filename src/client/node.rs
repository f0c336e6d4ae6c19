//! Installs one version of the Node gRPC SDK beside its driver.

use super::program::{Program, Runner};
use super::scratch::ScratchCopy;
use super::sources::{BUILD_LIMIT, Embedded, Origin, embed, read_text};
use super::spec::Source;
use crate::host::{Cache, EnvError, Tool};

const NODE: Tool = Tool {
    program: "node",
    install: "install Node.js 20.15 or later, with npm, from https://nodejs.org",
};
const NPM: Tool = Tool { program: "npm", ..NODE };
const SOURCES: Embedded = embed!("node-grpc": "driver.js");
const PACKAGE: &str = "rocketmq-client-nodejs";

pub fn build(cache: &Cache, source: &Source, flags: &[String]) -> Result<Program, EnvError> {
    let origin = Origin::of(source)?;
    // A version manager's shim would look for its Node under the driver's own HOME.
    let ask = ["--print", "process.execPath + '\\n' + process.version"];
    let node = NODE.run(NODE.command()?.args(ask), BUILD_LIMIT)?;
    let key = SOURCES.key("node-driver", &[origin.identity(), &node], flags);
    let folder = cache.entry(&key, &format!("installing the Node client {source}"), |folder| {
        let mut npm = NPM.command()?;
        npm.args(["install", "--no-audit", "--no-fund", "--install-links", "--prefix"]);
        npm.arg(folder).arg("--cache").arg(folder.join("npm-cache")).args(flags);
        let mut scratch = None;
        match &origin {
            Origin::Published(version) => npm.arg(format!("{PACKAGE}@{version}")),
            Origin::Local(local) if local.path.is_file() => npm.arg(&local.path),
            Origin::Local(local) => npm.arg(scratch.insert(ScratchCopy::of(&local.path)?).path()),
        };
        NPM.run(&mut npm, BUILD_LIMIT)?;
        SOURCES.write(folder)
    })?;
    Ok(Program {
        runner: Runner::Executable(node.lines().next().unwrap_or(NODE.program).into()),
        arguments: vec![folder.join("driver.js").into()],
        environment: Vec::new(),
        digest: origin.digest(|| integrity(&read_text(&folder.join("package-lock.json")).ok()?)),
    })
}

fn integrity(lock: &str) -> Option<String> {
    let lock: serde_json::Value = serde_json::from_str(lock).ok()?;
    let hash = lock["packages"][format!("node_modules/{PACKAGE}")]["integrity"].as_str()?;
    Some(hash.replacen('-', ":", 1))
}
