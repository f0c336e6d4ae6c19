//! Mistakes of a gRPC consumer.

use std::time::Duration;

lease_mutants! {
    "skips-digest" breaks "delivery-intact":
    "It does not check a body against its digest." {
        fn checks_digest(&self) -> bool {
            false
        }
    }

    "settles-once" breaks "settle-retry":
    "It sends an ack, a nack or a forward once, whatever becomes of it." {
        fn repeats_settlements(&self) -> bool {
            false
        }
    }

    "keeps-first-handle" breaks "handle-current":
    "After a change it goes on with the handle that the change has replaced." {
        fn keeps_new_handle(&self) -> bool {
            false
        }
    }

    "dispatches-fifo-batch-at-once" breaks "fifo-sequence":
    "It starts all the messages of a FIFO reply side by side." {
        fn keeps_order(&self) -> bool {
            false
        }
    }

    "stops-one-attempt-short" breaks "fifo-attempts":
    "It takes the limit of attempts for one of retries, and gives up one too soon." {
        fn gives_up_in_order(&self, attempt: u32, max_attempts: u32) -> bool {
            attempt + 1 >= max_attempts
        }
    }

    "shows-first-attempt" breaks "fifo-attempts":
    "Its retries in place all show the attempt that the lease had." {
        fn raises_attempt(&self) -> bool {
            false
        }
    }

    "retries-fifo-for-ever" breaks "fifo-dead-letter":
    "It never gives a FIFO message up." {
        fn gives_up_in_order(&self, _attempt: u32, _max_attempts: u32) -> bool {
            false
        }
    }

    "renews-attempt-id" breaks "receive-attempt-id":
    "Each of its receives has a new attempt id, also after one that broke." {
        fn repeats_attempt_id(&self, _has_broken: bool) -> bool {
            false
        }
    }

    "sends-settings-once" breaks "settings-sync":
    "It does not reopen a telemetry stream that has ended." {
        fn reopens_telemetry(&self) -> bool {
            false
        }
    }

    "no-heartbeat-while-busy" breaks "timer-heartbeat":
    "Over gRPC, its heartbeat waits for the listener's thread." {
        fn sends_heartbeat(&self, is_busy: bool) -> bool {
            !is_busy
        }
    }

    "notifies-before-draining" breaks "stop-drains":
    "At a stop it tells the proxy first, and then waits for its calls." {
        fn notifies_first(&self) -> bool {
            true
        }
    }

    "reports-any-reply-as-success" breaks "simple-faithful":
    "Its simple consumer's ack returns normally, whatever the proxy says." {
        fn reports_refusals(&self) -> bool {
            false
        }
    }

    "asks-for-own-lease" breaks "simple-faithful":
    "Its simple consumer asks for 30 s, whatever the application says." {
        fn lease_to_ask_for(&self, _wanted: Duration) -> Duration {
            Duration::from_secs(30)
        }
    }
}
