//! Tags and names that look like syntax and are not, such as `paid｜｜draft` or `price > 3`.
//!
//! RocketMQ takes any text for a tag, so such a subscription would quietly match nothing. A tag is
//! meant if its odd characters are escaped, or if one step sends it and a subscription names it.
//! Only typed files are held to this: a stored scenario says what ran.

use std::collections::BTreeSet;

use super::{Scenario, Step};
use crate::input::{Document, Invalid, Place, Spelling, describe, is_invisible, resembles};
use crate::names::Name;

const SQL_WORDS: [&str; 7] = ["and", "or", "not", "in", "is", "between", "like"];

pub fn mistakes(scenario: &Scenario, document: &Document) -> Vec<Invalid> {
    let (sent, expressions) = (sent_tags(scenario), expressions(scenario));
    let subscribed: BTreeSet<_> = expressions.iter().flat_map(|(_, it)| tags_of(it)).collect();
    let mut mistakes = Vec::new();
    let mut check = |at: Place, spelling: Option<Spelling>, doubt: &dyn Fn(&Spelling) -> Doubt| {
        mistakes.extend(spelling.as_ref().and_then(doubt).map(|cause| at.invalid(cause)));
    };
    for (at, _) in &expressions {
        let doubt = |it: &Spelling| expression_doubt(&it.unescaped, &sent);
        check(at.clone(), document.spelling_of_value(at), &doubt);
    }
    for name in scenario.consumers.keys() {
        let at = Place::of("consumers").join(name);
        check(at.clone(), document.spelling_of_key(&at), &|it| word_doubt("name", it));
    }
    for (index, step) in scenario.steps.iter().enumerate() {
        let at = Place::of("steps").join(index).join(<&str>::from(step));
        if step.starts().is_some() && scenario.consumers.is_empty() {
            check(at.clone(), document.spelling_of_value(&at), &|it| word_doubt("name", it));
        }
        let Some(produce) = step.produces() else { continue };
        if produce.tag.as_ref().is_some_and(|tag| !subscribed.contains(tag.as_str())) {
            check(at.join("tag"), document.spelling_of_value(&at.join("tag")), &sent_tag_doubt);
        }
        for key in (0..produce.keys.len()).map(|index| at.join("keys").join(index)) {
            check(key.clone(), document.spelling_of_value(&key), &|it| word_doubt("key", it));
        }
    }
    mistakes
}

/// The cause, if there is one.
type Doubt = Option<String>;

pub fn sent_tags(scenario: &Scenario) -> BTreeSet<&str> {
    scenario.steps.iter().filter_map(|step| step.produces()?.tag.as_deref()).collect()
}

fn expressions(scenario: &Scenario) -> Vec<(Place, &Name)> {
    let mut all = Vec::new();
    for (name, consumer) in &scenario.consumers {
        let at = Place::of("consumers").join(name).join("subscribe");
        all.extend(consumer.subscribe.iter().flatten().map(|(topic, it)| (at.join(topic), it)));
    }
    for (index, step) in scenario.steps.iter().enumerate() {
        if let Step::Subscribe(subscribe) = step {
            let at = Place::of("steps").join(index).join("subscribe").join("tags");
            all.extend(subscribe.tags.as_ref().map(|tags| (at, tags)));
        }
    }
    all
}

/// What Java's `trim` takes off a tag.
pub fn is_padding(c: char) -> bool {
    c <= ' '
}

fn tags_of(expression: &str) -> impl Iterator<Item = &str> {
    expression.split("||").map(|tag| tag.trim_matches(is_padding))
}

/// Why a subscription's `expression` may not say what its author means.
pub fn expression_doubt(expression: &str, sent: &BTreeSet<&str>) -> Doubt {
    let mut unsent = tags_of(expression).filter(|tag| expression != "*" && !sent.contains(tag));
    unsent.find_map(|tag| subscribed_tag_doubt(tag, sent))
}

pub fn subscribed_tag_doubt(tag: &str, sent: &BTreeSet<&str>) -> Doubt {
    let find = |usual: &str| tag.chars().find(|&c| usual.contains(resembles(c)));
    let has_word = |is_it: &dyn Fn(&str) -> bool| {
        (tag.contains(' ') && tag.split(' ').any(is_it)).then_some(' ')
    };
    let is_sql = |word: &str| SQL_WORDS.contains(&word.to_lowercase().as_str());
    let (c, advice) = [
        (tag.chars().find(|&c| is_invisible(c)), "remove it"),
        (
            find("<>=").or(has_word(&is_sql)),
            "this looks like an SQL92 selector, but a scenario subscribes by tags alone, such as \
             `paid || shipped`",
        ),
        (find("|,;&").or(has_word(&|word| sent.contains(word))), "only `||` separates tags"),
        (find("*"), "only a plain `\"*\"` that stands alone means every tag"),
        (find("\"'`"), "quotes go around the whole expression, and are plain ones"),
        (find("!()[]{}"), "an expression has no negation and no brackets"),
    ]
    .into_iter()
    .find_map(|(c, advice)| Some((c?, advice)))?;
    Some(format!(
        "`{tag}` would be a single tag, and it has {}: {advice}. If that tag is meant, write the \
         character as `{}` within double quotes",
        if c == ' ' { "a space".into() } else { describe(c) },
        escape(c),
    ))
}

/// Quotes do not show an invisible character, so in a tag it needs an escape.
fn sent_tag_doubt(spelling: &Spelling) -> Doubt {
    let Some(c) = spelling.unescaped.chars().find(|&c| is_invisible(c)) else {
        return word_doubt("tag", spelling);
    };
    let (found, escape) = (describe(c), escape(c));
    Some(format!("this tag has {found}; remove it, or write it as `{escape}` within double quotes"))
}

/// A name, a key or a message's tag that looks like several, or like one in quotes.
fn word_doubt(kind: &str, Spelling { unescaped, quoted }: &Spelling) -> Doubt {
    let curly = |c: char| !c.is_ascii() && "\"'[]{}".contains(resembles(c));
    let separates = |c: char| ",|".contains(resembles(c));
    let first = unescaped.chars().next().filter(|&c| curly(c));
    let c = first.or(unescaped.chars().find(|&c| is_invisible(c) || separates(c)));
    let found = describe(c.filter(|_| !quoted)?);
    Some(format!(
        "`{unescaped}` would be a single {kind}, and it has {found}; if that {kind} is meant, put \
         it in plain quotes"
    ))
}

/// `c` as YAML's double quotes escape it.
pub fn escape(c: char) -> String {
    match u32::from(c) {
        code @ ..=0xff => format!("\\x{code:02x}"),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}
