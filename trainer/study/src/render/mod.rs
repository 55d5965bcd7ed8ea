//! A report as Markdown, as LaTeX, and as one HTML file.

mod plots;
mod tables;

use minijinja::context;
use pipeline::{
    html,
    run_folder::{PAGE, RunFolder},
};
use support::{Result, files};

use self::tables::Table;
use crate::{analysis::Mistakes, report::Report};

/// Returns the tables of scores, in Markdown.
pub fn write(report: &Report<'_>, errors: &[Mistakes<'_>], folder: &RunFolder) -> Result<String> {
    let sections: Vec<_> =
        (report.sets().map(|set| (format!("On {}", set.set), tables::of_set(set), plots::of_set(set))))
            .chain([("Training".to_owned(), tables::of_training(report), plots::of_training(report))])
            .collect();
    let all = || sections.iter().flat_map(|(_, tables, _)| tables);
    files::write(&folder.path("report.md"), all().map(markdown).collect::<Vec<_>>().join("\n").as_bytes())?;
    files::write(&folder.path("report.tex"), all().map(latex).collect::<Vec<_>>().join("\n").as_bytes())?;

    let recipe = toml::to_string(&report.recipe).expect("a recipe came from TOML");
    let values = context! { sections, errors, recipe, base => report.base, hashes => report.data_hashes };
    let page = html::render(include_str!("report.html"), values);
    files::write(&folder.path(PAGE), page.as_bytes())?;
    let scores: String = report.sets().map(|set| markdown(&tables::scores(set)) + "\n").collect();
    Ok(format!("{scores}The plots and the analyses are in {}\n", folder.path(PAGE).display()))
}

fn escaped(text: &str, escape: fn(char) -> Option<String>) -> String {
    text.chars().map(|c| if c.is_control() { " ".into() } else { escape(c).unwrap_or(c.into()) }).collect()
}

fn markdown(table: &Table) -> String {
    let text = |text: &str| escaped(text, |c| "\\`*_[]<>|&$~".contains(c).then(|| format!("\\{c}")));
    let rows: Vec<Vec<String>> = [&table.header]
        .into_iter()
        .chain(&table.rows)
        .map(|row| row.iter().map(|cell| text(cell)).collect())
        .collect();
    let widths: Vec<usize> = (0..table.header.len())
        .map(|at| rows.iter().map(|row| row[at].chars().count()).fold(1, usize::max).min(60))
        .collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, &width)| format!("| {cell:<width$} ")).collect::<String>() + "|\n"
    };
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
    format!(
        "**{}**\n\n{}{}{}",
        text(&table.caption),
        line(&rows[0]),
        line(&rule),
        rows[1..].iter().map(line).collect::<String>()
    )
}

/// It needs the booktabs package.
fn latex(table: &Table) -> String {
    let text = |text: &str| {
        escaped(text, |c| match c {
            '#' | '$' | '%' | '&' | '_' | '{' | '}' => Some(format!("\\{c}")),
            '\\' => Some(r"\textbackslash{}".into()),
            '~' => Some(r"\textasciitilde{}".into()),
            '^' => Some(r"\textasciicircum{}".into()),
            '<' | '>' | '|' => Some(format!("${c}$")),
            // After a row's end, these would be read as its options.
            '[' | '*' => Some(format!("{{{c}}}")),
            '−' => Some("$-$".into()),
            'γ' => Some(r"$\gamma$".into()),
            'κ' => Some(r"$\kappa$".into()),
            _ => None,
        })
    };
    let line =
        |row: &Vec<String>| row.iter().map(|cell| text(cell)).collect::<Vec<_>>().join(" & ") + " \\\\\n";
    format!(
        "\\begin{{table*}}\n\\centering\\small\n\\caption{{{}}}\n\\begin{{tabular}}{{l{}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n\\end{{table*}}\n",
        text(&table.caption),
        "r".repeat(table.header.len() - 1),
        line(&table.header),
        table.rows.iter().map(line).collect::<String>()
    )
}
