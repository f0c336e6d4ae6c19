//! The message for a name that does not exist.

const MOST_NAMES_LISTED: usize = 8;
/// No real name is longer, and comparing takes time.
const MOST_CHARS_COMPARED: usize = 200;

/// Says that there is no such `kind` of thing, and names the nearest that there is.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let name: String = name.chars().take(MOST_CHARS_COMPARED).collect();
    let likeness =
        |candidate: &str| strsim::jaro_winkler(&name.to_lowercase(), &candidate.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        Some(nearest) if likeness(nearest) > 0.8 || known.len() > MOST_NAMES_LISTED => {
            format!("unknown {kind} `{name}`; did you mean `{nearest}`?")
        }
        Some(_) => format!("unknown {kind} `{name}`; there is `{}`", known.join("`, `")),
        None => format!("unknown {kind} `{name}`"),
    }
}
