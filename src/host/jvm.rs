//! Starts JVMs that boot fast, keep their files in one folder, and look up no names.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{EnvError, Tool, fast_clock, host_name, write_file};
use crate::net::Pace;

const INSTALL: &str =
    "install a JDK (17 is tested), for example with `apt install default-jdk-headless`";
pub const JAVA: Tool = Tool { program: "java", install: INSTALL };
pub const JAVAC: Tool = Tool { program: "javac", install: INSTALL };

/// For a JVM that lives for minutes and shares its cores.
pub const QUICK_START: [&str; 3] =
    ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

/// What RocketMQ's clients and servers need of a recent JDK. Java 8 ignores the `--add` options.
pub const ROCKETMQ: [&str; 7] = [
    "-XX:+IgnoreUnrecognizedVMOptions",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
    "--add-exports=java.base/sun.nio.ch=ALL-UNNAMED",
    "-Djava.net.preferIPv4Stack=true",
    "-Dfile.encoding=UTF-8",
];

/// A `java` command on `pace`'s clock that lives in `home`. Add the class path and the main class.
///
/// Start it at once: see [`fast_clock::apply`].
pub fn command(home: &Path, heap_mib: u32, pace: Pace) -> Result<Command, EnvError> {
    let mut java = JAVA.command()?;
    let hosts = home.join("hosts");
    write_file(&hosts, format!("127.0.0.1 localhost {}\n", host_name()))?;
    java.args(QUICK_START).args(ROCKETMQ).arg(format!("-Xmx{heap_mib}m"));
    java.args([property("user.home", home), property("java.io.tmpdir", home)]);
    java.arg(property("jdk.net.hosts.file", &hosts)).current_dir(home).env("HOME", home);
    // A developer's shell may point these at a real cluster.
    java.env_remove("NAMESRV_ADDR").env_remove("ROCKETMQ_HOME");
    fast_clock::apply(&mut java, pace)?;
    Ok(java)
}

/// The option `-Dname=path`.
pub fn property(name: &str, path: &Path) -> OsString {
    let mut option = OsString::from(format!("-D{name}="));
    option.push(path);
    option
}

/// Joins folders and jars into a class path. `FOLDER/*` stands for the jars in a folder.
pub fn class_path(parts: &[&Path]) -> Result<OsString, EnvError> {
    std::env::join_paths(parts).map_err(|_| {
        EnvError::new("Java cannot load classes from a path that contains `:`")
            .advise("move the folder, or set HOTFIRE_CACHE to another one")
    })
}

/// Compiles `source` against `class_path` into the folder `classes`.
pub fn compile(source: &Path, class_path: &OsString, classes: &Path) -> Result<(), EnvError> {
    let mut javac = JAVAC.command()?;
    javac.args(QUICK_START.map(|option| format!("-J{option}")));
    javac.args(["-nowarn", "-proc:none", "-encoding", "UTF-8", "-cp"]).arg(class_path);
    JAVAC.run(javac.arg("-d").arg(classes).arg(source), Duration::from_secs(300)).map(drop)
}

/// Text that changes whenever another JDK is installed or chosen, for the keys of cached builds.
pub fn identity() -> Result<String, EnvError> {
    let java = JAVA.locate()?;
    let java = java.canonicalize().unwrap_or(java);
    let modified = java.metadata().and_then(|file| file.modified()).ok();
    Ok(format!("{java:?} {modified:?} {:?}", std::env::var_os("JAVA_HOME")))
}
