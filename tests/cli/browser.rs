//! Headless Chromium, driven through its DevTools pipe so that a test can wait for the page.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::kit::{BROKEN, Kit, SMALL, eventually};

/// Chromium reads commands on descriptor 3 and answers on 4. It exits when they close.
const LAUNCH: &str = "exec chromium --remote-debugging-pipe \"$@\" 3<&0 4>&1 </dev/null >&2";

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    commands_sent: u64,
    /// The open tab's.
    session: Option<Value>,
}

impl Browser {
    pub fn launch(profile: &Path) -> Self {
        let mut process = Command::new("sh")
            .args(["-c", LAUNCH, "sh", "--headless", "--disable-gpu", "--no-first-run"])
            .args(["--disable-background-networking", "--disable-component-update"])
            .args(["--disable-sync", "--disable-quic", "--no-proxy-server"])
            .args(["--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1280,1024"])
            .arg(format!("--user-data-dir={}", profile.display()))
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        Self { process, answers, commands_sent: 0, session: None }
    }

    /// Shows a page in a new tab. It may still be loading.
    pub fn open(&mut self, url: &str) {
        self.session = None;
        let tab = self.ask("Target.createTarget", json!({"url": url}))["targetId"].take();
        let attach = json!({"targetId": tab, "flatten": true});
        self.session = Some(self.ask("Target.attachToTarget", attach)["sessionId"].take());
    }

    /// Gives the open tab a window's width, and the `light` or the `dark` theme.
    pub fn emulate(&mut self, width: u32, theme: &str) {
        let window =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.ask("Emulation.setDeviceMetricsOverride", window);
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": theme}]});
        self.ask("Emulation.setEmulatedMedia", features);
    }

    /// The value of a JavaScript expression or promise, or null if it has none yet.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let command =
            json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        self.ask("Runtime.evaluate", command)["result"]["value"].take()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.commands_sent += 1;
        let mut command = json!({"id": self.commands_sent, "method": method, "params": params});
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        let commands = self.process.stdin.as_mut().unwrap();
        write!(commands, "{command}\0").expect("chromium is on PATH and running");
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "chromium is not on PATH, or has ended");
            let mut answer: Value = serde_json::from_slice(&bytes).unwrap();
            if answer["id"] == self.commands_sent {
                return answer["result"].take();
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.process.stdin.take();
        let _ = self.process.wait();
    }
}

/// Opens a timeline and goes back, fifty times. It returns how many timelines were drawn, and how
/// often a canvas was painted after it had left the page.
const OPEN_AND_LEAVE: &str = "(async () => {
    const frame = () => new Promise(requestAnimationFrame);
    const until = async (holds) => { while (!holds()) await frame(); };
    const [getContext, seen] = [HTMLCanvasElement.prototype.getContext, { drawn: 0, stray: 0 }];
    HTMLCanvasElement.prototype.getContext = function (kind) {
        seen.stray += !this.isConnected;
        return getContext.call(this, kind);
    };
    for (let visit = 0; visit < 50; visit++) {
        location.hash = 'scenario=small';
        await until(() => document.querySelector('#timeline')?.dataset.drawn > 0);
        seen.drawn++;
        history.back();
        await until(() => document.querySelector('.sides'));
        await frame();
        await frame();
    }
    return seen;
})()";

#[test]
#[ignore = "needs chromium on PATH"]
fn live_the_page_still_answers_after_fifty_timelines() {
    let kit = Kit::new();
    kit.write("small.yaml", SMALL).run(&format!("run small.yaml {BROKEN}")).exits(1);
    let mut browser = Browser::launch(&kit.path("profile"));
    browser.open(&format!("file://{}#", kit.path("hotfire-out/report.html").display()));
    let has_overview = "document.querySelector('.sides') != null";
    eventually(has_overview, || browser.evaluate(has_overview) == true);
    assert_eq!(browser.evaluate(OPEN_AND_LEAVE), json!({"drawn": 50, "stray": 0}));
    assert_eq!(browser.evaluate(has_overview), true);
}
