//! A sheet of a workbook as CSV text. People lay sheets out as they do CSV files, with titles, units and totals,
//! so one reader judges both.

use std::{
    fmt::{Display, Write},
    io::{self, Cursor, Read},
    ops::Range,
};

use calamine::{
    Data, ExcelDateTime, Reader, SheetType, SheetVisible, Sheets, Xls, XlsError, Xlsx, XlsxError,
    open_workbook_auto_from_rs,
};
use zip::ZipArchive;

use super::{
    contained::contained,
    names::{nearest, normalised},
};
use crate::{
    Error, Memory, Notes, ReadOptions, Result, Setting,
    error::fail,
    message::message,
    wording::{printable, quote, quoted_list},
};

/// Three of the widest rows.
const SAMPLE_CELLS: usize = 3 << 14;

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

/// Row and column, from 0.
type Place = (u32, u32);

/// With where its field stands, and whether it is a fraction.
type Cell = (Place, Range<usize>, bool);

/// A sheet with a line for each row, from its first column that has cells.
pub(crate) struct SheetText {
    pub text: Vec<u8>,
    /// The columns that have a fraction stored as a number, which the text writes with a decimal point.
    pub typed: Vec<usize>,
}

/// The cells of a sheet that are not empty.
#[derive(Default)]
struct Sheet {
    fields: String,
    cells: Vec<Cell>,
}

fn damaged(error: impl Display) -> Error {
    Error::Invalid(message!("the workbook is truncated or damaged ({})", printable(&error.to_string(), 200)))
}

/// Reads the sheet that `options` names, or else the first visible one with a table, or else with any cells.
pub(crate) fn read_sheet(file: &[u8], options: &ReadOptions, notes: &mut Notes) -> Result<SheetText> {
    contained("the workbook", || choose_sheet(open(file, options.memory)?, options, notes))?
        .into_text(options.memory)
}

fn choose_sheet(mut workbook: Workbook, options: &ReadOptions, notes: &mut Notes) -> Result<Sheet> {
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let (names, visible): (Vec<String>, Vec<bool>) =
        sheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).unzip();
    if let Some(wanted) = &options.sheet {
        let name = find(&names, wanted)?;
        let sheet = Sheet::read(&mut workbook, name, usize::MAX, options.memory)?;
        if sheet.cells.is_empty() {
            fail!("the sheet {} is empty; the sheets are {}", quote(name), quoted_list(&names));
        }
        return Ok(sheet);
    }
    let mut filled = Vec::new();
    for (name, _) in names.iter().zip(visible).filter(|(_, is_visible)| *is_visible) {
        match Sheet::read(&mut workbook, name, SAMPLE_CELLS, options.memory) {
            Ok(start) if start.cells.is_empty() => {}
            Ok(start) => filled.push((name, start.rows().filter(|cells| cells.len() > 1).count() < 3)),
            Err(_) => filled.push((name, false)),
        }
    }
    filled.sort_by_key(|&(_, is_cover)| is_cover);
    let filled: Vec<&String> = filled.into_iter().map(|(name, _)| name).collect();
    let Some((name, others)) = filled.split_first() else {
        fail!("no visible sheet of the workbook has any cells; the sheets are {}", quoted_list(&names))
    };
    if !others.is_empty() {
        notes.push(message!("read the sheet {}; ", quote(name); Setting::Sheet, " chooses another: ", quoted_list(others)));
    }
    Sheet::read(&mut workbook, name, usize::MAX, options.memory)
}

fn open(file: &[u8], memory: Memory) -> Result<Workbook<'_>> {
    if !file.starts_with(b"PK") {
        return match (Xls::new(Cursor::new(file)), Xlsx::new(Cursor::new(file))) {
            (Ok(workbook), _) => Ok(Sheets::Xls(workbook)),
            (Err(XlsError::Password), _) | (_, Err(XlsxError::Password)) => {
                fail!("the workbook has a password; save it without one")
            }
            (Err(error), _) => Err(damaged(error)),
        };
    }
    let mut archive = ZipArchive::new(Cursor::new(file)).map_err(|error| {
        Error::Invalid(message!("the zip archive or workbook is truncated or damaged ({error})"))
    })?;
    let (mut unpacked, job) = (0_u64, || "unpacking the workbook".into());
    let mut is_workbook = false;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        is_workbook |= [&b"[Content_Types].xml"[..], b"content.xml"].contains(&part.name_raw());
        // What the archive says refuses a large part at once, and the count one that is larger than it says.
        let stated = part.size();
        unpacked = unpacked.saturating_add(stated);
        memory.check(unpacked, job)?;
        if io::copy(&mut part.take(stated.saturating_add(1)), &mut io::sink()).map_err(damaged)? != stated {
            return Err(damaged("a part has another size than it should"));
        }
    }
    match open_workbook_auto_from_rs(Cursor::new(file)) {
        Ok(workbook) => Ok(workbook),
        Err(_) if is_workbook => fail!("this is a damaged workbook, or a document of another kind"),
        Err(_) => fail!("this is a zip archive, such as an .npz, and no workbook; unpack it"),
    }
}

/// A sheet by its name, or by its number from 1.
fn find<'a>(names: &'a [String], wanted: &str) -> Result<&'a String> {
    let found = (names.iter().find(|name| *name == wanted))
        .or_else(|| names.iter().find(|name| normalised(name) == normalised(wanted)))
        .or_else(|| names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
    found.ok_or_else(|| {
        let hint = nearest(names.iter(), wanted).map_or(String::new(), |hint| format!("; {hint}"));
        Error::Invalid(message!("there is no sheet {} among {}{hint}", quote(wanted), quoted_list(names)))
    })
}

impl Sheet {
    /// Its first `limit` cells.
    fn read(workbook: &mut Workbook, name: &str, limit: usize, memory: Memory) -> Result<Self> {
        let mut sheet = Self::default();
        let Sheets::Xlsx(workbook) = workbook else {
            let range = workbook.worksheet_range(name).map_err(damaged)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, value) in range.used_cells().take(limit) {
                sheet.push((top + row as u32, left + column as u32), value, memory)?;
            }
            return Ok(sheet);
        };
        let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
        while sheet.cells.len() < limit
            && let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)?
        {
            let value = Data::from(cell.value);
            if cell.formula.is_some() && value == Data::Empty {
                let (row, column) = (u64::from(cell.pos.0) + 1, u64::from(cell.pos.1) + 1);
                fail!(
                    "row {row}, column {column}: the formula was saved without its result; open the workbook in a \
                    spreadsheet program, and save it again"
                );
            }
            sheet.push(cell.pos, &value, memory)?;
        }
        Ok(sheet)
    }

    fn push(&mut self, place: Place, value: &Data, memory: Memory) -> Result<()> {
        let (start, fields) = (self.fields.len(), &mut self.fields);
        match value {
            Data::Empty => return Ok(()),
            Data::String(text) if text.trim().is_empty() => return Ok(()),
            Data::Float(number) => write!(fields, "{number}"),
            Data::Bool(flag) => fields.write_str(if *flag { "TRUE" } else { "FALSE" }),
            Data::DateTime(time) => write_time(fields, time),
            Data::DateTimeIso(time) => {
                write!(fields, "{}", time.trim_end_matches("T00:00:00").replace('T', " "))
            }
            // Without line breaks, a line's number is its row's.
            other => {
                let text = other.to_string().replace("\r\n", " ").replace(['\r', '\n'], " ");
                write!(fields, "\"{}\"", text.replace('"', "\"\""))
            }
        }
        .expect("a string takes any text");
        self.cells.push((
            place,
            start..fields.len(),
            matches!(value, Data::Float(number) if number.fract() != 0.0),
        ));
        memory.check(2 * (fields.len() + size_of_val(&self.cells[..])) as u64, || {
            "the cells of the sheet".into()
        })
    }

    fn rows(&self) -> impl Iterator<Item = &[Cell]> + Clone {
        self.cells.chunk_by(|a, b| a.0.0 == b.0.0)
    }

    fn into_text(mut self, memory: Memory) -> Result<SheetText> {
        self.cells.sort_by_key(|cell| cell.0);
        self.cells.dedup_by_key(|cell| cell.0);
        let columns = self.cells.iter().map(|((_, column), ..)| *column as usize);
        let (left, right) = (columns.clone().min().unwrap_or(0), columns.max().unwrap_or(0));
        let rows = self.rows();
        let lines = self.cells.last().map_or(0, |((row, _), ..)| *row as usize + 1);
        let mut text = Vec::new();
        let size = self.fields.len() + lines + rows.clone().count() * (right - left);
        memory.reserve(&mut text, size, || {
            format!("a sheet that spans {lines} rows of {} columns", right - left + 1)
        })?;
        let (mut line, mut typed) = (0, foldhash::HashSet::default());
        for cells in rows {
            let row = cells[0].0.0;
            text.resize(text.len() + (row - std::mem::replace(&mut line, row)) as usize, b'\n');
            let mut at = left;
            for ((_, column), field, is_fraction) in cells {
                text.resize(
                    text.len() + *column as usize - std::mem::replace(&mut at, *column as usize),
                    b',',
                );
                text.extend_from_slice(self.fields[field.clone()].as_bytes());
                typed.extend(is_fraction.then_some(at - left));
            }
            text.resize(text.len() + right - at, b',');
        }
        text.push(b'\n');
        Ok(SheetText { text, typed: typed.into_iter().collect() })
    }
}

/// As in ISO 8601. Midnight is only a date, and a duration is a number of days.
fn write_time(text: &mut String, time: &ExcelDateTime) -> std::fmt::Result {
    if time.is_duration() {
        return write!(text, "{}", time.as_f64());
    }
    let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let clock = format!("{hour:02}:{minute:02}:{second:02}.{millisecond:03}");
    match clock.strip_suffix(".000").unwrap_or(&clock) {
        clock if time.as_f64() < 1.0 => text.write_str(clock),
        "00:00:00" => text.write_str(&date),
        clock => write!(text, "{date} {clock}"),
    }
}
