//! Builds the driver of the Java gRPC SDK against one version's jars.

use super::java::{self, Jars};
use super::java_local::jars_in;
use super::program::Program;
use super::sources::{Embedded, embed};
use super::spec::JavaSource;
use crate::host::maven::{self, Artifact};
use crate::host::{Cache, EnvError};

const SOURCES: Embedded = embed!("java-grpc": "Driver.java", "Member.java");
pub const ARTIFACT: &str = "rocketmq-client-java";

pub fn build(cache: &Cache, source: &JavaSource, flags: &[String]) -> Result<Program, EnvError> {
    let mut jars = Jars::of(cache, source, ARTIFACT)?;
    let gson = Artifact::new("com.google.code.gson", "gson", "2.13.2").map_err(EnvError::new)?;
    jars.files.extend(jars_in(&maven::jars(cache, &[gson])?)?);
    java::program(cache, SOURCES, jars, flags, |it| {
        it.advise(format!("`java-grpc:` takes {ARTIFACT}, from 5.0.5 on"))
    })
}
