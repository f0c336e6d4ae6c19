//! Signing a request for a broker that checks access keys.

use std::collections::BTreeMap;

use base64::Engine;
use hmac::{Hmac, KeyInit, Mac};

use super::Frame;
use crate::names::{Credentials, Name};

const SIGNATURE: &str = "Signature";

/// Adds the access key, and a signature over the body and the fields' values in order of name.
pub fn sign(request: &mut Frame, keys: &Credentials) {
    request.fields.set("AccessKey", &Name::from(&keys.access_key));
    let mut mac = Hmac::<sha1::Sha1>::new_from_slice(keys.secret_key.as_bytes())
        .expect("HMAC takes a key of any length");
    let signed: BTreeMap<_, _> =
        request.fields.iter().filter(|field| field.0 != SIGNATURE).collect();
    signed.values().for_each(|value| mac.update(value.as_bytes()));
    mac.update(&request.body);
    let signature = base64::engine::general_purpose::STANDARD.encode(mac.finalize().into_bytes());
    request.fields.set(SIGNATURE, &Name::from(signature));
}
