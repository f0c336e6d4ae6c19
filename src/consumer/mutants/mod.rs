//! Consumers that each make one plausible mistake, so that every check is seen to catch one.

use std::rc::Rc;

use super::Policy;

#[derive(Debug)]
pub struct Mutant {
    pub name: &'static str,
    /// The id of the clause that it breaks.
    pub breaks: &'static str,
    /// The mistake, in one sentence.
    pub about: &'static str,
    pub policy: fn() -> Rc<dyn Policy>,
}

/// Every mutant, in the order of the contract.
pub fn all() -> impl Iterator<Item = &'static Mutant> {
    [].iter()
}

pub fn find(name: &str) -> Option<&'static Mutant> {
    all().find(|mutant| mutant.name == name)
}
