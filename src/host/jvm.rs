//! Starts JVMs that boot fast, keep their files in one folder, and look up no names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use super::{EnvError, Tool, host_name, write_file};

const INSTALL: &str =
    "install a JDK (8 to 25), for example with `apt install default-jdk-headless`";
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

/// A `java` command that lives in `home`. Add the class path and the main class.
pub fn command(home: &Path, heap_mib: u32) -> Result<Command, EnvError> {
    let mut java = bare_command()?;
    let hosts = home.join("hosts");
    write_file(&hosts, format!("127.0.0.1 localhost {}\n", host_name()))?;
    java.args(QUICK_START).args(ROCKETMQ).arg(format!("-Xmx{heap_mib}m"));
    java.args([property("user.home", home), property("java.io.tmpdir", home)]);
    java.arg(property("jdk.net.hosts.file", &hosts)).current_dir(home).env("HOME", home);
    // A developer's shell may point these at a real cluster.
    java.env_remove("NAMESRV_ADDR").env_remove("ROCKETMQ_HOME");
    Ok(java)
}

/// A `java` command with no options, not even those of the user's environment.
pub fn bare_command() -> Result<Command, EnvError> {
    launcher().map(Command::new).map(without_users_options)
}

/// They are meant for the user's own programs, and can clash with hotfire's, as a collector does.
fn without_users_options(mut command: Command) -> Command {
    command.env_remove("JAVA_TOOL_OPTIONS").env_remove("_JAVA_OPTIONS");
    command.env_remove("JDK_JAVA_OPTIONS");
    command
}

/// The JDK's own `java`. A version manager's shim would choose by the folder and the `HOME` that
/// hotfire gives a JVM, and not by the user's.
fn launcher() -> Result<&'static Path, EnvError> {
    static LAUNCHER: OnceLock<Result<PathBuf, EnvError>> = OnceLock::new();
    let find = || {
        let mut java = without_users_options(JAVA.command()?);
        java.args(QUICK_START).args(["-XshowSettings:properties", "-version"]);
        let settings = JAVA.run(&mut java, Duration::from_secs(120))?;
        let home = settings.lines().find_map(|line| line.trim().strip_prefix("java.home = "));
        let unknown = || EnvError::new("`java` does not tell its `java.home`").advise(INSTALL);
        home.map(|home| Path::new(home).join("bin/java")).ok_or_else(unknown)
    };
    LAUNCHER.get_or_init(find).as_deref().map_err(EnvError::clone)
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
    let mut javac = without_users_options(JAVAC.command()?);
    javac.args(QUICK_START.map(|option| format!("-J{option}")));
    javac.args(["-nowarn", "-proc:none", "-encoding", "UTF-8", "-cp"]).arg(class_path);
    JAVAC.run(javac.arg("-d").arg(classes).arg(source), Duration::from_secs(300)).map(drop)
}

/// Text that changes whenever another JDK is installed or chosen, for the keys of cached builds.
pub fn identity() -> Result<String, EnvError> {
    let java = launcher()?;
    let modified = java.metadata().and_then(|file| file.modified()).ok();
    Ok(format!("{java:?} {modified:?}"))
}
