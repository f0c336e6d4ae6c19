//! One version's jars in the cache, with what makes them boot safely and fast.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Jvms;
use crate::cluster::admin::block_on;
use crate::cluster::fleet::Plan;
use crate::host::maven::{self, Artifact};
use crate::host::{Cache, Context, EnvError, TempFolder, digest, jvm, write_file};
use crate::scenario::{BrokerSettings, Generation};

const LAUNCHER: &str = include_str!("../assets/Launcher.java");
const ARCHIVE: &str = "classes.jsa";
const DUMP_LIMIT: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub struct Release {
    pub generation: Generation,
    version: String,
    class_path: OsString,
    /// The classes that a server loads, already parsed. It halves the cost of a boot.
    archive: Option<PathBuf>,
}

impl Release {
    /// Finds `version` in the user's cache, or puts it there.
    pub fn install(version: &str) -> Result<Self, EnvError> {
        let (cache, jdk) = (Cache::of_user()?, jvm::identity()?);
        let artifact = |name| Artifact::rocketmq(name, version).map_err(EnvError::new);
        let folder =
            maven::jars(&cache, &[artifact("rocketmq-broker")?, artifact("rocketmq-namesrv")?])?;
        let jars = jars_in(&folder)?;
        let jars: Vec<_> = jars.iter().map(PathBuf::as_path).collect();
        let launcher = launcher(&cache, &jdk)?;
        let release = Self {
            generation: if version.starts_with("4.") { Generation::Four } else { Generation::Five },
            version: version.into(),
            // A JVM uses an archive only if the class path begins as the archive's did.
            class_path: jvm::class_path(&[&jars[..], &[&launcher]].concat())?,
            archive: None,
        };
        let key = format!("classes {version} {}", digest([&jdk, &folder.display().to_string()]));
        let task = format!("preparing RocketMQ {version} to boot faster");
        let archive = cache.entry(&key, &task, |into| release.archive(&jars, into))?.join(ARCHIVE);
        Ok(Self { archive: archive.exists().then_some(archive), ..release })
    }

    /// The options that give a JVM this release's classes.
    pub fn options(&self) -> Vec<OsString> {
        let archive = self.archive.iter().map(|file| archive_option(file));
        archive.chain(["-cp".into(), self.class_path.clone()]).collect()
    }

    /// The same for the proxy, whose jars are fetched when a scenario first needs them.
    pub fn proxy_options(&self) -> Result<Vec<OsString>, EnvError> {
        let cache = Cache::of_user()?;
        let artifact =
            Artifact::rocketmq("rocketmq-proxy", &self.version).map_err(EnvError::new)?;
        let mut paths = Vec::from_iter(jars_in(&maven::jars(&cache, &[artifact])?)?);
        paths.push(launcher(&cache, &jvm::identity()?)?);
        Ok(vec![
            "-cp".into(),
            jvm::class_path(&Vec::from_iter(paths.iter().map(PathBuf::as_path)))?,
        ])
    }

    /// Whether its proxy is the one that the model follows. Earlier ones do not renew leases.
    pub fn has_sound_proxy(&self) -> bool {
        self.numbers() >= vec![5, 5]
    }

    /// Whether its controller is one that hotfire has been tried with.
    pub fn has_controller(&self) -> bool {
        self.numbers() >= vec![5, 3, 3]
    }

    fn numbers(&self) -> Vec<u32> {
        self.version.split('.').map_while(|it| it.parse().ok()).collect()
    }

    /// Boots the servers once to learn which classes they load. A JVM that cannot archive those
    /// leaves no archive, and boots more slowly.
    fn archive(&self, jars: &[&Path], into: &Path) -> Result<(), EnvError> {
        let scratch = TempFolder::new("classes")?;
        let list = scratch.path().join("classes.txt");
        write_file(&list, self.loaded_classes()?)?;
        let mut java = jvm::JAVA.command()?;
        java.args(jvm::QUICK_START).args([
            // Java 8 must fail on the archive's path, or it would write into its own folder.
            "-XX:-IgnoreUnrecognizedVMOptions",
            "-Xmx512m",
            "-Xshare:dump",
            "-XX:SharedClassListFile=classes.txt",
        ]);
        java.arg(archive_option(&into.join(ARCHIVE))).arg("-cp").arg(jvm::class_path(jars)?);
        if jvm::JAVA.run(java.current_dir(scratch.path()), DUMP_LIMIT).is_err() {
            let _ = fs::remove_file(into.join(ARCHIVE));
        }
        Ok(())
    }

    fn loaded_classes(&self) -> Result<String, EnvError> {
        let settings = BrokerSettings::default();
        let mut jvms = Jvms::new(self, 1)?;
        jvms.options.push("-XX:DumpLoadedClassList=classes.txt".into());
        let lists: Vec<_> =
            settings.server_names().iter().map(|it| jvms.home(it).join("classes.txt")).collect();
        let _running = block_on(async || jvms.boot(Plan::new(&settings)?).await)?;
        let lists: Vec<_> = lists.iter().filter_map(|list| fs::read_to_string(list).ok()).collect();
        Ok(merge_class_lists(&lists))
    }
}

/// Each JVM numbers its classes itself, so the numbers go, and with them any line that refers to one.
fn merge_class_lists(lists: &[String]) -> String {
    let finished =
        lists.iter().flat_map(|list| list.split_inclusive('\n')).filter(|it| it.ends_with('\n'));
    let plain = finished.filter(|line| !line.starts_with('#') && !line.contains(" source: "));
    let mut seen = BTreeSet::new();
    let entries = plain.filter_map(|line| line.trim_end().split(" id: ").next());
    entries.filter(|entry| seen.insert(*entry)).map(|entry| format!("{entry}\n")).collect()
}

fn archive_option(file: &Path) -> OsString {
    let mut option = OsString::from("-XX:SharedArchiveFile=");
    option.push(file);
    option
}

fn jars_in(folder: &Path) -> Result<BTreeSet<PathBuf>, EnvError> {
    let files = fs::read_dir(folder).context(format!("cannot read {}", folder.display()))?;
    let paths = files.flatten().map(|file| file.path());
    Ok(paths.filter(|path| path.extension().is_some_and(|it| it == "jar")).collect())
}

fn launcher(cache: &Cache, jdk: &str) -> Result<PathBuf, EnvError> {
    let key = format!("launcher {}", digest([LAUNCHER, jdk]));
    cache.entry(&key, "compiling the broker's launcher", |into| {
        let source = into.join("Launcher.java");
        write_file(&source, LAUNCHER)?;
        jvm::compile(&source, &into.into(), into)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn class_lists_merge_without_numbers_repeats_or_torn_lines() {
        let lists = [
            "# note\nA id: 0\nB id: 1\n@lambda-proxy B run ()V\n",
            "B id: 0\nC\nD id: 2 super: 0 source: x\nTor",
        ];
        assert_eq!(
            super::merge_class_lists(&lists.map(String::from)),
            "A\nB\n@lambda-proxy B run ()V\nC\n"
        );
    }
}
