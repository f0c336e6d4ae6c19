//! Consumers that each make one plausible mistake, so that every check is seen to catch one.

/// Each entry is `"name" breaks "clause": "the mistake" { the decision that it overrides }`.
/// One that remembers something names the type of its memory after `remembers`.
macro_rules! mutants {
    ($($name:literal breaks $clause:literal $(remembers $memory:ty)?: $about:literal
        { $($decision:tt)* })*) => {
        pub const MUTANTS: &[super::Mutant] = &[$(super::Mutant {
            name: $name,
            breaks: $clause,
            about: $about,
            policy: || {
                #[derive(Default)]
                struct Mistaken($($memory)?);
                impl crate::consumer::Policy for Mistaken { $($decision)* }
                std::rc::Rc::new(Mistaken::default())
            },
        }),*];
    };
}

/// The same, for the decisions of a consumer that holds leases.
macro_rules! lease_mutants {
    ($($name:literal breaks $clause:literal: $about:literal { $($decision:tt)* })*) => {
        mutants! {$(
            $name breaks $clause: $about {
                fn leases(&self) -> &dyn crate::consumer::leases::LeasePolicy {
                    struct Leasing;
                    impl crate::consumer::leases::LeasePolicy for Leasing { $($decision)* }
                    &Leasing
                }
            }
        )*}
    };
}

mod broadcast;
mod delivery;
mod expiry;
mod flow;
mod grpc;
mod leases;
mod membership;
mod offset;
mod orderly;
mod polls;
mod retry;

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

const FAMILIES: &[&[Mutant]] = &[
    delivery::MUTANTS,
    offset::MUTANTS,
    expiry::MUTANTS,
    retry::MUTANTS,
    broadcast::MUTANTS,
    flow::MUTANTS,
    orderly::MUTANTS,
    membership::MUTANTS,
    leases::MUTANTS,
    grpc::MUTANTS,
    polls::MUTANTS,
];

pub fn all() -> impl Iterator<Item = &'static Mutant> {
    FAMILIES.iter().copied().flatten()
}

pub fn find(name: &str) -> Option<&'static Mutant> {
    all().find(|mutant| mutant.name == name)
}
