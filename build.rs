//! Compiles the clock's shim, and rebuilds the crate when an embedded file is added or removed.

use std::env;
use std::error::Error;
use std::path::PathBuf;

const SHIM: &str = "src/host/clock/shim.c";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=suites");
    println!("cargo::rerun-if-changed={SHIM}");
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        let library = PathBuf::from(env::var("OUT_DIR")?).join("shim.so");
        let mut compiler = cc::Build::new().opt_level(2).debug(false).get_compiler().to_command();
        compiler.args(["-shared", "-fPIC", SHIM, "-ldl", "-lpthread", "-o"]).arg(library);
        if !compiler.status()?.success() {
            return Err(format!("cannot compile {SHIM}").into());
        }
    }
    Ok(())
}
