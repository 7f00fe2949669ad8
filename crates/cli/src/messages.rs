//! Errors and notes in the command line's words: the libraries' settings go by the names of their options.

use anyhow::anyhow;
use monolayer::Error;
use monolayer_table::{
    Encoding, Notes, Setting,
    wording::{count, quote, quoted_list},
};

/// A mistake in the call rather than in the data. It ends the program with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(pub String);

pub fn is_wrong_call(error: &anyhow::Error) -> bool {
    error.is::<WrongCall>() || matches!(error.downcast_ref(), Some(Error::Setting { .. }))
}

/// An error and its causes, on one line.
pub fn error_text(error: &anyhow::Error) -> String {
    let texts = error.chain().map(|cause| match (cause.downcast_ref(), cause.downcast_ref()) {
        (Some(Error::Setting { name, problem }), _) => format!("{} {problem}", fit_option(*name)),
        (_, Some(monolayer_table::Error::Invalid(message))) => message.spell(read_option),
        _ => cause.to_string(),
    });
    texts.collect::<Vec<_>>().join(": ")
}

pub fn note_texts(notes: &Notes) -> Vec<String> {
    notes.iter().map(|note| note.spell(read_option)).collect()
}

fn fit_option(setting: monolayer::Setting) -> String {
    match setting {
        monolayer::Setting::LearningRate => "--lr".into(),
        monolayer::Setting::CrossValidation => "--cv".into(),
        other => format!("--{}", other.to_string().replace(' ', "-")),
    }
}

fn read_option(setting: Setting) -> &'static str {
    match setting {
        Setting::Header => "--header yes",
        Setting::NoHeader => "--header no",
        Setting::SkipLines => "--skip-lines",
        Setting::Delimiter => "--delimiter",
        Setting::Decimal => "--decimal",
        Setting::DecimalPoint => "--decimal point",
        Setting::DecimalComma => "--decimal comma",
        Setting::Charset => "--encoding",
        Setting::CharsetUtf16 => "--encoding utf-16le",
        Setting::IndexBase => "--index-base",
        Setting::Sheet => "--sheet",
        Setting::Missing => "--missing",
        Setting::Categorical => "--categorical",
        Setting::Text => "--text",
        Setting::Target => "--target",
        Setting::TargetAsValues => "--model linear",
        Setting::TargetFile => "--labels",
        Setting::Weights => "--weights",
        Setting::Groups => "--groups",
        Setting::Exposure => "--exposure",
        Setting::Offset => "--offset",
        Setting::TargetAsCounts => "--model poisson",
        Setting::Drop => "--drop",
        Setting::Keep => "--keep",
    }
}

/// Adds the names that the library does not know.
pub fn explain(error: Error, encoding: Option<&Encoding>, targets: &[String]) -> anyhow::Error {
    match (error, encoding) {
        (Error::OutOfRange { feature }, Some(encoding)) => {
            let name = quote(&encoding.feature_names()[feature]);
            anyhow!("the numbers in {name} are too large or too small to compute with; change their units")
        }
        (Error::OneClass { class }, _) => {
            let (class, target) = (quote(&class.to_string()), quoted_list(targets));
            anyhow!("the target {target} has only one class, {class}, among the rows that count")
        }
        (Error::RareClass { class, rows, folds }, _) => {
            let (class, target, rows) =
                (quote(&class.to_string()), quoted_list(targets), count(rows, "training row"));
            anyhow!("class {class} of the target {target} has {rows}, fewer than the {folds} folds of --cv")
        }
        (other, _) => other.into(),
    }
}
