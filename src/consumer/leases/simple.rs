//! A simple consumer under the application that every driver plays: one receive, and one message, at a time.

use std::rc::Rc;
use std::time::Duration;

use super::{Held, LeaseMember};
use crate::driver_protocol::Report;
use crate::history::{Settle, Source};
use crate::names::ID_PROPERTY;

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

impl LeaseMember {
    pub(super) async fn receive_in_turns(self: Rc<Self>) {
        while !self.is_stopping() {
            let (topics, mut is_served) = (self.subscriptions.borrow().clone(), false);
            for topic in topics.keys() {
                for source in self.server.assignment(topic).await.unwrap_or_default() {
                    is_served |= self.receive_once(&source).await.is_some();
                }
            }
            if !is_served {
                self.clock.sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }

    async fn receive_once(&self, source: &Source) -> Option<()> {
        self.state.wait_for(|state| !state.is_suspended).await;
        let tags = self
            .subscriptions
            .borrow()
            .get(&source.topic)
            .cloned()
            .filter(|_| !self.is_stopping())?;
        let reply = self.server.receive(source, &self.policy().tags_to_send(&tags)).await.ok()?;
        for mut held in self.policy().to_dispatch(reply).into_iter().filter(|it| !it.is_corrupt) {
            let (outcome, _work) = self.call_listener(std::slice::from_ref(&held)).await?;
            if let Some(invisible_ms) = outcome.suspend_ms {
                self.settle_once(&mut held, Settle::Change { invisible_ms }).await;
            }
            if outcome.succeeds(0) {
                self.settle_once(&mut held, Settle::Ack).await;
            }
        }
        Some(())
    }

    async fn settle_once(&self, held: &mut Held, how: Settle) {
        let result = self.server.settle(held, how).await;
        let is_refused = result.is_err() && self.policy().reports_refusals();
        if let Some(handle) = result.ok().flatten().filter(|_| self.policy().keeps_new_handle()) {
            held.handle = handle;
        }
        self.process.report(Report::Settled {
            consumer: self.config.name.clone(),
            id: held.message.properties.get(ID_PROPERTY).cloned(),
            refused: is_refused.then(|| "the proxy did not accept it".into()),
        });
    }
}
