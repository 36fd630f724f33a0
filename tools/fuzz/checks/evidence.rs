//! What an auditor is handed.

use std::{fs, path::Path, sync::LazyLock};

use serde_json::Value;

use super::Answer;
use crate::{Error, domains::audit::receipt::check_receipt, engine::Trusted};

fn frozen(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("replay/frozen/0.2.0").join(name))
        .unwrap()
}

pub(crate) fn receipt(input: &[u8]) -> Answer {
    static TRUSTED: LazyLock<Trusted> =
        LazyLock::new(|| Trusted { key: Some(frozen("verifier.key")), witnesses: Vec::new() });
    static REAL: LazyLock<Value> = LazyLock::new(|| frozen("receipt.json").parse().unwrap());
    let checked = check_receipt(&String::from_utf8_lossy(input), &TRUSTED).map_err(|error| {
        assert!(matches!(error, Error::Damaged(_)), "{error:?}");
        error.to_string()
    })?;
    assert_eq!(serde_json::json!(checked.claims), REAL["claims"], "a forged receipt was accepted");
    Ok(String::new())
}
