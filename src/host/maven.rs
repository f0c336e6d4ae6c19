//! Fetches jars with Maven, so that the user's mirrors and proxies apply.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;

use super::{Cache, EnvError, TempFolder, Tool, write_file};

const MAVEN: Tool = Tool {
    program: "mvn",
    install: "install Maven 3.6 or later, for example with `apt install maven` or `brew install maven`",
};
const FETCH_LIMIT: Duration = Duration::from_secs(15 * 60);

/// `GROUP:ARTIFACT:VERSION`. No part holds a character that XML or Maven would give a meaning to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    group: String,
    name: String,
    version: String,
}

impl Artifact {
    pub fn new(group: &str, name: &str, version: &str) -> Result<Self, String> {
        let part = |what: &str, text: &str| {
            let plain = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
            if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(plain) {
                return Ok(text.to_owned());
            }
            Err(format!("{text:?} is not a Maven {what}: use letters, digits and `._+-`"))
        };
        Ok(Self {
            group: part("group", group)?,
            name: part("artifact", name)?,
            version: part("version", version)?,
        })
    }

    /// One of Apache RocketMQ's own, such as `rocketmq-client`.
    pub fn rocketmq(name: &str, version: &str) -> Result<Self, String> {
        Self::new("org.apache.rocketmq", name, version)
    }
}

impl FromStr for Artifact {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split(':').collect::<Vec<_>>()[..] {
            [group, name, version] => Self::new(group, name, version),
            _ => Err(format!("{text:?} is not of the form GROUP:ARTIFACT:VERSION")),
        }
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.group, self.name, self.version)
    }
}

/// The cached folder that holds the jars of `artifacts` and of all that they need to run.
pub fn jars(cache: &Cache, artifacts: &[Artifact]) -> Result<PathBuf, EnvError> {
    let names = artifacts.iter().map(Artifact::to_string).collect::<Vec<_>>().join(" and ");
    cache.entry(&names, &format!("fetching {names} with Maven"), |folder| {
        fetch(cache, artifacts, folder)
            .map_err(|error| error.within(format!("cannot fetch {names}")))
    })
}

/// `mvn`, to be given its goals and then to [`run`].
pub fn command() -> Result<Command, EnvError> {
    let mut maven = MAVEN.command()?;
    maven.args(["--batch-mode", "--quiet"]);
    let options = std::env::var_os("MAVEN_OPTS");
    let mut options = options.unwrap_or("-XX:TieredStopAtLevel=1 -XX:+UseSerialGC".into());
    // A JVM keeps these counters in /tmp, wherever its temporary files go.
    options.push(" -XX:-UsePerfData");
    maven.env("MAVEN_OPTS", options);
    Ok(maven)
}

pub fn run(cache: &Cache, maven: &mut Command) -> Result<(), EnvError> {
    // Maven before 3.9 does not lock its local repository.
    let _alone = cache.lock("maven")?;
    MAVEN.run(maven, FETCH_LIMIT).map(drop)
}

fn fetch(cache: &Cache, artifacts: &[Artifact], into: &Path) -> Result<(), EnvError> {
    let mut maven = command()?;
    let project = TempFolder::new("maven")?;
    write_file(&project.path().join("pom.xml"), pom(artifacts))?;
    let mut output = std::ffi::OsString::from("-DoutputDirectory=");
    output.push(into);
    // Without `--update-snapshots`, Maven remembers a failed download for a day.
    maven.args(["--update-snapshots", "dependency:copy-dependencies"]);
    maven.arg("-DincludeScope=runtime").arg(output).current_dir(project.path());
    let advice = "check that this version is published, and that Maven reaches its repository";
    run(cache, &mut maven).map_err(|error| error.advise(advice))
}

fn pom(artifacts: &[Artifact]) -> String {
    let coordinates = |Artifact { group, name, version }: &Artifact| {
        format!(
            "<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"
        )
    };
    let dependencies: String = artifacts
        .iter()
        .map(|it| format!("<dependency>{}</dependency>\n", coordinates(it)))
        .collect();
    format!(
        "<project><modelVersion>4.0.0</modelVersion>\n\
         <groupId>hotfire</groupId><artifactId>fetch</artifactId><version>0</version>\n\
         <dependencies>\n{dependencies}</dependencies></project>\n"
    )
}
