//! The links between the model's servers, which cost nothing and never fail until a step says so.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::names::Name;
use crate::scenario::LinkFault;

#[derive(Default)]
pub struct Links(RefCell<BTreeMap<[Name; 2], LinkFault>>);

impl Links {
    /// A link that is cut or held stays so when it is slowed as well.
    pub fn impair(&self, one: &Name, other: &Name, fault: LinkFault) {
        if self.delay(one, other).is_some() || fault == LinkFault::Cut {
            self.0.borrow_mut().insert(ends(one, other), fault);
        }
    }

    /// Returns the ends of the links that were held.
    pub fn heal(&self) -> Vec<[Name; 2]> {
        self.0.take().into_iter().filter(|it| it.1 == LinkFault::Hold).map(|it| it.0).collect()
    }

    /// How long it takes to cross a link, if anything does.
    pub fn delay(&self, one: &Name, other: &Name) -> Option<Duration> {
        match self.0.borrow().get(&ends(one, other)) {
            None => Some(Duration::ZERO),
            Some(LinkFault::Delay(delay)) => Some(delay.0),
            Some(LinkFault::Cut | LinkFault::Hold) => None,
        }
    }
}

fn ends(one: &Name, other: &Name) -> [Name; 2] {
    [one.min(other).clone(), one.max(other).clone()]
}
