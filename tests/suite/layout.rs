//! The modules of each crate import in one direction.
//!
//! An import counts against the file that defines the item, whichever `pub use` it went through. Folders count
//! as wholes: if any file of `a/` imports from `b/`, then none of `b/` may import from `a/`.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, iter::Peekable, path::Path};

/// A path from the crate's root; or, before it is resolved, as it is written.
type Name = Vec<String>;
/// The source of each module.
type Crate = BTreeMap<Name, String>;

fn read_modules(folder: &Path, parent: &[String], modules: &mut Crate) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let mut name = parent.to_vec();
        name.extend((!["lib", "main", "mod"].contains(&stem)).then(|| stem.to_owned()));
        if path.is_dir() {
            read_modules(&path, &name, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            modules.insert(name, fs::read_to_string(&path).unwrap());
        }
    }
}

/// Words and single signs, without comments and the tests at the end.
fn tokens(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let mut spaced = String::new();
    for letter in code.lines().flat_map(|line| line.split("//").next().unwrap().chars().chain([' '])) {
        let is_word = letter.is_alphanumeric() || letter == '_';
        if is_word { spaced.push(letter) } else { spaced.extend([' ', letter, ' ']) }
    }
    spaced.replace(":  :", "::").split_whitespace().map(str::to_owned).collect()
}

/// Expands `a::{b, c::d}` to `a::b` and `a::c::d`.
fn expand(mut path: Name, tokens: &mut Peekable<impl Iterator<Item = String>>) -> Vec<Name> {
    while tokens.next_if(|token| token == "::").is_some() {
        path.extend(tokens.next());
        if path.pop_if(|token| token == "{").is_some() {
            let mut paths = Vec::new();
            while let Some(token) = tokens.next().filter(|token| token != "}") {
                if token != "," {
                    paths.extend(expand([&path[..], &[token]].concat(), tokens));
                }
            }
            return paths;
        }
    }
    vec![path]
}

/// The paths into its own crate that a module writes, each with whether it is only re-exported.
fn paths(modules: &Crate, module: &Name) -> Vec<(Name, bool)> {
    let (mut tokens, mut found) = (tokens(&modules[module]).into_iter().peekable(), Vec::new());
    let mut before = [String::new(), String::new()];
    while let Some(token) = tokens.next() {
        let is_export = before[1] == "use" && (before[0] == "pub" || before[0] == ")");
        let is_child = modules.contains_key(&[&module[..], std::slice::from_ref(&token)].concat());
        let is_local = is_child || ["crate", "super", "self"].contains(&token.as_str());
        before = [before[1].clone(), token.clone()];
        for written in expand(vec![token], &mut tokens).into_iter().filter(|path| is_local && path.len() > 1)
        {
            let mut path = module.clone();
            for segment in written {
                match segment.as_str() {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    _ => path.push(segment),
                }
            }
            found.push((path, is_export));
        }
    }
    found
}

/// The imports that lie on a circle, or between two.
fn circles(modules: &Crate) -> Vec<String> {
    let paths: BTreeMap<_, _> = modules.keys().map(|module| (module, paths(modules, module))).collect();
    let definer = |mut path: Name| loop {
        let depth = (0..=path.len()).rfind(|&depth| modules.contains_key(&path[..depth])).unwrap();
        let item = path.split_off(depth).into_iter().next();
        let is_it = |(export, is_export): &&(Name, bool)| *is_export && export.last() == item.as_ref();
        match paths[&path].iter().find(is_it).filter(|(export, _)| export[..export.len() - 1] != path) {
            Some((export, _)) => path = export.clone(),
            None => break path,
        }
    };
    // An edge joins two children of the nearest common ancestor, whose own file counts as one more child.
    let mut edges = BTreeSet::new();
    for (&from, paths) in &paths {
        let imports = paths.iter().filter(|(_, is_export)| !is_export).map(|(path, _)| definer(path.clone()));
        for to in imports.filter(|to| to != from) {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let child = |name: &Name| {
                [&name[..shared], &[name.get(shared).cloned().unwrap_or("self".into())]].concat().join("::")
            };
            edges.insert((child(from), child(&to)));
        }
    }
    loop {
        let (sources, targets): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let count = edges.len();
        edges.retain(|(from, to)| targets.contains(from) && sources.contains(to));
        if edges.len() == count {
            return edges.iter().map(|(from, to)| format!("{from} → {to}")).collect();
        }
    }
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut found = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("crates")).unwrap() {
        let (folder, mut modules) = (entry.unwrap().path().join("src"), Crate::new());
        read_modules(&folder, &[], &mut modules);
        found.extend(circles(&modules).iter().map(|edge| format!("{}: {edge}", folder.display())));
    }
    assert!(found.is_empty(), "these imports form circles:\n{}", found.join("\n"));
}

#[test]
fn circles_are_found_through_exports_and_between_folders() {
    let check = |last: &str| {
        let files = [
            ("", "pub use a::x::{Low, Other}; pub use b::High;"),
            ("a", "pub mod x; mod y;"),
            ("a x", "pub struct Low; // crate::High"),
            ("b", "use crate::{Low};"),
            ("a y", last),
        ];
        let name = |name: &str| name.split_whitespace().map(String::from).collect();
        circles(&files.iter().map(|&(module, source)| (name(module), source.to_owned())).collect())
    };
    assert!(check("use super::x::Low; use std::{b::High};").is_empty());
    for last in ["use crate::{a::x::{self, Low}, High};", "fn f() { super::super::b::g() }"] {
        assert_eq!(check(last), ["a → b", "b → a"]);
    }
}
