//! Choices that front ends take as text.

use monolayer_core::Loss;

use crate::error::{Error, Result, Setting};

/// A choice among a few names.
pub trait Named: Copy + PartialEq + 'static {
    /// The setting that it is a value of.
    const SETTING: Setting;
    /// Each choice, with its name.
    const NAMES: &'static [(&'static str, Self)];

    /// The name of this choice.
    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, choice)| *choice == self).expect("every choice has a name").0
    }

    /// The choice with this name.
    fn from_name(name: &str) -> Result<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = Self::NAMES.iter().map(|(name, _)| *name).collect();
            Error::Setting {
                name: Self::SETTING,
                problem: format!("must be one of {}, not {name:?}", names.join(", ")),
            }
        })
    }
}

impl Named for Loss {
    const SETTING: Setting = Setting::Model;
    const NAMES: &'static [(&'static str, Self)] = &{
        let (mut names, mut index) = ([("", Self::ALL[0]); Self::ALL.len()], 0);
        while index < names.len() {
            names[index] = (Self::ALL[index].properties().name, Self::ALL[index]);
            index += 1;
        }
        names
    };

    /// Tweedie's models share one, whatever their power.
    fn name(self) -> &'static str {
        self.properties().name
    }
}
