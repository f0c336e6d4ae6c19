//! Builds a Go driver against one version of its module, with a runtime that can run fast.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use super::program::{Program, Runner};
use super::sources::{BUILD_LIMIT, Embedded, Origin, embed, read_text};
use super::spec::Source;
use crate::host::{Cache, EnvError, Tool, notice, write_file};

pub const GO: Tool =
    Tool { program: "go", install: "install Go (1.26 is tested) from https://go.dev" };

pub struct Module {
    pub path: &'static str,
    sources: Embedded,
    /// The version that a local copy stands in for.
    oldest: &'static str,
    advice: &'static str,
    is_grpc: bool,
}

pub const REMOTING: Module = Module {
    path: "github.com/apache/rocketmq-client-go/v2",
    sources: embed!("go": "main.go", "member.go", "coverage.go", "settings.go", "clock.go.overlay"),
    oldest: "v2.0.0",
    advice: "name a published version exactly, such as `go:v2.1.2`, or for the gRPC SDK `go-grpc:v5.1.4`",
    is_grpc: false,
};
pub const GRPC: Module = Module {
    path: "github.com/apache/rocketmq-clients/golang/v5",
    sources: embed!("go": "main.go", "clock.go.overlay"; "go-grpc": "member.go"),
    oldest: "v5.1.3",
    advice: "name a published version exactly, from `go-grpc:v5.1.3` on",
    is_grpc: true,
};

/// With the older one that v2.0.0 and v2.1.0 ask for, `Start` crashes on a current toolchain.
const JSON_LIBRARY: &str = "github.com/json-iterator/go@v1.1.12";
const WALL_CLOCK_MARK: &str = "wall-clock";

/// Each file of Go's library, a text that stands in it, and what takes its place.
const CLOCK_EDITS: [(&str, &str, &str); 7] = [
    // Reno does not pace, as BBR does on the kernel's timers.
    (
        "net/sockopt_linux.go",
        "ipv6only bool) error {",
        "ipv6only bool) error { syscall.SetsockoptString(s, 6, syscall.TCP_CONGESTION, `reno`)",
    ),
    ("runtime/time_nofake.go", "return nanotime1()", "return hotfireMonotonic()"),
    ("runtime/time.go", "return time_now()", "return hotfireNow()"),
    ("runtime/os_linux.go", "func futexsleep(", "func hotfireFutexSleep("),
    ("runtime/proc.go", "\tusleep(", "\thotfireSleep("),
    (
        "runtime/netpoll_epoll.go",
        "var waitms int32",
        "delay = hotfireBeginWait(delay); var waitms int32",
    ),
    (
        "runtime/netpoll_epoll.go",
        "int32(len(events)), waitms)",
        "int32(len(events)), waitms); hotfireSetDeadline(0)",
    ),
];

pub fn build(
    cache: &Cache,
    module: &Module,
    source: &Source,
    flags: &[String],
) -> Result<Program, EnvError> {
    let origin = Origin::of(source)?;
    let toolchain = GO.run(GO.command()?.args(["env", "GOROOT", "GOVERSION"]), BUILD_LIMIT)?;
    let root = Path::new(toolchain.lines().next().unwrap_or_default());
    let key = module.sources.key("go-driver", &[origin.identity(), &toolchain], flags);
    let folder = cache.entry(&key, &format!("building the Go driver for {source}"), |folder| {
        // The edited runtime makes every package differ from those in the user's build cache.
        let build_cache = &cache.entry("go-build", "making Go's build folder", |_| Ok(()))?;
        let project =
            Project { module, root, folder, build_cache, version: source.to_string(), flags };
        project.require(&origin)?;
        let options = project.options()?;
        if !project.overlay(&root.join("src"))? || project.compile(&options, true).is_err() {
            project
                .compile(&options, false)
                .map_err(|it| if module.is_grpc { it.advise(module.advice) } else { it })?;
            write_file(&folder.join(WALL_CLOCK_MARK), "")?;
        }
        Ok(())
    })?;
    let runner = if folder.join(WALL_CLOCK_MARK).exists() {
        notice(
            "the Go client runs at the wall's speed: hotfire's clocks need Linux and Go 1.24 to 1.26",
        );
        Runner::Executable(folder.join("driver"))
    } else {
        Runner::PatchedGo(folder.join("driver"))
    };
    let digest = origin.digest(|| module_hash(module, &read_text(&folder.join("go.sum")).ok()?));
    Ok(Program {
        runner,
        arguments: Vec::new(),
        environment: match module.is_grpc {
            true => vec![
                ("rocketmq.client.logLevel", log_level()),
                ("mq.consoleAppender.enabled", "true".into()),
                ("rocketmq.client.enableSsl", "false".into()),
            ],
            false => vec![("ROCKETMQ_GO_LOG_LEVEL", log_level())],
        },
        digest,
    })
}

fn log_level() -> OsString {
    std::env::var_os("HOTFIRE_CLIENT_LOG").unwrap_or("error".into())
}

fn module_hash(module: &Module, sums: &str) -> Option<String> {
    sums.lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [path, version, hash] if path == module.path && !version.ends_with("/go.mod") => {
            Some(hash.to_owned())
        }
        _ => None,
    })
}

struct Project<'a> {
    module: &'a Module,
    /// The toolchain's. A version manager's `go` would choose another in the project's folder.
    root: &'a Path,
    folder: &'a Path,
    build_cache: &'a Path,
    version: String,
    flags: &'a [String],
}

impl Project<'_> {
    fn go<A: Into<OsString>>(
        &self,
        arguments: impl IntoIterator<Item = A>,
    ) -> Result<String, EnvError> {
        let mut go = Command::new(self.root.join("bin/go"));
        go.args(arguments.into_iter().map(Into::into))
            .current_dir(self.folder)
            .env("GOCACHE", self.build_cache)
            .env("GOROOT", self.root)
            .env("GOWORK", "off");
        // The race detector needs cgo; without it no C compiler is needed.
        if !self.flags.iter().any(|flag| flag == "-race") {
            go.env("CGO_ENABLED", "0");
        }
        GO.run(&mut go, BUILD_LIMIT)
    }

    /// `go mod edit` does the quoting.
    fn require(&self, origin: &Origin) -> Result<(), EnvError> {
        let Module { path, sources, oldest, advice, .. } = self.module;
        sources.write(self.folder)?;
        self.go(["mod", "init", "driver"])?;
        let require = |module: &str| self.go(["mod", "edit", &format!("-require={module}")]);
        require(JSON_LIBRARY)?;
        match origin {
            Origin::Published(version) => {
                self.go(["get", &format!("{path}@{version}")]).map_err(|it| it.advise(*advice))?;
            }
            Origin::Local(local) => {
                let mut replace = OsString::from(format!("-replace={path}="));
                replace.push(&local.path);
                self.go(["mod".into(), "edit".into(), replace])?;
                require(&format!("{path}@{oldest}"))?;
            }
        }
        self.go(["list", "-mod=mod", "-deps", "."]).map(drop)
    }

    /// What follows `With` in the names of this version's options.
    fn options(&self) -> Result<Vec<String>, EnvError> {
        if self.module.is_grpc {
            return Ok(Vec::new());
        }
        let summary = self.go(["doc", "-short", &format!("{}/consumer", self.module.path)])?;
        let name = |line: &str| {
            let function = line.trim().strip_prefix("func With")?.strip_suffix(" Option")?;
            Some(function.split_once('(')?.0.to_owned())
        };
        Ok(summary.lines().filter_map(name).collect())
    }

    /// Writes edited copies of the runtime's files. False if they do not read as expected.
    fn overlay(&self, library: &Path) -> Result<bool, EnvError> {
        let added =
            (library.join("runtime/hotfire_clock.go"), self.folder.join("clock.go.overlay"));
        let mut replaced = BTreeMap::from([added]);
        for (name, old, new) in CLOCK_EDITS {
            let (original, copy) =
                (library.join(name), self.folder.join(format!("{name}.overlay")));
            let latest = replaced.get(&original).unwrap_or(&original);
            let text = fs::read_to_string(latest).unwrap_or_default();
            if !cfg!(target_os = "linux") || !text.contains(old) {
                return Ok(false);
            }
            write_file(&copy, text.replace(old, new))?;
            replaced.insert(original, copy);
        }
        let Ok(json) = serde_json::to_vec(&BTreeMap::from([("Replace", replaced)])) else {
            return Ok(false);
        };
        write_file(&self.folder.join("overlay.json"), json).map(|()| true)
    }

    fn compile(&self, options: &[String], fast: bool) -> Result<(), EnvError> {
        let listed: String = options
            .iter()
            .map(|name| format!("options[{name:?}] = consumer.With{name}\n"))
            .collect();
        // A JSON string is also a Go string.
        let version = serde_json::Value::from(self.version.as_str());
        let clock = if fast { "own" } else { "wall" };
        let import = if options.is_empty() {
            String::new()
        } else {
            format!("import \"{}/consumer\"\n", self.module.path)
        };
        let generated = format!(
            "package main\n{import}\
             func init() {{\nversion, clock = {version}, {clock:?}\n{listed}}}\n"
        );
        write_file(&self.folder.join("generated.go"), generated)?;
        let arguments = ["build", "-mod=mod", "-buildvcs=false", "-o", "driver"].into_iter();
        let arguments = arguments.chain(fast.then_some("-overlay=overlay.json"));
        self.go(arguments.chain(self.flags.iter().map(String::as_str))).map(drop)
    }
}
