//! Why a command could not do its work, and the exit code that says so.

use std::fmt::Display;

use crate::host::EnvError;
use crate::input::{InputError, secrets};
use crate::report::OutError;
use crate::results::{Exit, Objection};
use crate::run::SelectError;
use crate::world::TestbedError;

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Self { exit: Exit::Usage, message: message.to_string() }
    }

    pub fn environment(message: impl Display) -> Self {
        Self { exit: Exit::Environment, message: message.to_string() }
    }

    /// The failure as results hold it.
    pub fn objection(&self) -> Objection {
        Objection::aborted(self.exit, secrets::mask(&self.message))
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::usage(error)
    }
}

impl From<SelectError> for Failure {
    fn from(error: SelectError) -> Self {
        Self::usage(error)
    }
}

impl From<EnvError> for Failure {
    fn from(error: EnvError) -> Self {
        Self::environment(error)
    }
}

impl From<TestbedError> for Failure {
    fn from(error: TestbedError) -> Self {
        match error {
            TestbedError::Usage(message) => Self::usage(message),
            TestbedError::Environment(error) => error.into(),
        }
    }
}

impl From<OutError> for Failure {
    fn from(error: OutError) -> Self {
        match error {
            OutError::Io(..) => Self::environment(error),
            _ => Self::usage(error),
        }
    }
}
