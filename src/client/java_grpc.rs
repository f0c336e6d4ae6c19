//! Builds the driver of the Java gRPC SDK against one version's jars.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::java::{Jars, OPTIONS};
use super::java_local::jars_in;
use super::program::{Program, Runner};
use super::sources::{Embedded, embed};
use super::spec::JavaSource;
use crate::host::maven::{self, Artifact};
use crate::host::{Cache, EnvError, jvm};

const SOURCES: Embedded = embed!("java-grpc": "Driver.java", "Member.java");
pub const ARTIFACT: &str = "rocketmq-client-java";

pub fn build(cache: &Cache, source: &JavaSource, flags: &[String]) -> Result<Program, EnvError> {
    let Jars { mut files, digest } = Jars::of(cache, source, ARTIFACT)?;
    let gson = Artifact::new("com.google.code.gson", "gson", "2.13.2").map_err(EnvError::new)?;
    files.extend(jars_in(&maven::jars(cache, &[gson])?)?);
    let jars: Vec<&Path> = files.iter().map(PathBuf::as_path).collect();
    let class_path = |folder: &Path| jvm::class_path(&[&jars[..], &[folder]].concat());
    let key = SOURCES.key("java-grpc-driver", &[&digest, &jvm::identity()?], &[]);
    let folder = cache.entry(&key, "building the Java gRPC driver", |folder| {
        SOURCES.write(folder)?;
        jvm::compile(&folder.join("Driver.java"), &class_path(folder)?, folder)
            .map_err(|it| it.advise(format!("`java-grpc:` takes {ARTIFACT}, from 5.0.5 on")))
    })?;
    let options = OPTIONS.into_iter().chain(flags.iter().map(String::as_str));
    let mut arguments: Vec<_> = options.map(OsString::from).collect();
    arguments.extend(["-cp".into(), class_path(&folder)?, "Driver".into()]);
    Ok(Program { runner: Runner::Jvm, arguments, environment: Vec::new(), digest })
}
