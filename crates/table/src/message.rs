//! Sentences for the user. They refer to settings by value, so that each front end can call them by its own names.

use std::fmt;

/// A setting that a [`Message`] refers to, with the value that it advises, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)] // `rust_name` says what each one is.
pub enum Setting {
    Header,
    NoHeader,
    SkipLines,
    Delimiter,
    Decimal,
    DecimalPoint,
    DecimalComma,
    Charset,
    CharsetUtf16,
    IndexBase,
    Sheet,
    Missing,
    Categorical,
    Text,
    Target,
    TargetAsValues,
    TargetFile,
    Weights,
    Groups,
    Exposure,
    Offset,
    TargetAsCounts,
    Drop,
    Keep,
}

impl Setting {
    /// What a Rust program sets, in `ReadOptions` or `Roles`.
    pub fn rust_name(self) -> &'static str {
        match self {
            Self::Header => "`header: Some(true)`",
            Self::NoHeader => "`header: Some(false)`",
            Self::SkipLines => "`skip_lines`",
            Self::Delimiter => "`delimiter`",
            Self::Decimal => "`decimal`",
            Self::DecimalPoint => "`Decimal::Point`",
            Self::DecimalComma => "`Decimal::Comma`",
            Self::Charset => "`charset`",
            Self::CharsetUtf16 => "`charset` utf-16le",
            Self::IndexBase => "`index_base`",
            Self::Sheet => "`sheet`",
            Self::Missing => "`missing`",
            Self::Categorical => "`categorical`",
            Self::Text => "`text`",
            Self::Target => "`target`",
            Self::TargetAsValues => "`Task::Values`",
            Self::TargetFile => "`Table::into_targets`",
            Self::Weights => "`weights`",
            Self::Groups => "`groups`",
            Self::Exposure => "`exposure`",
            Self::Offset => "`offset`",
            Self::TargetAsCounts => "`Task::Values` with `Loss::Poisson`",
            Self::Drop => "`drop`",
            Self::Keep => "`keep`",
        }
    }
}

/// One sentence. `Display` gives it with the settings' Rust names, and [`Message::spell`] with any others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message(Vec<(String, Option<Setting>)>);

/// A message for each thing that was inferred, left out or filled in.
pub type Notes = Vec<Message>;

impl Message {
    /// The text, with each setting called what `name` gives.
    pub fn spell(&self, name: impl Fn(Setting) -> &'static str) -> String {
        self.0.iter().flat_map(|(text, setting)| [text.as_str(), setting.map_or("", &name)]).collect()
    }

    pub(crate) fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub(crate) fn overruled_by(self, setting: Setting) -> Self {
        self.then("; ").then(setting).then(" overrules that")
    }
}

impl<T: Into<String>> From<T> for Message {
    fn from(text: T) -> Self {
        Self(vec![(text.into(), None)])
    }
}

impl From<Setting> for Message {
    fn from(setting: Setting) -> Self {
        Self(vec![(String::new(), Some(setting))])
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.spell(Setting::rust_name))
    }
}

/// `format!`, and after a semicolon any settings, texts and messages that follow it.
macro_rules! message {
    ($format:literal $(, $value:expr)* $(,)? $(; $($part:expr),+)?) => {
        $crate::Message::from(format!($format $(, $value)*))$($(.then($part))+)?
    };
}
pub(crate) use message;
