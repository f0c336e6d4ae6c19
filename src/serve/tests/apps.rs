//! The ordinary Java and Go applications in fixtures/apps, as processes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::host::maven::{self, Artifact};
use crate::host::{Cache, Child, TempFolder, Tool, digest, jvm, write_file};

const GO: Tool = Tool { program: "go", install: "install Go" };
const GO_MODULE: &str =
    "module app\ngo 1.21\nrequire github.com/apache/rocketmq-client-go/v2 v2.1.2\n";

pub struct App {
    pub child: Child,
    home: TempFolder,
}

impl App {
    pub fn java(class: &str, name_server: &str, arguments: &[&str]) -> Self {
        // 5.3.2 and 5.3.3 give up on a request as soon as it is sent.
        let client = Artifact::rocketmq("rocketmq-client", "5.5.0").unwrap();
        let jars = maven::jars(&Cache::of_user().unwrap(), &[client]).unwrap().join("*");
        let classes = built(&format!("{class}.java"), |source, folder| {
            jvm::compile(source, &jars.clone().into(), folder).unwrap();
        });
        let home = TempFolder::new("app").unwrap();
        let mut java = jvm::command(home.path(), 256).unwrap();
        java.arg("-cp").arg(jvm::class_path(&[&jars, &classes]).unwrap()).arg(class);
        Self::start(java.args(arguments), name_server, home)
    }

    pub fn go(name_server: &str, arguments: &[&str]) -> Self {
        let folder = built("main.go", |source, folder| {
            std::fs::copy(source, folder.join("main.go")).unwrap();
            write_file(&folder.join("go.mod"), GO_MODULE).unwrap();
            let mut go = GO.command().unwrap();
            go.args(["build", "-mod=mod", "-buildvcs=false", "-o", "app"]).current_dir(folder);
            GO.run(go.env("CGO_ENABLED", "0").env("GOWORK", "off"), Duration::from_secs(600))
                .unwrap();
        });
        let (home, mut app) = (TempFolder::new("app").unwrap(), Command::new(folder.join("app")));
        app.env("HOME", home.path()).env("ROCKETMQ_GO_LOG_LEVEL", "error");
        Self::start(app.args(arguments), name_server, home)
    }

    fn start(command: &mut Command, name_server: &str, home: TempFolder) -> Self {
        let child =
            Child::spawn(command.env("NAMESRV_ADDR", name_server), &home.path().join("output"));
        Self { child: child.unwrap(), home }
    }

    pub fn output(&self) -> String {
        std::fs::read_to_string(self.home.path().join("output")).unwrap()
    }

    pub async fn started(&self) {
        while !self.output().contains("started\n") {
            assert_eq!(self.child.status(), None, "{}", self.output());
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}

fn built(file: &str, build: impl FnOnce(&Path, &Path)) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/apps").join(file);
    let key = format!("test-app-{}", digest([std::fs::read(&source).unwrap()]));
    let entry = Cache::of_user().unwrap().entry(&key, &format!("building {file}"), |folder| {
        build(&source, folder);
        Ok(())
    });
    entry.unwrap()
}
