//! A new file is read as the training file was.

use monolayer_table::{Encoding, Error, ReadOptions, Roles};

use crate::{assert_says, classes, read, read_with, source, strings, table};

fn encode(encoding: &Encoding, file: &str) -> Result<Vec<f64>, Error> {
    let (options, mut notes, mut matrix) = (ReadOptions::default(), Vec::new(), Vec::new());
    let binding = encoding.bind(source(file, &options)?, &options, &mut notes)?;
    binding.stream(0, &mut notes, Ok::<_, Error>, |block| {
        matrix.extend(block.matrix);
        Ok(())
    })?;
    Ok(matrix)
}

#[test]
fn columns_are_matched_by_name() {
    let encoding = read("a,b_two,y\n1,10,1\n3,30,2\n").encoding;
    for file in [
        "b_two,a\n20,2\n",
        "y,extra,B Two,A\n,x,20,2\n",
        "a;b_two\nNA;?\n",
        "2,20\n",
        "2,20,1\n",
        "Title\na,b_two\n2,20",
    ] {
        assert_eq!(encode(&encoding, file).unwrap(), [2.0, 20.0], "{file:?}");
    }
    assert_eq!(encode(&encoding, "a,b_two\n").unwrap(), []);
    assert_says(&encode(&encoding, "a\n2\n").unwrap_err().to_string(), &["no column \"b_two\""]);
    assert_says(&encode(&encoding, "a,b_twoo\n2,1\n").unwrap_err().to_string(), &["did you mean \"b_twoo\""]);
    assert_says(
        &encode(&encoding, "a,b_two,a\n2,1,3\n").unwrap_err().to_string(),
        &["two columns named \"a\""],
    );
    assert_says(
        &encode(&encoding, "a,b_two\n2,5.1x\n").unwrap_err().to_string(),
        &["line 2, column 2", "5.1x"],
    );
}

#[test]
fn without_a_header_only_the_target_may_be_absent() {
    let roles = Roles { target: strings(&["1"]), ..Default::default() };
    let encoding = read_with("7,1.5,2\n8,3.5,4\n", &ReadOptions::default(), &roles, None).unwrap().encoding;
    assert_eq!(encode(&encoding, "9,5,6\n").unwrap(), [5.0, 6.0]);
    assert_eq!(encode(&encoding, "5,6\n").unwrap(), [5.0, 6.0]);
    for file in ["5\n", "1,2,3,4\n", "5,6,\n"] {
        assert!(encode(&encoding, file).is_err(), "{file:?}");
    }
}

#[test]
fn an_unseen_category_is_none_of_the_known() {
    let encoding = read("c,y\nred,1\nblue,2\nred,3\n7,4\n").encoding;
    let matrix = encode(&encoding, "c\nRED\ngreen\n7.0\n\"\"\n").unwrap();
    assert_eq!(matrix, [0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_single_column_may_have_decimal_commas() {
    assert_eq!(encode(&read("x;y\n1,5;1\n2;3\n").encoding, "x\n1,5\n2,25\n").unwrap(), [1.5, 2.25]);
}

#[test]
fn libsvm_indices_are_those_of_training() {
    let encoding = read("1 1:1 3:1\n0 2:1\n").encoding;
    assert_eq!(encode(&encoding, "0 2:5\n1:7 4000000000:1\n").unwrap(), [0.0, 5.0, 0.0, 7.0, 0.0, 0.0]);
}

#[test]
fn a_long_file_streams_in_order() {
    let matrix =
        encode(&read("x,y\n1,1\n2,3\n").encoding, &table("x", 200_000, |row| row.to_string())).unwrap();
    assert!(matrix.into_iter().eq((0..200_000).map(f64::from)));
}

#[test]
fn a_row_of_totals_is_not_scored() {
    let (file, options) = ("Id,x,y\n1,1,2\n2,5,3\n3,2,9\nTotal,8,14\n", ReadOptions::default());
    let encoding = read(file).encoding;
    let binding = encoding.bind(source(file, &options).unwrap(), &options, &mut Vec::new()).unwrap();
    assert_eq!(binding.collect(&[], None, &mut Vec::new()).unwrap().matrix, [1.0, 5.0, 2.0]);
}

#[test]
fn labels_must_be_the_models() {
    let (encoding, options) = (read("x,y\n1,yes\n2,no\n").encoding, ReadOptions::default());
    let collect = |file: &str| {
        let binding = encoding.bind(source(file, &options)?, &options, &mut Vec::new())?;
        binding.collect(&[], Some(&strings(&["no", "yes"])), &mut Vec::new()).map(|encoded| encoded.targets)
    };
    assert_eq!(collect("y,x\nyes,1\n").unwrap(), classes(&[1], &["no", "yes"]));
    assert_says(
        &collect("x,y\n1,yes.\n2,no.\n").unwrap_err().to_string(),
        &["\"no\", \"yes\"", "\"no.\", \"yes.\""],
    );
    assert_says(&collect("x\n1\n").unwrap_err().to_string(), &["no target \"y\""]);
}
