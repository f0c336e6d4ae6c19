//! The binary, run in an empty folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

/// A short scenario that the reference consumer passes. More steps or keys can follow it.
pub const SMALL: &str = "\
format: 1
name: small
proves: [offset-no-pass]
topics: {orders: {queues: 1}}
listener: [{messages: 1, takes: 20s}]
steps:
  - produce: {count: 5}
  - start: a
  - wait: 30s
";

pub struct Kit(tempfile::TempDir);

/// A finished command, with its standard output and then its standard error.
pub struct Run {
    pub code: Option<i32>,
    pub text: String,
}

impl Kit {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), contents).unwrap();
        self
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    pub fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    pub fn results(&self) -> Value {
        self.json("hotfire-out/results.json")
    }

    /// The command for arguments that spaces separate.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hotfire"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command
    }

    /// The first scenario of this name in the results.
    pub fn result(&self, name: &str) -> Value {
        let results = self.results();
        results["scenarios"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .unwrap()
            .clone()
    }

    /// Each file under `folder`, by its path within it.
    pub fn files(&self, folder: &str) -> BTreeMap<String, String> {
        fn all(path: &Path) -> Vec<PathBuf> {
            match fs::read_dir(path) {
                Ok(entries) => entries.flat_map(|entry| all(&entry.unwrap().path())).collect(),
                Err(_) => Vec::from_iter(path.exists().then(|| path.into())),
            }
        }
        let root = self.path(folder);
        let name = |file: &Path| file.strip_prefix(&root).unwrap().display().to_string();
        all(&root).iter().map(|file| (name(file), fs::read_to_string(file).unwrap())).collect()
    }

    /// Holds each report in `out` to the exit code `code`, and counts them.
    #[track_caller]
    pub fn reports_agreeing(&self, out: &str, code: i32) -> usize {
        let is_green = |junit: &str| !junit.contains("<failure") && !junit.contains("<error");
        let stated = |json: &str| serde_json::from_str::<Value>(json).unwrap()["exit_code"] == code;
        type Agrees<'a> = &'a dyn Fn(&str) -> bool;
        let reports: [(&str, Agrees); 5] = [
            ("results.json", &stated),
            ("certificate.json", &stated),
            ("certificate.md", &|text| text.contains(&format!("(exit code {code})"))),
            ("junit.xml", &|text| is_green(text) == (code == 0)),
            ("report.html", &|text| text.contains(&format!("\"outcome\":{{\"exit_code\":{code},"))),
        ];
        let mut count = 0;
        for (name, agrees) in reports {
            let Ok(text) = fs::read_to_string(self.path(out).join(name)) else { continue };
            assert!(agrees(&text), "{name} disagrees with exit code {code}");
            count += 1;
        }
        count
    }

    /// Runs a command that writes to the usual folder, and whose exit code and reports say `code`.
    #[track_caller]
    pub fn ends(&self, arguments: &str, code: i32) -> Run {
        let run = self.run(arguments);
        run.exits(code);
        assert!(self.reports_agreeing("hotfire-out", code) >= 3, "{}", run.text);
        run
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }
}

/// `command` on a disk that takes no file over `blocks` of 512 bytes.
pub fn on_full_disk(command: &Command, blocks: u32) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""), "sh"]);
    shell.arg(command.get_program()).args(command.get_args());
    shell.current_dir(command.get_current_dir().unwrap());
    shell
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { code: output.status.code(), text }
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(&self, part: &str) -> &Self {
        assert!(self.text.contains(part), "`{part}` is not in:\n{}", self.text);
        self
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let held = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        holds()
    });
    assert!(held, "never true: {what}");
}

/// What `hotfire list WHAT --json` prints.
pub fn list(what: &str) -> Vec<Value> {
    serde_json::from_str(&Kit::new().run(&format!("list {what} --json")).exits(0).text).unwrap()
}

/// The flag for a mutant that fails [`SMALL`].
pub const BROKEN: &str = "--client mutant:commits-highest-finished";

pub fn repository(file: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(file)
}
