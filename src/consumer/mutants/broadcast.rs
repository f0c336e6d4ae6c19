//! Mistakes in broadcasting, mostly from treating it as clustering.

use smol_str::format_smolstr;

use crate::consumer::config::Config;
use crate::consumer::policy::Remedy;
use crate::consumer::{Host, Reference};
use crate::names::Name;

mutants! {
    "broadcast-shares-out-queues" breaks "broadcast-all-queues":
    "It shares out queues when broadcasting too, so each member reads only some." {
        fn shares_queues(&self, _config: &Config) -> bool {
            true
        }
    }

    "broadcast-waits-for-lock" breaks "broadcast-all-queues":
    "An orderly queue pulls only once it is marked locked, and broadcasting never marks one." {
        fn pulls_need_lease(&self, config: &Config) -> bool {
            config.orderly
        }
    }

    "broadcast-takes-locks" breaks "broadcast-all-queues":
    "It locks queues for an orderly listener when broadcasting, so members shut each other out." {
        fn takes_locks(&self, config: &Config) -> bool {
            config.orderly
        }
    }

    "broadcast-sends-failures-back" breaks "broadcast-drop-failure":
    "It sends a failed broadcast message back, to a retry topic that nobody reads." {
        fn in_place_of_send_back(&self, _config: &Config, _nth: usize) -> Option<Remedy> {
            None
        }
    }

    "broadcast-keeps-failed-message" breaks "broadcast-drop-failure":
    "It leaves a failed broadcast message in the cache, where it holds the offset for good." {
        fn in_place_of_send_back(&self, config: &Config, _nth: usize) -> Option<Remedy> {
            config.broadcasting.then_some(Remedy::Keep)
        }
    }

    "broadcast-ignores-offsets-file" breaks "broadcast-resume":
    "It writes its offsets file, and never reads it." {
        fn resumes(&self, config: &Config) -> bool {
            !config.broadcasting
        }
    }

    "broadcast-identity-holds-pid" breaks "broadcast-resume":
    "Its default client id holds the process id, so a restart looks for another offsets file." {
        fn client_id(&self, host: &Host, config: &Config) -> Name {
            match config.instance {
                Some(_) => Reference.client_id(host, config),
                None => format_smolstr!("{}@{}", host.ip, host.pid),
            }
        }
    }

    "ignores-offsets-backup" breaks "broadcast-file":
    "It takes a damaged offsets file for none, though a backup lies beside it." {
        fn reads_backup(&self) -> bool {
            false
        }
    }

    "broadcast-stores-only-held-queues" breaks "broadcast-resume":
    "It rewrites its file with the queues that it holds, so a broker's outage erases offsets." {
        fn keeps_other_offsets(&self) -> bool {
            false
        }
    }
}
