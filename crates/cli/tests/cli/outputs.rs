//! Files are replaced whole, never at the cost of another, and the report is safe to open.

use std::io::{Read, Write};

use crate::{Folder, IRIS, Ran, assert_says, table};

fn trained() -> Folder {
    let folder = Folder::new();
    folder.ok("train iris.csv --out m.json");
    folder.write("old.csv", "old");
    folder.write("long.csv", IRIS.to_owned() + &IRIS.split_once('\n').unwrap().1.repeat(300));
    folder
}

#[track_caller]
fn assert_untouched(folder: &Folder) {
    assert_eq!(folder.read("old.csv"), "old");
    if cfg!(target_os = "linux") {
        assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 4, "a temporary file was left");
    }
}

#[test]
fn paths_are_checked_before_the_data_is_read() {
    let folder = trained();
    folder.fails("train absent.csv --out nowhere/m.json", 1, &["cannot write nowhere/m.json"]);
    folder.fails("train absent.csv --report .", 1, &["folder"]);
    folder.fails("train absent.csv --out a --report ./a", 1, &["two outputs"]);
    folder.fails("train iris.csv --out ./iris.csv", 1, &["the input iris.csv"]);
    folder.fails("train iris.csv --init m.json --out m.json", 1, &["the input m.json"]);
    folder.fails("predict m.json iris.csv --out m.json", 1, &["the input m.json"]);
    assert_eq!(folder.read("iris.csv"), IRIS);
    assert_untouched(&folder);
}

#[cfg(unix)]
#[test]
fn links_and_redirections_do_not_hide_an_input() {
    let folder = trained();
    for script in [
        "ln -s iris.csv soft; \"$0\" train iris.csv --out soft",
        "ln iris.csv hard; \"$0\" train iris.csv --out hard",
        "\"$0\" predict m.json - --out iris.csv < iris.csv",
        "\"$0\" predict m.json iris.csv >> iris.csv",
    ] {
        assert_says(&folder.shell(script).err, &["it is the input"]);
    }
    folder.shell("ln -s old.csv link; \"$0\" predict m.json iris.csv --out link").succeeded();
    assert!(folder.path("link").is_symlink() && folder.read("old.csv").starts_with("prediction"));
}

#[cfg(target_os = "linux")]
#[test]
fn open_descriptors_and_pipes_are_written_in_place() {
    let folder = trained();
    let predictions = folder.ok("predict m.json iris.csv").out;
    for redirection in ["/dev/stdout >> log", "/dev/fd/1 >> log", "/dev/stderr 2>> log", "/dev/fd/3 3>> log"]
    {
        folder.write("log", "earlier\n");
        folder.shell(&format!("\"$0\" predict m.json iris.csv --out {redirection}")).succeeded();
        assert!(folder.read("log").starts_with(&format!("earlier\n{predictions}")), "{redirection}");
    }
    folder.shell("\"$0\" train iris.csv --out /dev/stdout > log").succeeded();
    assert_says(folder.read("log").strip_prefix(&folder.read("m.json")).unwrap(), &["saved"]);
    let piped = folder.shell("mkfifo pipe; cat pipe & \"$0\" predict m.json iris.csv --out pipe; wait");
    assert_eq!(piped.out, predictions);
    folder.shell("ln -s /dev/stdout out.npy").succeeded();
    folder.fails("predict m.json iris.csv --out out.npy", 1, &["out.npy", "not a regular file"]);
    assert_says(&folder.shell("\"$0\" train iris.csv --out /dev/fd/3 3< old.csv").err, &["read-only"]);
    assert_eq!(folder.read("old.csv"), "old");
}

#[cfg(unix)]
#[test]
fn links_and_modes_are_kept() {
    use std::os::unix::fs::PermissionsExt;

    let folder = trained();
    let mode = |name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777;
    let links = "umask 022; mkdir sub; ln -s sub/next link; ln -s new.json sub/next";
    folder.shell(&format!("{links}; \"$0\" train iris.csv --out link")).succeeded();
    assert!(folder.path("link").is_symlink() && folder.path("sub/next").is_symlink());
    assert_eq!((folder.read("sub/new.json"), mode("sub/new.json")), (folder.read("m.json"), 0o644));
    folder.shell("chmod 600 link; \"$0\" train iris.csv --out link").succeeded();
    assert_eq!(mode("sub/new.json"), 0o600);
    folder.fails("train absent.csv --out link --report sub/new.json", 1, &["two outputs"]);
    folder.shell("chmod 444 link; ln -s loop loop; ln -s nowhere/m.json astray").succeeded();
    folder.fails("train absent.csv --out link", 1, &["cannot write link", "read-only"]);
    folder.fails("train absent.csv --out loop", 1, &["cannot write loop"]);
    folder.fails("train absent.csv --out astray", 1, &["cannot write astray"]);
}

#[test]
fn the_longest_name_is_written_and_a_longer_one_is_refused_at_once() {
    let folder = trained();
    let name = "m".repeat(255);
    folder.ok(&format!("train iris.csv --out {name}"));
    assert_eq!(folder.read(&name), folder.read("m.json"));
    folder.fails(&format!("train absent.csv --out {name}m"), 1, &["cannot write"]);
    folder.fails("train absent.csv --out new/.", 1, &["names a folder"]);
}

#[test]
fn a_bad_row_late_in_the_file_leaves_the_old_output() {
    let folder = trained();
    folder.write("long.csv", folder.read("long.csv") + "1,2,x,4,setosa\n");
    folder.fails("predict m.json long.csv --out old.csv", 1, &["long.csv: line 45152, column 3"]);
    assert_untouched(&folder);
}

#[test]
fn being_killed_leaves_the_old_output() {
    let folder = trained();
    let mut child = folder.command("predict m.json - --out old.csv").spawn().unwrap();
    // More than a pipe holds, so the command is well under way once this returns.
    child.stdin.as_mut().unwrap().write_all(folder.read("long.csv").as_bytes()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_untouched(&folder);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error_and_leaves_the_old_output() {
    let folder = trained();
    for command in ["predict m.json long.csv --out old.csv", "train iris.csv --out old.csv --report r.html"] {
        let ran = folder.shell(&format!("trap '' XFSZ; ulimit -f 16; exec \"$0\" {command}"));
        assert_eq!(ran.status, Some(1));
        assert_says(&ran.err, &["error: cannot write"]);
        assert_untouched(&folder);
    }
    assert_says(
        &folder.shell("\"$0\" train iris.csv > /dev/full").err,
        &["error: cannot write to standard output"],
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = trained();
    let mut child = folder.command("predict m.json long.csv").spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).succeeded().err, "");
}

#[test]
fn the_report_keeps_names_as_text_and_stays_small() {
    let folder = Folder::new();
    let row = |row: usize| {
        format!(
            "{}.5,{}.25,{}",
            row % 97,
            row % 89,
            ["<img src=x>", "합격"][usize::from(row % 97 > row % 89)]
        )
    };
    folder.write("d.csv", table("<script>alert(1)</script>,키,</title>&", 100_000, row));
    folder.ok("train d.csv --report r.html");
    let page = folder.read("r.html");
    assert_says(
        &page,
        &[
            "&lt;script&gt;",
            "합격",
            "Loss curve",
            "Target against",
            "Confusion matrix",
            "Weights",
            "Decision boundary",
        ],
    );
    assert!(["<script", "<img", "</title>&", "href=", "url("].iter().all(|markup| !page.contains(markup)));
    assert!(page.len() < 400_000);
}

#[test]
fn reports_survive_extreme_axes() {
    let folder = Folder::new();
    for file in [
        "x,y\n1,5\n1,5\n1,5\n",
        "a,b,y\n1e-100,1e100,1e-90\n3e-100,2e100,0\n2e-100,1e100,5e-90\n",
        "x,y\n1e15,1\n1000000000000001,2\n1000000000000002,3\n",
    ] {
        folder.run_with("train - --report r.html", file).succeeded();
        assert_says(&folder.read("r.html"), &["Residuals"]);
    }
}
