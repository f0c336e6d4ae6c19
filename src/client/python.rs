//! Installs one version of a Python client beside its driver.

use super::program::{Program, Runner};
use super::scratch::ScratchCopy;
use super::sources::{BUILD_LIMIT, Embedded, Origin, embed, read_text};
use super::spec::Source;
use crate::host::{Cache, EnvError, Tool};

const PYTHON: Tool = Tool {
    program: "python3",
    install: "install Python 3.9 or later with pip, for example with `apt install python3-pip`",
};

/// Both import as `rocketmq`.
pub struct Package {
    name: &'static str,
    sources: Embedded,
    is_grpc: bool,
}

pub const REMOTING: Package = Package {
    name: "rocketmq",
    sources: embed!("python": "harness.py", "driver.py"),
    is_grpc: false,
};
pub const GRPC: Package = Package {
    name: "rocketmq-python-client",
    sources: embed!("python": "harness.py"; "python-grpc": "driver.py"),
    is_grpc: true,
};

pub fn build(
    cache: &Cache,
    package: &Package,
    source: &Source,
    flags: &[String],
) -> Result<Program, EnvError> {
    let origin = Origin::of(source)?;
    let misnamed =
        || EnvError::new("this is the gRPC SDK").advise(format!("name it `python-grpc:{source}`"));
    if !package.is_grpc && matches!(source, Source::Version(it) if it.starts_with("5.")) {
        return Err(misnamed());
    }
    // A version manager's shim would look for its Python under the driver's own HOME.
    let ask = ["-B", "-c", "import sys; print(sys.executable); print(sys.version)"];
    let python = PYTHON.run(PYTHON.command()?.args(ask), BUILD_LIMIT)?;
    let key = package.sources.key("python-driver", &[origin.identity(), &python], flags);
    let folder =
        cache.entry(&key, &format!("installing the Python client {source}"), |folder| {
            let mut pip = PYTHON.command()?;
            pip.args([
                "-m",
                "pip",
                "install",
                "--quiet",
                "--disable-pip-version-check",
                "--no-cache-dir",
                "--target",
            ]);
            // A pip before 22.2 would refuse `--report`, and passes over the variable.
            pip.arg(folder).env("PIP_REPORT", folder.join("report.json")).args(flags);
            let mut scratch = None;
            match &origin {
                Origin::Published(version) => pip.arg(format!("{}=={version}", package.name)),
                Origin::Local(local) if local.path.is_file() => pip.arg(&local.path),
                Origin::Local(local) => {
                    pip.arg(scratch.insert(ScratchCopy::of(&local.path)?).path())
                }
            };
            PYTHON.run(pip.env("PYTHONDONTWRITEBYTECODE", "1"), BUILD_LIMIT)?;
            if !package.is_grpc && folder.join("rocketmq/v5").exists() {
                return Err(misnamed());
            }
            package.sources.write(folder)
        })?;
    Ok(Program {
        runner: Runner::Executable(python.lines().next().unwrap_or(PYTHON.program).into()),
        arguments: vec!["-Bu".into(), folder.join("driver.py").into()],
        environment: Vec::new(),
        digest: origin.digest(|| wheel_hash(&read_text(&folder.join("report.json")).ok()?)),
    })
}

fn wheel_hash(report: &str) -> Option<String> {
    let report: serde_json::Value = serde_json::from_str(report).ok()?;
    let client = report["install"].as_array()?.iter().find(|it| it["requested"] == true)?;
    Some(client.pointer("/download_info/archive_info/hash")?.as_str()?.replacen('=', ":", 1))
}
