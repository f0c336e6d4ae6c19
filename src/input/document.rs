//! A typed file, read so that one run tells as many of its mistakes as can be told.
//!
//! A part that does not fit its type is noted and taken out, and the rest is read again. What is
//! left is then checked for sense, except where the verdict rests on a part that was taken out.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::de::DeserializeOwned;

use super::json::Versioned;
use super::misfit::Misfit;
use super::tree::{Node, Value};
use super::{InputError, Invalid, Place, Source, check_format, reader, with_look_alike};

const MOST_MISTAKES: usize = 30;

pub struct Document<'a> {
    source: &'a Source,
    root: Node,
    mistakes: Vec<InputError>,
    /// The keys and values of the parts that were taken out, and the keys that led to them.
    unread: BTreeSet<String>,
}

/// How a key or a value was typed.
pub struct Spelling {
    /// Its text, with a `_` for each escape, since nobody types an escape by accident.
    pub unescaped: String,
    pub quoted: bool,
}

impl Source {
    /// Parses the text as one YAML document with a `format` of at most `newest`.
    pub fn document(&self, newest: u32) -> Result<Document<'_>, InputError> {
        let mut mistakes = Vec::new();
        let root = self.tree(&mut mistakes).map_err(|error| self.fence().unwrap_or(error))?;
        let document = Document { source: self, root, mistakes, unread: BTreeSet::new() };
        if let Ok(Versioned { format }) = reader::read(&document.root, &[]) {
            check_format(format, newest)
                .map_err(|cause| document.locate(Place::of("format").invalid(cause)))?;
        }
        Ok(document)
    }
}

impl Document<'_> {
    /// Reads it as a `T` in which `check` finds nothing. The `narrowing` keys mean "all" when they
    /// are left out, so they cannot be empty.
    pub fn read<T: DeserializeOwned>(
        mut self,
        narrowing: &[&str],
        check: impl FnOnce(&T, &Self) -> Vec<Invalid>,
    ) -> Result<T, InputError> {
        self.root.number(&mut 0);
        let value = loop {
            match reader::read(&self.root, narrowing) {
                Ok(value) => break Ok(value),
                Err(misfit) if self.go_past(&misfit) => {}
                Err(misfit) => break Err(InputError::new(&self.source.name, misfit)),
            }
        };
        if let Ok(value) = &value {
            let room = MOST_MISTAKES.saturating_sub(self.mistakes.len());
            let told = check(value, &self).into_iter().filter(|it| self.can_tell(it)).take(room);
            let errors: Vec<_> = told.map(|invalid| self.locate(invalid)).collect();
            self.mistakes.extend(errors);
        }
        match InputError::all(self.mistakes) {
            Some(error) => Err(self.source.fence().unwrap_or(error)),
            None => value,
        }
    }

    /// Notes `misfit`, and mends or takes out its culprit. False if no more can be told.
    fn go_past(&mut self, misfit: &Misfit) -> bool {
        let Some((id, span)) = misfit.culprit.clone() else { return false };
        if !misfit.is_sequel {
            self.mistakes.push(self.error(span, misfit.cause.clone()));
        }
        let mut keys = Vec::new();
        let Some(parent) = self.root.parent_of(id, &mut keys) else { return false };
        if !misfit.meant.is_some_and(|key| parent.rename(id, key)) {
            let taken = parent.take_out(id);
            let words = taken.iter().flat_map(Node::words).chain(misfit.meant).map(String::from);
            self.unread.extend(words.chain(keys));
        }
        self.mistakes.len() < MOST_MISTAKES
    }

    fn can_tell(&self, invalid: &Invalid) -> bool {
        let (_, node) = self.find(&invalid.path);
        // A section is empty when its lines are not indented, and those were taken out.
        let lost_its_lines = matches!(node.value, Value::Blank) && !self.root.dropped.is_empty();
        let rests_on_unread = invalid.rests_on.iter().any(|word| self.unread.contains(word));
        self.mistakes.is_empty() || !(node.is_damaged() || lost_its_lines || rests_on_unread)
    }

    /// Points at the value that is invalid or, if that was left out, at what should hold it.
    pub fn locate(&self, invalid: Invalid) -> InputError {
        let (key, value) = self.find(&invalid.path);
        self.error(value.scalar().map_or(key, |_| value).span.clone(), invalid.cause)
    }

    /// The line on which the value at `place` begins, counted from 1.
    pub fn line_of(&self, place: &Place) -> usize {
        let before = self.source.text.get(..self.find(place).1.span.start);
        before.unwrap_or_default().matches('\n').count() + 1
    }

    /// Adds what YAML made of the text around `span`, where its author hardly meant that.
    fn error(&self, span: Range<usize>, cause: String) -> InputError {
        let part = |range: Range<usize>| self.source.text.get(range).unwrap_or_default();
        let before = part(0..span.start).rsplit('\n').next().unwrap_or_default();
        let after = part(span.end..self.source.text.len()).trim_start();
        let is_split_off = before.trim_end().ends_with(',')
            && before.rfind('{') > before.rfind('[')
            && after.starts_with([',', '}']);
        let cause = if is_split_off {
            format!("{cause} [in braces, a comma ends a value that is not in quotes]")
        } else if after.starts_with(": !") {
            format!("{cause} [a value that begins with `!` needs quotes]")
        } else {
            with_look_alike(cause, part(span.clone()))
        };
        self.source.error_over(span, cause)
    }

    /// The key and the value at `place`, or the last on the way there.
    fn find(&self, place: &Place) -> (&Node, &Node) {
        let mut found = (&self.root, &self.root);
        for part in &place.0 {
            let Some(child) = found.1.child(part) else { break };
            found = child;
        }
        found
    }

    fn find_exactly(&self, place: &Place) -> Option<(&Node, &Node)> {
        place.0.iter().try_fold((&self.root, &self.root), |(_, value), part| value.child(part))
    }

    pub fn spelling_of_value(&self, place: &Place) -> Option<Spelling> {
        self.spelling(self.find_exactly(place)?.1)
    }

    pub fn spelling_of_key(&self, place: &Place) -> Option<Spelling> {
        self.spelling(self.find_exactly(place)?.0)
    }

    fn spelling(&self, node: &Node) -> Option<Spelling> {
        let (scalar, typed) = (node.scalar()?, self.source.text.get(node.span.clone())?);
        let inside = typed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let Some(inside) = inside.filter(|inside| inside.contains('\\')) else {
            return Some(Spelling { unescaped: scalar.text.clone(), quoted: scalar.quoted });
        };
        let mut chars = inside.chars();
        let unescaped = std::iter::from_fn(|| match chars.next()? {
            '\\' => chars.next().map(|_| '_'),
            '\n' => Some(' '),
            c => Some(c),
        });
        Some(Spelling { unescaped: unescaped.collect(), quoted: true })
    }

    /// In the list `section`, makes `key: [a, b]` into `key: a` and `key: b`, if `spreads(key)`.
    pub fn spread(&mut self, section: &str, spreads: impl Fn(&str) -> bool) {
        let Some(Node { value: Value::List(items), .. }) = self.root.value_mut(section) else {
            return;
        };
        let spread = |item: Node| {
            if let Value::Map(entries) = &item.value
                && let [(key, Node { value: Value::List(values), .. })] = entries.as_slice()
                && !values.is_empty()
                && key.text().is_some_and(&spreads)
            {
                let entry = |value: &Node| Value::Map(vec![(key.clone(), value.clone())]);
                return values.iter().map(|it| Node::new(it.span.clone(), entry(it))).collect();
            }
            vec![item]
        };
        *items = std::mem::take(items).into_iter().flat_map(spread).collect();
    }

    /// In the map `section`, gives each scalar the text that `respell(key, text)` returns, if any.
    pub fn respell(&mut self, section: &str, respell: impl Fn(&str, &str) -> Option<String>) {
        let Some(Node { value: Value::Map(entries), .. }) = self.root.value_mut(section) else {
            return;
        };
        for (key, value) in entries {
            if let Some(text) = key.text().zip(value.text()).and_then(|(key, it)| respell(key, it))
            {
                value.value = Value::text(text);
            }
        }
    }
}
