//! The jars of a user's own Java client: a folder of them, one jar, or a Maven project.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::scratch::ScratchCopy;
use super::sources::{BUILD_LIMIT, Local, files_below, read_text};
use crate::host::{Cache, Context, EnvError, TempFolder, Tool, jvm, maven};

const JAR: Tool = Tool { program: "jar", ..jvm::JAVAC };

/// A jar that holds a class of its client's main dependency is taken to hold them all.
const DEPENDENCIES: [&str; 2] = [
    "org/apache/rocketmq/remoting/RPCHook.class",
    "org/apache/rocketmq/client/apis/ClientException.class",
];

/// A driver needs the classes only, and RocketMQ's own build would run all of these.
const SKIPPED: [&str; 5] = ["maven.test", "checkstyle", "spotbugs", "rat", "jacoco"];

pub fn jars(cache: &Cache, client: &Local) -> Result<Vec<PathBuf>, EnvError> {
    let Local { path, digest } = client;
    let built = |task: &str, build: fn(&Cache, &Path, &Path) -> Result<(), EnvError>| {
        let task = format!("{task} {} with Maven", path.display());
        jars_in(&cache.entry(&format!("java-client {digest}"), &task, |it| build(cache, path, it))?)
    };
    if path.join("pom.xml").is_file() {
        return built("building", package);
    }
    let found = jars_in(path)?;
    match path.is_file() && !entries(path)?.lines().any(|entry| DEPENDENCIES.contains(&entry)) {
        true => built("fetching the dependencies of", complete),
        false => Ok(found),
    }
}

pub fn jars_in(path: &Path) -> Result<Vec<PathBuf>, EnvError> {
    let mut files = files_below(path, |_| true)?;
    files.retain(|file| file.extension().is_some_and(|end| end == "jar"));
    if files.is_empty() {
        let advice =
            "name the client's jar, a folder of it and its dependencies, or a Maven project";
        return Err(EnvError::new(format!("{} holds no jar", path.display())).advise(advice));
    }
    Ok(files)
}

fn entries(jar: &Path) -> Result<String, EnvError> {
    JAR.run(jar_tool()?.arg("tf").arg(jar), BUILD_LIMIT)
}

fn jar_tool() -> Result<Command, EnvError> {
    let mut jar = JAR.command()?;
    jar.args(jvm::QUICK_START.map(|option| format!("-J{option}")));
    Ok(jar)
}

/// Puts `jar` into a folder, with the dependencies that the pom inside it names.
fn complete(cache: &Cache, jar: &Path, into: &Path) -> Result<(), EnvError> {
    let advice = "name its Maven project, or a folder of it and its dependencies";
    let entries = entries(jar)?;
    let is_pom = |entry: &&str| entry.starts_with("META-INF/maven/") && entry.ends_with("/pom.xml");
    let pom = entries.lines().find(is_pom).ok_or_else(|| {
        let problem = format!("{} holds neither its dependencies nor a pom", jar.display());
        EnvError::new(problem).advise(advice)
    })?;
    let unpacked = TempFolder::new("jar")?;
    let mut unpack = jar_tool()?;
    JAR.run(unpack.arg("xf").arg(jar).arg(pom).current_dir(unpacked.path()), BUILD_LIMIT)?;
    let goals = ["--file", pom];
    copy_dependencies(cache, unpacked.path(), &goals, into).map_err(|it| it.advise(advice))?;
    copy(jar, into)
}

/// Builds a copy of the project. In RocketMQ's repository, that is its module `client`.
fn package(cache: &Cache, project: &Path, into: &Path) -> Result<(), EnvError> {
    let scratch = ScratchCopy::of(project)?;
    let project = scratch.path();
    let skips = SKIPPED.map(|plugin| format!("-D{plugin}.skip=true"));
    let mut goals: Vec<&str> = skips.iter().map(String::as_str).collect();
    let mut module = project.join("client");
    match module.join("pom.xml").is_file() {
        true => goals.extend(["--projects", "client", "--also-make"]),
        false => module = project.to_owned(),
    }
    goals.push("package");
    copy_dependencies(cache, project, &goals, into)?;
    let mut made = jars_in(&module.join("target"))?;
    let is_extra =
        |name: &str| ["-sources", "-javadoc", "-tests"].iter().any(|it| name.ends_with(it));
    made.retain(|jar| !jar.file_stem().and_then(OsStr::to_str).is_some_and(is_extra));
    // A build that repackages its jar, as shading does, writes the final one last.
    let newest = made.iter().max_by_key(|jar| jar.metadata().and_then(|it| it.modified()).ok());
    copy(newest.ok_or_else(|| EnvError::new(format!("{} made no jar", module.display())))?, into)
}

/// Runs Maven's `goals`, and copies what the last module that they build needs at run time.
fn copy_dependencies(
    cache: &Cache,
    project: &Path,
    goals: &[&str],
    into: &Path,
) -> Result<(), EnvError> {
    let list = into.join("class-path");
    let mut command = maven::command()?;
    command.args(goals).args(["dependency:build-classpath", "-DincludeScope=runtime"]);
    command.arg(jvm::property("mdep.outputFile", &list)).current_dir(project);
    maven::run(cache, &mut command)?;
    let class_path = read_text(&list)?;
    std::env::split_paths(&class_path).filter(|it| it.is_file()).try_for_each(|it| copy(&it, into))
}

fn copy(jar: &Path, into: &Path) -> Result<(), EnvError> {
    let copied = fs::copy(jar, into.join(jar.file_name().unwrap_or_default()));
    copied.map(drop).context(format!("cannot copy {}", jar.display()))
}
