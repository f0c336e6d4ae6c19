//! The keys and bodies of a scenario's messages, and finding those keys in what a command prints.

use std::hash::{BuildHasher, RandomState};

use crate::names::MessageId;

const NUMBER: &str = "{n}";
const KEY: &str = "{key}";
/// A line may name a second message beside its own. With more, it is a whole list.
const MOST_KEYS_IN_LINE: usize = 2;
const MOST_KEY_BYTES: usize = 1000;

#[derive(Clone)]
pub struct Templates {
    key: String,
    body: String,
}

impl Templates {
    /// The default key begins with `unix_ms`, so that no two runs share a key.
    pub fn new(key: Option<String>, body: Option<String>, unix_ms: i64) -> Result<Self, String> {
        let key = key.unwrap_or_else(|| format!("hf{:x}-{NUMBER}", unix_ms / 1000));
        if !key.contains(NUMBER) {
            return Err(format!("--key must hold {NUMBER}, so that each message has its own"));
        }
        if key.contains(|c: char| c.is_whitespace() || c.is_control()) || key.len() > MOST_KEY_BYTES
        {
            return Err(format!(
                "--key is one word of up to {MOST_KEY_BYTES} bytes: spaces separate keys"
            ));
        }
        Ok(Self { key, body: body.unwrap_or(KEY.into()) })
    }
}

/// One scenario's keys.
///
/// The application's database outlasts scenarios and runs, so `{n}` is six random digits and then the
/// message's number. For up to 1,000 messages, that fits a 32-bit integer.
pub struct Keys {
    templates: Templates,
    random_digits: String,
    /// How many digits the message's number is padded to.
    width: usize,
    count: MessageId,
}

impl Keys {
    /// Draws keys for `count` messages, of which `earlier_effects` holds none.
    pub fn draw(templates: &Templates, count: MessageId, earlier_effects: &str) -> Self {
        let width = count.saturating_sub(1).to_string().len().max(3);
        let draw = |_| {
            let random_digits = (100_000 + RandomState::new().hash_one(()) % 900_000).to_string();
            Self { templates: templates.clone(), random_digits, width, count }
        };
        let is_unused = |keys: &Self| keys.found_in(earlier_effects).next().is_none();
        // If they are all in use, the judge says so.
        (0..20).map(draw).find(is_unused).unwrap_or_else(|| draw(0))
    }

    pub fn key(&self, message: MessageId) -> String {
        self.templates.key.replace(NUMBER, &self.number(message))
    }

    pub fn body(&self, template: Option<&str>, message: MessageId) -> String {
        let numbered =
            template.unwrap_or(&self.templates.body).replace(NUMBER, &self.number(message));
        numbered.replace(KEY, &self.key(message))
    }

    fn number(&self, message: MessageId) -> String {
        format!("{}{message:0width$}", self.random_digits, width = self.width)
    }

    /// How many lines of `output` hold each message's key.
    pub fn count_lines(&self, output: &str) -> Result<Vec<u32>, String> {
        let mut counts = vec![0; self.count as usize];
        for line in output.lines().filter(|line| line.contains(&self.random_digits)) {
            let mut found: Vec<_> = self.found_in(line).collect();
            found.sort_unstable();
            found.dedup();
            if found.len() > MOST_KEYS_IN_LINE {
                return Err(format!(
                    "it printed {} keys in one line, and not a line for each",
                    found.len()
                ));
            }
            found.into_iter().for_each(|message| counts[message as usize] += 1);
        }
        Ok(counts)
    }

    /// The messages whose keys stand in `text` as whole words.
    fn found_in(&self, text: &str) -> impl Iterator<Item = MessageId> {
        let lead = self.templates.key.find(NUMBER).unwrap_or_default();
        // Only ASCII, since Chinese puts no spaces between its words.
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        text.match_indices(&self.random_digits).filter_map(move |(at, digits)| {
            let number = text.get(at + digits.len()..)?.get(..self.width)?;
            let message = number.parse().ok().filter(|&message| message < self.count)?;
            let (before, rest) = text.split_at_checked(at.checked_sub(lead)?)?;
            let after = rest.strip_prefix(&self.key(message))?;
            (!before.ends_with(is_in_word) && !after.starts_with(is_in_word)).then_some(message)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(key: &str, body: &str) -> Keys {
        let templates = Templates::new(Some(key.into()), Some(body.into()), 0).unwrap();
        Keys { random_digits: "123456".into(), ..Keys::draw(&templates, 3, "") }
    }

    #[test]
    fn a_line_belongs_to_the_key_that_it_holds_as_a_whole_word() {
        let output = "7|o-123456000|{\"id\":\"o-123456000\"}\r\n订单o-123456001已入账\no-123456001\n\
                      o-1234560020 no-123456002 o-123456002_b x-123456002 o-123456003 订123456002";
        assert_eq!(keys("o-{n}", "").count_lines(output), Ok(vec![1, 2, 0]));
        assert_eq!(keys("{n}", "").count_lines("123456001 9123456002"), Ok(vec![0, 1, 0]));
    }

    #[test]
    fn a_list_in_one_line_is_refused_since_it_would_hide_repeats() {
        assert!(keys("{n}", "").count_lines("[123456000,123456001,123456002]").is_err());
    }

    #[test]
    fn a_body_keeps_its_own_braces() {
        let body = keys("o-{n}", r#"{"id":{n},"ref":"{key}","more":{}}"#).body(None, 2);
        assert_eq!(body, r#"{"id":123456002,"ref":"o-123456002","more":{}}"#);
    }

    #[test]
    fn a_key_without_a_number_or_with_a_space_is_refused() {
        for key in ["order", "order {n}"] {
            assert!(Templates::new(Some(key.into()), None, 0).is_err());
        }
    }
}
