mod files;
mod live;
mod processes;
mod spec;

use super::{ClientSpec, Driver};
use crate::host::EnvError;

fn prepare(client: &str) -> Result<Driver, EnvError> {
    match client.parse().unwrap() {
        ClientSpec::Vendor(vendor) => Driver::prepare(&vendor, &[]),
        other => panic!("{other} has no driver"),
    }
}
