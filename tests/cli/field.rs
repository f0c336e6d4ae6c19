//! Released clients fail the scenarios of their bugs, and the releases that mend them pass.

mod live {
    use crate::kit::{Kit, repository};

    /// A row of the table of bugs in docs/clients.md.
    struct Bug {
        clause: String,
        level: String,
        scenario: String,
        affected: String,
        sound: Option<String>,
    }

    fn bugs() -> Vec<Bug> {
        let page = std::fs::read_to_string(repository("docs/clients.md")).unwrap();
        let rows = page.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
        let bug = |row: Vec<&str>| {
            let [_, _, clause, command, sound, _, _] = row[..] else { return None };
            let (clause, level) = clause.replace('`', "").split_once(", ").map(owned)?;
            let command = command.trim_matches('`').strip_prefix("hotfire run ")?;
            let (scenario, affected) = command.split_once(" --client ").map(owned)?;
            let sound = sound.split('`').nth(1).map(String::from);
            Some(Bug { clause, level: level.to_lowercase(), scenario, affected, sound })
        };
        rows.filter_map(bug).collect()
    }

    fn owned((one, other): (&str, &str)) -> (String, String) {
        (one.into(), other.into())
    }

    impl Bug {
        fn check(&self) {
            assert_eq!(self.status(&self.affected), "fail", "{} {}", self.scenario, self.affected);
            if let Some(sound) = &self.sound {
                let status = self.status(sound);
                // A mended client may never get into the situation that the clause is about.
                assert!(matches!(&*status, "pass" | "unexercised"), "{} {sound}", self.scenario);
            }
        }

        fn status(&self, client: &str) -> String {
            let kit = Kit::new();
            let run = kit.run(&format!("run {} --client {client}", self.scenario));
            assert!(matches!(run.code, Some(0 | 1)), "{}", run.text);
            let results = kit.results();
            let mut clauses = results["scenarios"][0]["clauses"].as_array().unwrap().iter();
            let clause = clauses.find(|it| it["id"] == self.clause && it["level"] == self.level);
            clause.unwrap()["status"].as_str().unwrap().into()
        }
    }

    fn check_pair(scenario: &str) {
        let bug = bugs().into_iter().find(|bug| bug.scenario == scenario).unwrap();
        assert!(bug.sound.is_some());
        bug.check();
    }

    #[test]
    #[ignore = "needs Go"]
    fn go_loses_a_message_whose_send_back_is_refused() {
        check_pair("read-only-broker-refuses-send-back");
    }

    #[test]
    #[ignore = "needs a JDK and Maven"]
    fn the_sweep_of_old_java_dies() {
        check_pair("sweep-meets-unstarted-message");
    }

    #[test]
    #[ignore = "needs a JDK, Maven, Go, Python and Rust 1.95, and downloads 20 releases"]
    fn every_bug() {
        let bugs = bugs();
        assert!(bugs.len() > 20);
        std::thread::scope(|scope| {
            for share in bugs.chunks(bugs.len().div_ceil(6)) {
                scope.spawn(|| share.iter().for_each(Bug::check));
            }
        });
    }
}
