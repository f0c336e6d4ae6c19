//! The value of `--broker`.

use std::fmt;
use std::str::FromStr;

use crate::scenario::Generation;

const FORMS: &str =
    "sim, sim:4.x, model, model:4.x, apache:VERSION, container:IMAGE or external:HOST:PORT";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BrokerSpec {
    /// The model under simulation.
    Sim(Generation),
    /// The model on real TCP.
    Model(Generation),
    Real(RealBroker),
}

/// A broker that is not the model. [`super::Pool`] lends these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RealBroker {
    /// A release of Apache RocketMQ, as local JVMs.
    Apache {
        version: String,
    },
    Container {
        image: String,
    },
    /// The name server of a cluster that is already running.
    External {
        host: String,
        port: u16,
    },
}

impl FromStr for BrokerSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, detail) =
            text.split_once(':').map_or((text, None), |(kind, rest)| (kind, Some(rest)));
        let required = detail.unwrap_or_default();
        match kind {
            "sim" => generation(kind, detail).map(Self::Sim),
            "model" => generation(kind, detail).map(Self::Model),
            "apache" => apache(required).map(Self::Real),
            "container" => container(required).map(Self::Real),
            "external" => external(required).map(Self::Real),
            _ => Err(format!("{text:?} is not a broker; use {FORMS}")),
        }
    }
}

fn generation(kind: &str, detail: Option<&str>) -> Result<Generation, String> {
    match detail {
        None | Some("5.x") => Ok(Generation::Five),
        Some("4.x") => Ok(Generation::Four),
        Some(other) => Err(format!(
            "the model is `{kind}:4.x` or `{kind}:5.x`, not {other:?}; for a release, use apache:VERSION"
        )),
    }
}

fn apache(version: &str) -> Result<RealBroker, String> {
    let parts: Vec<_> = version.splitn(3, '.').collect();
    let numbered = parts.iter().all(|part| part.starts_with(|c: char| c.is_ascii_digit()));
    if parts.len() < 3 || !numbered || !consists_of(version, "._-") {
        return Err(format!("`apache:` takes a release, as in apache:5.3.3, not {version:?}"));
    }
    if !["4", "5"].contains(&parts[0]) {
        return Err(format!("RocketMQ {version} is neither 4.x nor 5.x"));
    }
    Ok(RealBroker::Apache { version: version.into() })
}

fn container(image: &str) -> Result<RealBroker, String> {
    if !consists_of(image, "._-/:@") {
        return Err(format!(
            "`container:` takes an image, as in container:apache/rocketmq:5.3.3, not {image:?}"
        ));
    }
    Ok(RealBroker::Container { image: image.into() })
}

fn external(address: &str) -> Result<RealBroker, String> {
    let parts = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    match parts {
        Some((host, port)) if port != 0 && consists_of(host, "._-") => {
            Ok(RealBroker::External { host: host.into(), port })
        }
        _ => Err(format!(
            "`external:` takes one name server, as in external:127.0.0.1:9876, not {address:?}"
        )),
    }
}

fn consists_of(text: &str, marks: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

impl fmt::Display for BrokerSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sim(Generation::Five) => f.write_str("sim"),
            Self::Sim(Generation::Four) => f.write_str("sim:4.x"),
            Self::Model(Generation::Five) => f.write_str("model"),
            Self::Model(Generation::Four) => f.write_str("model:4.x"),
            Self::Real(broker) => broker.fmt(f),
        }
    }
}

impl fmt::Display for RealBroker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Apache { version } => write!(f, "apache:{version}"),
            Self::Container { image } => write!(f, "container:{image}"),
            Self::External { host, port } => write!(f, "external:{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_prints_as_it_was_written() {
        let forms = "sim sim:4.x model model:4.x apache:4.1.0-incubating \
                     container:localhost:5000/rocketmq:5.3.3 external:mq.example:9876";
        for text in forms.split(' ') {
            assert_eq!(text.parse::<BrokerSpec>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_mistake_is_shown_the_right_form() {
        for (text, advice) in [
            ("5.3.3", "apache:VERSION"),
            ("sim:4.9.5", "`sim:4.x`"),
            ("apache", "apache:5.3.3"),
            ("apache:5.x", "apache:5.3.3"),
            ("apache:5.3.3</version>", "apache:5.3.3"),
            ("apache:3.2.6", "neither 4.x nor 5.x"),
            ("container:--privileged", "container:apache/rocketmq"),
            ("external:localhost", "127.0.0.1:9876"),
            ("external:a:1;b:2", "one name server"),
            ("external:a:70000", "127.0.0.1:9876"),
        ] {
            let error = text.parse::<BrokerSpec>().unwrap_err();
            assert!(error.contains(advice), "{text}: {error}");
        }
    }
}
