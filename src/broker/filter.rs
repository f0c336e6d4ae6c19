//! A subscription as a broker applies it to each record.

use std::rc::Rc;

use crate::wire::Subscription;

pub struct Filter {
    /// Its hashes are sorted, whatever order the client gave them in.
    subscription: Subscription,
}

impl Filter {
    pub fn new(mut subscription: Subscription) -> Rc<Self> {
        subscription.hashes.sort_unstable();
        Rc::new(Self { subscription })
    }

    pub fn subscription(&self) -> &Subscription {
        &self.subscription
    }

    /// A record without a tag has the hash 0.
    pub fn passes(&self, tag_hash: i32) -> bool {
        let Subscription { expression, hashes, .. } = &self.subscription;
        expression == "*" || hashes.binary_search(&tag_hash).is_ok()
    }
}
