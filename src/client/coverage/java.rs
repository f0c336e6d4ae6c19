//! Lines of the Java client, by JaCoCo.

use std::path::{Path, PathBuf};

use super::super::sources::{BUILD_LIMIT, Embedded, embed};
use crate::host::maven::{self, Artifact};
use crate::host::{Cache, EnvError, jvm};
use crate::results::{CodeBlock, CodeCoverage, CodeUnit};

const SOURCES: Embedded = embed!("java/coverage": "Counters.java", "Lines.java");
const JACOCO: &str = "0.8.14";
const MEASURED: &str = "org.apache.rocketmq.client.impl.consumer.*:\
                        org.apache.rocketmq.client.consumer.store.*:\
                        org.apache.rocketmq.client.consumer.rebalance.*";

/// The folder of JaCoCo's agent, of the agent that writes its counters, and of their reader.
pub fn build(cache: &Cache) -> Result<PathBuf, EnvError> {
    let key = SOURCES.key("java-coverage", &[JACOCO, &jvm::identity()?], &[]);
    let libraries = libraries(cache)?;
    cache.entry(&key, "building the agents that measure Java code", |folder| {
        SOURCES.write(folder)?;
        jvm::compile(&folder.join("Lines.java"), &jvm::class_path(&[&libraries, folder])?, folder)?;
        run(cache, folder, "pack", folder).map(drop)
    })
}

pub fn flags(agents: &Path) -> Vec<String> {
    let agent = |jar| format!("-javaagent:{}", agents.join(jar).display());
    vec![format!("{}=output=none,includes={MEASURED}", agent("jacoco.jar")), agent("counters.jar")]
}

pub fn read(agents: &Path, counters: &Path) -> Result<CodeCoverage, EnvError> {
    let report = run(&Cache::of_user()?, agents, "read", counters)?;
    let block = |row: &str| {
        let [file, line, ran] = Vec::from_iter(row.split(' '))[..] else { return None };
        let (line, ran) = (line.parse().ok()?, ran.parse().ok()?);
        Some(CodeBlock { file: file.into(), lines: (line, line), size: 1, ran })
    };
    Ok(CodeCoverage::of(CodeUnit::Lines, report.lines().filter_map(block).collect()))
}

/// An entry of a class path that stands for JaCoCo's jars.
fn libraries(cache: &Cache) -> Result<PathBuf, EnvError> {
    let artifact = |name| Artifact::new("org.jacoco", name, JACOCO).map_err(EnvError::new);
    let artifacts = [artifact("org.jacoco.agent")?, artifact("org.jacoco.core")?];
    Ok(maven::jars(cache, &artifacts)?.join("*"))
}

fn run(cache: &Cache, agents: &Path, verb: &str, folder: &Path) -> Result<String, EnvError> {
    let mut java = jvm::bare_command()?;
    java.args(jvm::QUICK_START).arg("-cp").arg(jvm::class_path(&[&libraries(cache)?, agents])?);
    jvm::JAVA.run(java.args(["Lines", verb]).arg(folder), BUILD_LIMIT)
}
