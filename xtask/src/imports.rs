//! Imports run one way among each crate's top-level modules. Among crates, Cargo sees to that.
//!
//! It reads tokens, so paths inside macros count. Unit tests do not.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use anyhow::{Context, Result, anyhow, bail};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use xshell::{Shell, cmd};

/// Stands for the items that a crate's first file defines itself.
const ROOT: &str = "the crate's root";

type Imports = BTreeMap<String, BTreeSet<String>>;

pub fn require_no_circle(shell: &Shell) -> Result<()> {
    let metadata = cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().context("cargo lists no package")?;
    let targets = packages.iter().flat_map(|package| package["targets"].as_array()).flatten();
    let mut circles = Vec::new();
    for root in
        targets.filter(|target| target["kind"][0] != "test").filter_map(|target| target["src_path"].as_str())
    {
        circles.extend(
            circle(&imports_of(Path::new(root))?).map(|path| format!("{root}: {}", path.join(" → "))),
        );
    }
    if !circles.is_empty() {
        bail!(
            "imports run in a circle. Move what both sides need into a module below them\n{}",
            circles.join("\n")
        );
    }
    Ok(())
}

fn imports_of(root: &Path) -> Result<Imports> {
    let (folder, tokens) = (root.parent().context("a file has a folder")?, tokens_of(root)?);
    let modules = declared_modules(&tokens);
    // The module behind each name that the root has.
    let mut homes: BTreeMap<String, String> =
        modules.iter().map(|name| (name.clone(), name.clone())).collect();
    let (mut own_code, mut rest) = (Vec::new(), &tokens[..]);
    while let [first, after @ ..] = rest {
        let (statement, later) = after.split_at(after.iter().position(|token| is(token, ";")).unwrap_or(0));
        if is(first, "use") {
            for path in paths(statement) {
                let path = &path[usize::from(path[0] == "crate" || path[0] == "self")..];
                if modules.contains(&path[0]) {
                    homes.insert(path[path.len() - 1].clone(), path[0].clone());
                }
            }
        }
        let is_declaration = is(first, "use") || is(first, "mod") && statement.len() == 1;
        own_code.extend((!is_declaration).then(|| first.clone()));
        rest = if is_declaration { later } else { after };
    }

    let used_by_root =
        mentions(&own_code, &modules).iter().filter_map(|name| homes.get(name).cloned()).collect();
    let mut imports = Imports::from([(ROOT.into(), used_by_root)]);
    for module in &modules {
        let names = names_in_module(folder, module, 1)?;
        let homes = names.iter().map(|name| homes.get(name).map_or(ROOT, String::as_str));
        imports.insert(module.clone(), homes.filter(|home| home != module).map(str::to_owned).collect());
    }
    Ok(imports)
}

/// The names that a module, `depth` levels down, and those inside it take from the crate's root.
fn names_in_module(folder: &Path, name: &str, depth: usize) -> Result<Vec<String>> {
    let file = Some(folder.join(name).with_extension("rs")).filter(|file| file.is_file());
    let tokens = tokens_of(&file.unwrap_or_else(|| folder.join(name).join("mod.rs")))?;
    let mut names = names_from_root(&tokens, depth);
    for inner in declared_modules(&tokens) {
        names.extend(names_in_module(&folder.join(name), &inner, depth + 1)?);
    }
    Ok(names)
}

fn names_from_root(tokens: &[TokenTree], depth: usize) -> Vec<String> {
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let before = |count: usize, text: &str| at.checked_sub(count).is_some_and(|at| is(&tokens[at], text));
        if (is(token, "crate") || is(token, "super")) && !before(3, "super") {
            for path in paths(&tokens[at..]) {
                let climbed = path.iter().take_while(|part| *part == "super").count();
                let first = if path[0] == "crate" {
                    path.get(1)
                } else {
                    path.get(depth).filter(|_| climbed == depth)
                };
                names.extend(first.cloned());
            }
        } else if let TokenTree::Group(group) = token {
            names.extend(names_from_root(&inside(group), depth + usize::from(before(2, "mod"))));
        }
    }
    names
}

/// The path that `tokens` begin with, or each path of a tree such as `a::{b, c::d}`.
fn paths(tokens: &[TokenTree]) -> Vec<Vec<String>> {
    match tokens {
        [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::Brace => {
            inside(group).split(|token| is(token, ",")).flat_map(paths).collect()
        }
        [TokenTree::Ident(name), first, second, rest @ ..] if is(first, ":") && is(second, ":") => {
            let tails = Some(paths(rest)).filter(|tails| !tails.is_empty()).unwrap_or(vec![Vec::new()]);
            tails.into_iter().map(|tail| [vec![name.to_string()], tail].concat()).collect()
        }
        [TokenTree::Ident(name), ..] => vec![vec![name.to_string()]],
        _ => Vec::new(),
    }
}

/// Every identifier. A module's name counts only before `::`, since a variable may have it too.
fn mentions(tokens: &[TokenTree], modules: &[String]) -> Vec<String> {
    let at = |at: usize| match &tokens[at] {
        TokenTree::Group(group) => mentions(&inside(group), modules),
        _ => paths(&tokens[at..])
            .into_iter()
            .filter(|path| path.len() > 1 || !modules.contains(&path[0]))
            .map(|path| path[0].clone())
            .collect(),
    };
    (0..tokens.len()).flat_map(at).collect()
}

fn declared_modules(tokens: &[TokenTree]) -> Vec<String> {
    let declarations = tokens.windows(3).filter(|three| is(&three[0], "mod") && is(&three[2], ";"));
    declarations.map(|three| three[1].to_string()).collect()
}

fn tokens_of(file: &Path) -> Result<Vec<TokenTree>> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(without_tests(text.parse().map_err(|error| anyhow!("{}: {error}", file.display()))?))
}

fn inside(group: &proc_macro2::Group) -> Vec<TokenTree> {
    without_tests(group.stream())
}

fn without_tests(stream: TokenStream) -> Vec<TokenTree> {
    let (mut tokens, mut kept) = (stream.into_iter(), Vec::new());
    while let Some(token) = tokens.next() {
        if matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket && group.stream().to_string().replace(' ', "") == "cfg(test)")
        {
            tokens.find(|token| {
                is(token, ";")
                    || matches!(token, TokenTree::Group(body) if body.delimiter() == Delimiter::Brace)
            });
        } else {
            kept.push(token);
        }
    }
    kept
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// The shortest one, with its first module again at its end.
fn circle(imports: &Imports) -> Option<Vec<String>> {
    let mut walks: Vec<Vec<&String>> = imports.keys().map(|module| vec![module]).collect();
    let mut reached = BTreeSet::new();
    while !walks.is_empty() {
        let longer = walks
            .iter()
            .flat_map(|walk| imports[walk[walk.len() - 1]].iter().map(|next| [&walk[..], &[next]].concat()));
        walks = longer.filter(|walk| reached.insert((walk[0], walk[walk.len() - 1]))).collect();
        if let Some(walk) = walks.iter().find(|walk| walk[0] == walk[walk.len() - 1]) {
            return Some(walk.iter().map(|&module| module.clone()).collect());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_circle_is_found_however_it_is_written() {
        let found = |lower: &str| {
            let folder = tempfile::tempdir().unwrap();
            fs::create_dir(folder.path().join("low")).unwrap();
            let files = [
                ("lib.rs", "mod high; mod low; pub use high::{Top, other}; fn own() { high::other() }"),
                ("high.rs", "use crate::low::Bottom;"),
                ("low/mod.rs", "mod inner;"),
                ("low/inner.rs", lower),
            ];
            files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
            circle(&imports_of(&folder.path().join("lib.rs")).unwrap()).map(|path| path.join(" "))
        };
        for upward in [
            "use crate::{low::X, high::Top};",
            "use crate::Top;",
            "fn f() { m!(super::super::high::other()) }",
        ] {
            assert_eq!(found(upward).as_deref(), Some("high low high"), "{upward}");
        }
        assert_eq!(found("use crate::own;"), Some(format!("high low {ROOT} high")));
        for harmless in [
            "use super::Top;",
            "#[cfg(test)] mod tests { use crate::Top; }",
            "mod a { use super::super::Top; }",
        ] {
            assert_eq!(found(harmless), None, "{harmless}");
        }
    }
}
