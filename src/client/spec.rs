//! The value of `--client`. What parses is safe to put in a pom, a go.mod or a manifest.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::host::maven::Artifact;
use crate::input::secrets;
use crate::names::Name;
use crate::scenario::unknown;

const KINDS: [&str; 11] = [
    "reference",
    "mutant",
    "java",
    "go",
    "python",
    "rust",
    "java-grpc",
    "go-grpc",
    "python-grpc",
    "node-grpc",
    "exec",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ClientSpec {
    #[default]
    Reference,
    Mutant(Name),
    Vendor(Vendor),
}

/// A client that runs in a process of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Vendor {
    Java(JavaSource),
    Go(Source),
    Python(Source),
    Rust(Source),
    JavaGrpc(JavaSource),
    GoGrpc(Source),
    PythonGrpc(Source),
    NodeGrpc(Source),
    Exec(CommandLine),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// Letters, digits and `._+-`.
    Version(String),
    Path(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JavaSource {
    Apache(Source),
    Fork(Artifact),
}

/// A program and its arguments. Quotes and backslashes group words; nothing is expanded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandLine {
    text: String,
    pub program: String,
    pub arguments: Vec<String>,
}

impl FromStr for ClientSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        let given = |example: &str| match rest.trim() {
            "" => Err(format!("`{kind}` needs more, as in `{kind}:{example}`")),
            _ => Ok(rest),
        };
        let vendor = match kind {
            "reference" if text == kind => return Ok(Self::Reference),
            "reference" => return Err("nothing follows `reference`".into()),
            "mutant" => return Ok(Self::Mutant(given("NAME")?.into())),
            "java" => Vendor::Java(given("5.3.3")?.parse()?),
            "go" => Vendor::Go(go_source(given("v2.1.2")?)?),
            "python" => Vendor::Python(given("0.4.4")?.parse()?),
            "rust" => Vendor::Rust(given("1.0.0")?.parse()?),
            "java-grpc" => Vendor::JavaGrpc(given("5.2.2")?.parse()?),
            "go-grpc" => Vendor::GoGrpc(go_source(given("v5.1.4")?)?),
            "python-grpc" => Vendor::PythonGrpc(given("5.1.2")?.parse()?),
            "node-grpc" => Vendor::NodeGrpc(given("1.0.8")?.parse()?),
            "exec" => Vendor::Exec(given("./my-driver")?.parse()?),
            _ => return Err(unknown("kind of client", kind, KINDS)),
        };
        Ok(Self::Vendor(vendor))
    }
}

/// Go's versions begin with a `v`, which is easily left out.
fn go_source(text: &str) -> Result<Source, String> {
    Ok(match text.parse()? {
        Source::Version(bare) if bare.starts_with("2.") || bare.starts_with("5.") => {
            Source::Version(format!("v{bare}"))
        }
        source => source,
    })
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
        if is_path(text) {
            Ok(Self::Path(text.into()))
        } else if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(plain) {
            Ok(Self::Version(text.into()))
        } else {
            Err(format!("{text:?} is neither a version nor a path such as `./my-client`"))
        }
    }
}

fn is_path(text: &str) -> bool {
    text.contains('/') || text == "." || text == ".."
}

impl FromStr for JavaSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.contains(':') && !is_path(text) {
            true => text.parse().map(Self::Fork),
            false => text.parse().map(Self::Apache),
        }
    }
}

impl FromStr for CommandLine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        secrets::learn_from_command(text);
        let mut words = split(text)?.into_iter();
        let program = words.next().filter(|word| !word.is_empty()).ok_or("the command is empty")?;
        Ok(Self { text: text.into(), program, arguments: words.collect() })
    }
}

fn split(text: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (c, quote) {
            (_, Some(open)) if c == open => quote = None,
            ('\\', None | Some('"')) => {
                word.get_or_insert_default().push(chars.next().unwrap_or(c));
            }
            ('\'' | '"', None) => {
                word.get_or_insert_default();
                quote = Some(c);
            }
            (_, None) if c.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    quote.map_or(Ok(words), |open| Err(format!("the command {text:?} lacks a closing {open}")))
}

impl fmt::Display for ClientSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reference => f.write_str("reference"),
            Self::Mutant(name) => write!(f, "mutant:{name}"),
            Self::Vendor(vendor) => vendor.fmt(f),
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Java(source) => write!(f, "java:{source}"),
            Self::Go(source) => write!(f, "go:{source}"),
            Self::Python(source) => write!(f, "python:{source}"),
            Self::Rust(source) => write!(f, "rust:{source}"),
            Self::JavaGrpc(source) => write!(f, "java-grpc:{source}"),
            Self::GoGrpc(source) => write!(f, "go-grpc:{source}"),
            Self::PythonGrpc(source) => write!(f, "python-grpc:{source}"),
            Self::NodeGrpc(source) => write!(f, "node-grpc:{source}"),
            Self::Exec(line) => write!(f, "exec:{}", secrets::mask_command(&line.text)),
        }
    }
}

impl fmt::Display for JavaSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Apache(source) => source.fmt(f),
            Self::Fork(artifact) => artifact.fmt(f),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => version.fmt(f),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}
