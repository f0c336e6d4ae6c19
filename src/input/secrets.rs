//! Secrets in what a user hands us, and their masking.
//!
//! A secret is a value whose name says so, as in `secretKey=X`, `--password X` or `//user:X@host`.
//! [`learn`] notes each where it enters. [`mask`] then hides it in whatever other programs say.

use std::ops::Range;
use std::sync::{LazyLock, PoisonError, RwLock};

pub const MASK: &str = "***";

const SECRET_STEMS: [&str; 7] =
    ["secret", "passw", "passphrase", "token", "credential", "signature", "authorization"];
const SECRET_LAST_WORDS: [&str; 5] = ["ak", "sk", "pwd", "pass", "auth"];
/// A name that ends so says where a secret is kept.
const PLACE_ENDINGS: [&str; 3] = ["file", "path", "dir"];
/// A shorter value occurs in other text by chance, so it is masked only as a whole word.
const DISTINCT_BYTES: usize = 8;

/// The longest first, so that a secret within another leaves nothing of the other.
static KNOWN: LazyLock<RwLock<Vec<String>>> = LazyLock::new(|| {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut known = Vec::new();
    for (name, value) in variables {
        // `PWD` is the shell's folder.
        if name != "PWD" && is_secret_name(&name) && value.len() >= DISTINCT_BYTES {
            insert(&mut known, &value);
        }
    }
    RwLock::new(known)
});

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let last_word = name.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let names_key = name.ends_with("key") && name.trim_start_matches('-') != "key";
    (SECRET_STEMS.iter().any(|stem| name.contains(stem))
        || SECRET_LAST_WORDS.contains(&last_word)
        || names_key)
        && !PLACE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Notes a value as a secret.
pub fn learn(value: &str) {
    insert(&mut KNOWN.write().unwrap_or_else(PoisonError::into_inner), value);
}

/// Notes the secrets of a command line.
pub fn learn_from_command(line: &str) {
    for span in secret_spans(line) {
        learn(&line[span.clone()]);
        learn(&line[span].replace('\\', ""));
    }
}

/// Notes the secrets of a `KEY=VALUE`.
pub fn learn_from_setting(key: &str, value: &str) {
    if is_secret_name(key) { learn(value) } else { learn_from_command(value) }
}

pub fn any_known() -> bool {
    !KNOWN.read().unwrap_or_else(PoisonError::into_inner).is_empty()
}

/// Logs are masked line by line, and programs print values as JSON too.
fn insert(known: &mut Vec<String>, value: &str) {
    for line in value.lines().map(str::trim).filter(|line| !line.is_empty() && *line != MASK) {
        let json = serde_json::Value::from(line).to_string();
        known.extend([line.into(), json[1..json.len() - 1].into()]);
    }
    known.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    known.dedup();
}

/// `text` without any secret that was noted.
pub fn mask(text: &str) -> String {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    known.iter().fold(text.into(), |text, secret| {
        let spans = text.match_indices(secret).map(|(start, _)| start..start + secret.len());
        let is_word = |span: &Range<usize>| {
            !text[..span.start].ends_with(char::is_alphanumeric)
                && !text[span.end..].starts_with(char::is_alphanumeric)
        };
        masked(&text, spans.filter(|span| secret.len() >= DISTINCT_BYTES || is_word(span)))
    })
}

/// A command line without the values whose names mark them as secrets.
pub fn mask_command(line: &str) -> String {
    masked(line, secret_spans(line).into_iter())
}

/// The value of a `KEY=VALUE` as it may be shown.
pub fn mask_setting(key: &str, value: &str) -> String {
    if is_secret_name(key) { MASK.into() } else { mask_command(value) }
}

/// Whether a mask stands in the place of a secret, as in a command that was pasted from a report.
pub fn holds_mask(line: &str) -> bool {
    secret_spans(line).into_iter().any(|span| line[span] == *MASK)
}

fn masked(text: &str, spans: impl Iterator<Item = Range<usize>>) -> String {
    let (mut shown, mut copied) = (String::new(), 0);
    for span in spans {
        shown.extend([&text[copied..span.start], MASK]);
        copied = span.end;
    }
    shown + &text[copied..]
}

/// Where the secrets of a command line stand, in order.
fn secret_spans(line: &str) -> Vec<Range<usize>> {
    let is_in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let (mut spans, mut position) = (Vec::new(), 0);
    while let Some(skipped) = line[position..].find(is_in_name) {
        let start = position + skipped;
        position = line[start..].find(|c| !is_in_name(c)).map_or(line.len(), |end| start + end);
        let (before, name, rest) = (&line[..start], &line[start..position], &line[position..]);
        let value = if before.ends_with("://") {
            url_password(line, position)
        } else if !is_secret_name(name) {
            None
        } else if rest.starts_with('=') {
            // In `'password=a b'` the quote opens before the name.
            Some(value_at(line, position + 1, before.chars().next_back().filter(is_quote)))
        } else {
            let argument = rest.trim_start();
            (name.starts_with('-') && argument.len() < rest.len() && !argument.starts_with("--"))
                .then(|| value_at(line, line.len() - argument.len(), None))
        };
        if let Some(value) = value.filter(|span| !span.is_empty()) {
            position = value.end;
            spans.push(value);
        }
    }
    spans
}

fn is_quote(c: &char) -> bool {
    matches!(c, '\'' | '"')
}

/// The password of the URL whose user's name ends at `position`.
fn url_password(line: &str, position: usize) -> Option<Range<usize>> {
    let authority = line[position..].split(|c: char| c == '/' || c.is_whitespace()).next()?;
    let (colon, at) = (authority.find(':')?, authority.rfind('@')?);
    Some(position + colon + 1..position + at)
}

/// The word that begins at `start`, without its quotes.
fn value_at(line: &str, start: usize, open_quote: Option<char>) -> Range<usize> {
    let own_quote = line[start..].chars().next().filter(is_quote);
    let (start, quote) = (start + usize::from(own_quote.is_some()), own_quote.or(open_quote));
    let mut chars = line[start..].char_indices();
    while let Some((index, c)) = chars.next() {
        if quote.map_or(c.is_whitespace() || is_quote(&c), |quote| c == quote) {
            return start..start + index;
        } else if c == '\\' && quote != Some('\'') {
            chars.next();
        }
    }
    start..line.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_line_loses_its_secrets_and_nothing_else() {
        for (line, shown) in [
            ("drv --secret-key=a1 -v", "drv --secret-key=*** -v"),
            ("drv --password  'a b' x", "drv --password  '***' x"),
            (r"drv --token a\ b x", "drv --token *** x"),
            ("drv 'accessKey=a b' sk=ü", "drv 'accessKey=***' sk=***"),
            ("java -Dacl.secretKey=\"a'b\" X", "java -Dacl.secretKey=\"***\" X"),
            ("sh -c 'API_KEY=a drv'", "sh -c 'API_KEY=***'"),
            ("sh -c 'drv --ak a'", "sh -c 'drv --ak ***'"),
            ("drv https://me:p@ss@host/a@b", "drv https://me:***@host/a@b"),
        ] {
            assert_eq!(mask_command(line), shown);
            assert!(holds_mask(shown) && !holds_mask(line));
        }
        for line in [
            "drv --key orders --secret-file keys.txt",
            "drv --no-token --verbose token x",
            "drv http://host:80/a password=",
        ] {
            assert_eq!(mask_command(line), line);
        }
    }

    #[test]
    fn a_secret_is_masked_wherever_it_is_echoed_and_a_short_one_only_as_a_word() {
        learn_from_command("drv --password 'long\"secret' --token q7");
        let echoed = r#"xlong"secretx {"a":"long\"secret"} q7, q77"#;
        assert_eq!(mask(echoed), r#"x***x {"a":"***"} ***, q77"#);
    }
}
