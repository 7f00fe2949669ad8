//! Text in the CSV files that the commands write.

use std::{
    borrow::Cow,
    sync::atomic::{AtomicBool, Ordering},
};

/// Makes cells that a spreadsheet will not take for formulas.
#[derive(Default)]
pub struct CsvCells {
    guarded_any: AtomicBool,
}

impl CsvCells {
    pub fn of<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut cell = Cow::Borrowed(text);
        if text.len() > 1
            && text.starts_with(['=', '+', '-', '@', '\t', '\r'])
            && !text.parse().is_ok_and(f64::is_finite)
        {
            self.guarded_any.store(true, Ordering::Relaxed);
            cell = format!("'{text}").into();
        }
        // Semicolons and tabs too, since some spreadsheets split at them.
        if cell.contains([',', ';', '\t', '"', '\n', '\r']) {
            format!("\"{}\"", cell.replace('"', "\"\"")).into()
        } else {
            cell
        }
    }

    /// What to tell the user, if any text was changed.
    pub fn note(&self) -> Option<&'static str> {
        let note =
            "put ' before text that starts with =, +, - or @, which a spreadsheet would run as a formula";
        self.guarded_any.load(Ordering::Relaxed).then_some(note)
    }
}
