//! A dictionary as the library's [`Settings`]. Only types are checked here; the library checks values.

use monolayer::{ClassWeight, Init, Settings, WithPower};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::OrRaise;
use crate::model::Parts;
use crate::parameters::{count, named, typed};

/// Keys are named as the estimators' parameters are, for the sake of messages. `None` is the default.
pub fn settings(given: &Bound<PyDict>) -> PyResult<Settings> {
    let (mut settings, mut power) = (Settings::default(), None);
    for (key, value) in given.iter().filter(|(_, value)| !value.is_none()) {
        let (name, value) = (key.extract::<&str>()?, &value);
        let number = || typed::<f64>(name, "a number", value);
        match name {
            "model" => settings.model = Some(named(value)?),
            "power" => power = Some(number()?),
            "shuffle" => settings.shuffle = typed(name, "True or False", value)?,
            "solver" => settings.solver = named(value)?,
            "learning_rate" => settings.learning_rate = Some(number()?),
            "epochs" => settings.epochs = count(name, value)?,
            "batch_size" => settings.batch_size = count(name, value)?,
            "init" => {
                settings.init = match value.extract::<&str>() {
                    Ok("zeros") => Init::Zeros,
                    Ok("normal") => Init::Normal,
                    _ => Init::Model(Box::new(typed::<Parts>(name, "'zeros' or 'normal'", value)?.model()?)),
                }
            }
            "scale" => settings.scale = named(value)?,
            "l2" => settings.l2 = Some(number()?),
            "l1" => settings.l1 = number()?,
            "penalise_sum" => settings.penalise_sum = value.extract()?,
            "class_weight" => {
                settings.class_weight = match value.extract::<&str>() {
                    Ok("balanced") => ClassWeight::Balanced,
                    _ => ClassWeight::Each(typed(name, "'balanced' or a dict of numbers", value)?),
                }
            }
            "fit_intercept" => settings.bias = typed(name, "True or False", value)?,
            "positive" => settings.positive = typed(name, "True or False", value)?,
            "tolerance" => settings.tolerance = Some(number()?),
            "max_iter" => settings.max_passes = typed(name, "a positive integer", value)?,
            "random_state" => settings.seed = typed(name, "an integer of at least 0", value)?,
            "backend" => settings.backend = named(value)?,
            "n_threads" => settings.threads = count(name, value)?,
            _ => return Err(PyValueError::new_err(format!("there is no setting {name:?}"))),
        }
    }
    if let (Some(model), Some(power)) = (settings.model, power) {
        settings.model = Some(model.with_power(power).or_raise()?);
    }
    settings.check().or_raise()?;
    Ok(settings)
}
