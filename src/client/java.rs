//! Builds the Java driver against one version's jars.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::java_grpc;
use super::java_local::{self, jars_in};
use super::program::{Program, Runner};
use super::sources::{Embedded, Local, embed, file_digest};
use super::spec::{JavaSource, Source};
use crate::host::maven::{self, Artifact};
use crate::host::{Cache, EnvError, TempFolder, jvm};
use crate::scenario::Setting;

const SOURCES: Embedded = embed!("java":
    "Driver.java", "Json.java", "Member.java", "Poller.java", "Reuse.java", "Setup.java", "WarmUp.java", "logback.xml");
/// What a JVM reads once, as its first consumer starts. `Setup.java` has the same list.
pub const READ_ONCE: [Setting; 2] = [Setting::RebalanceInterval, Setting::LockInterval];
const ARCHIVE: &str = "classes.jsa";
/// Java 8 knows `SharedArchiveFile` only after this.
const UNLOCK: &str = "-XX:+UnlockDiagnosticVMOptions";
const TRAINING_LIMIT: Duration = Duration::from_secs(300);

/// Less work at start, and fewer wake-ups while idle, which a fast clock multiplies.
const OPTIONS: [&str; 9] = [
    "-Xms32m",
    UNLOCK,
    "-XX:-BytecodeVerificationRemote",
    "-XX:GuaranteedSafepointInterval=0",
    "-XX:AsyncDeflationInterval=0",
    "-XX:GuaranteedAsyncDeflationInterval=0",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-PrintWarnings",
    "-Xshare:auto",
];

pub fn build(cache: &Cache, source: &JavaSource, flags: &[String]) -> Result<Program, EnvError> {
    let Jars { files, digest } =
        Jars::of(cache, source, "rocketmq-client").map_err(|it| match source {
            JavaSource::Apache(Source::Version(version)) if version.starts_with("5.") => {
                it.advise(format!("a release of the gRPC SDK is named `java-grpc:{version}`"))
            }
            _ => it,
        })?;
    let has = |start: &str| {
        files.iter().filter_map(|it| it.file_name()?.to_str()).any(|it| it.starts_with(start))
    };
    if has(java_grpc::ARTIFACT) && !has("rocketmq-remoting") {
        return Err(
            EnvError::new("this is the gRPC SDK").advise(format!("name it `java-grpc:{source}`"))
        );
    }
    program(cache, SOURCES, Jars { files, digest }, flags, |it| it)
}

/// Compiles a driver against `jars`. `explain` adds to the compiler's error.
pub fn program(
    cache: &Cache,
    sources: Embedded,
    Jars { files, digest }: Jars,
    flags: &[String],
    explain: fn(EnvError) -> EnvError,
) -> Result<Program, EnvError> {
    let jars: Vec<&Path> = files.iter().map(PathBuf::as_path).collect();
    let libraries = jvm::class_path(&jars)?;
    // The archive of classes holds only for these very files and this JDK.
    let changed: Vec<_> =
        jars.iter().map(|jar| jar.metadata().and_then(|it| it.modified()).ok()).collect();
    let inputs = format!("{libraries:?} {changed:?} {digest} {}", jvm::identity()?);
    let key = sources.key("java-driver", &[&inputs], &[]);
    let class_path = |folder: &Path| jvm::class_path(&[&jars[..], &[folder]].concat());
    let arguments = |folder: &Path| {
        let mut arguments = Vec::from(OPTIONS.map(OsString::from));
        arguments.push(jvm::property("rmq.logback.configurationFile", &folder.join("logback.xml")));
        arguments.extend(flags.iter().map(OsString::from));
        arguments.extend(["-cp".into(), class_path(folder)?, "Driver".into()]);
        Ok::<_, EnvError>(arguments)
    };
    let folder = cache.entry(&key, "building the Java driver", |folder| {
        sources.write(folder)?;
        // The compiler finds the other sources on the class path.
        jvm::compile(&folder.join("Driver.java"), &class_path(folder)?, folder).map_err(explain)?;
        // Without the archive the driver only starts more slowly.
        if archive_classes(folder, &libraries, &arguments(folder)?).is_err() {
            let _ = std::fs::remove_file(folder.join(ARCHIVE));
        }
        Ok(())
    })?;
    let archive = Some(folder.join(ARCHIVE)).filter(|archive| archive.exists());
    let archive = archive.map(|archive| option("SharedArchiveFile", &archive));
    let arguments = [UNLOCK.into()].into_iter().chain(archive).chain(arguments(&folder)?).collect();
    Ok(Program { runner: Runner::Jvm, arguments, environment: Vec::new(), digest })
}

/// Records the classes that a rehearsal loads, in a form that later JVMs map instead of parsing.
fn archive_classes(
    folder: &Path,
    libraries: &OsString,
    arguments: &[OsString],
) -> Result<(), EnvError> {
    let home = TempFolder::new("rehearsal")?;
    let list = home.path().join("classes");
    let mut rehearsal = jvm::command(home.path(), 256)?;
    rehearsal.arg(option("DumpLoadedClassList", &list)).args(arguments).arg("rehearse");
    jvm::JAVA.run(&mut rehearsal, TRAINING_LIMIT)?;
    // A JVM that passed over the archive's path would write into its own folder, so unlike
    // `jvm::command` this one fails on an option that it does not know.
    let mut dump = jvm::bare_command()?;
    dump.args(jvm::QUICK_START).args(["-XX:-IgnoreUnrecognizedVMOptions", UNLOCK, "-Xmx256m"]);
    dump.current_dir(home.path());
    dump.args(["-Xshare:dump", "-cp"]).arg(libraries).arg(option("SharedClassListFile", &list));
    dump.arg(option("SharedArchiveFile", &folder.join(ARCHIVE)));
    jvm::JAVA.run(&mut dump, TRAINING_LIMIT).map(drop)
}

fn option(name: &str, path: &Path) -> OsString {
    let mut option = OsString::from(format!("-XX:{name}="));
    option.push(path);
    option
}

/// The client and all that it needs.
pub struct Jars {
    pub files: Vec<PathBuf>,
    pub digest: String,
}

impl Jars {
    /// `name` is that of Apache's artifact.
    pub fn of(cache: &Cache, source: &JavaSource, name: &str) -> Result<Self, EnvError> {
        match source {
            JavaSource::Fork(artifact) => Self::fetch(cache, artifact),
            JavaSource::Apache(Source::Version(version)) => {
                let artifact = Artifact::rocketmq(name, version);
                Self::fetch(cache, &artifact.map_err(EnvError::new)?)
            }
            JavaSource::Apache(Source::Path(path)) => {
                let client = Local::read(path)?;
                Ok(Self { files: java_local::jars(cache, &client)?, digest: client.digest })
            }
        }
    }

    fn fetch(cache: &Cache, artifact: &Artifact) -> Result<Self, EnvError> {
        let folder = maven::jars(cache, std::slice::from_ref(artifact))?;
        let coordinates = artifact.to_string();
        let name_and_version: Vec<_> = coordinates.split(':').skip(1).collect();
        let own = folder.join(format!("{}.jar", name_and_version.join("-")));
        let digest = file_digest(&own).or_else(|_| Local::read(&folder).map(|all| all.digest))?;
        Ok(Self { files: jars_in(&folder)?, digest })
    }
}
