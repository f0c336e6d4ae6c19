//! The message for a name that does not exist.

/// A longer list of names would bury the message.
const MOST_CHARS_LISTED: usize = 500;
/// No real name is longer, and comparing takes time.
const MOST_CHARS_COMPARED: usize = 200;

/// Says that there is no such `kind` of thing. It names the one that was mistyped, if one is close,
/// or else all that there are, if they are few.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let mut known: Vec<_> = known.into_iter().collect();
    known.dedup();
    let name: String = name.chars().take(MOST_CHARS_COMPARED).collect();
    let all = known.join("`, `");
    match mistyped(&name, &known) {
        Some(meant) => format!("unknown {kind} `{name}`; did you mean `{meant}`?"),
        None if (1..=MOST_CHARS_LISTED).contains(&all.len()) => {
            format!("unknown {kind} `{name}`; there is `{all}`")
        }
        None => format!("unknown {kind} `{name}`"),
    }
}

/// The known name of which `name` is a slip: one wrong letter, or two after a right beginning.
/// Case, `_` and `-` do not count.
pub(super) fn mistyped<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let letters = |text: &str| -> Vec<char> {
        let kept = text.chars().take(MOST_CHARS_COMPARED).filter(|c| !"_-".contains(*c));
        kept.flat_map(char::to_lowercase).collect()
    };
    let typed = letters(name);
    let slips = |candidate: &'a str| {
        let right = letters(candidate);
        let allowed = match typed.len().max(right.len()) {
            0..=1 => 0,
            6.. if typed.get(..2) == right.get(..2) => 2,
            _ => 1,
        };
        let slips = strsim::generic_damerau_levenshtein(&typed, &right);
        (slips <= allowed).then_some((slips, candidate))
    };
    known.iter().copied().filter_map(slips).min_by_key(|(slips, _)| *slips).map(|(_, it)| it)
}
