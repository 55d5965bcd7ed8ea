//! A report's files: HTML, Markdown, LaTeX, CSV, SVG and Parquet.

mod answers;
mod plots;
mod table;
mod tables;

use minijinja::context;
use pipeline::{
    html::{self, Plot},
    run_folder::{PAGE, RunFolder},
    spreadsheet,
};
use support::{Result, files};

use self::table::{Table, in_latex};
use crate::{analysis::Mistakes, report::Report, row::Method};

/// The start of the names of each set's files.
const SETS: [&str; 3] = ["test", "shifted", "mixed"];

const PREAMBLE: &str = "\\documentclass{article}\n\\usepackage[landscape,margin=1cm]{geometry}\n\\usepackage{booktabs,graphicx}\n\
                        \\begin{document}\n\\input{report}\n\\clearpage\n";

/// Returns the tables of scores, in Markdown.
pub fn write<'a>(
    report: &Report<'_>,
    methods: impl Iterator<Item = &'a Method>,
    errors: &[Mistakes<'_>],
    folder: &RunFolder,
) -> Result<String> {
    let save = |name: &str, text: &str| files::write(&folder.path(name), text.as_bytes());
    let of_sets = report
        .sets()
        .zip(SETS)
        .map(|(set, start)| (start, format!("On {}", set.set), tables::of_set(set), plots::of_set(set)));
    let of_training =
        ("training", "Training".to_owned(), tables::of_training(report), plots::of_training(report));
    let (mut sections, mut appendix) = (Vec::new(), PREAMBLE.to_owned());
    for (start, title, mut tables, plots) in of_sets.chain([of_training]) {
        tables.retain(|table| !table.rows.is_empty());
        for table in &tables {
            spreadsheet::write(&folder.path(&format!("tables/{start}-{}.csv", table.name)), table.fields())?;
        }
        let drawn: Vec<String> = plots.iter().map(|(_, plot)| plot.svg()).collect();
        for ((name, Plot { title: own, .. }), svg) in plots.iter().zip(&drawn) {
            let (file, caption) =
                (format!("plots/{start}-{}", name.replace('.', "-")), in_latex(&format!("{title}. {own}")));
            save(&format!("{file}.svg"), svg)?;
            appendix += &format!(
                "\\begin{{figure}}[ht]\n\\centering\\includegraphics{{{file}}}\n\\caption{{{caption}}}\n\\end{{figure}}\n"
            );
        }
        sections.push((title, tables, drawn));
    }
    let all = |form: fn(&Table) -> String| {
        sections.iter().flat_map(|(_, tables, _)| tables).map(form).collect::<Vec<_>>().join("\n")
    };
    save("report.md", &all(Table::markdown))?;
    save("report.tex", &all(Table::latex))?;
    save("appendix.tex", &(appendix + "\\end{document}\n"))?;
    files::write(
        &folder.path("answers.parquet"),
        &answers::parquet(methods).expect("the lines fit the schema"),
    )?;

    let recipe = toml::to_string(&report.recipe).expect("a recipe came from TOML");
    let values = context! { sections, errors, recipe, base => report.base, hashes => report.data_hashes, made => report.made_with };
    save(PAGE, &html::render(include_str!("report.html"), values))?;
    let scores: String = report.sets().map(|set| tables::scores(set).markdown() + "\n").collect();
    Ok(format!("{scores}The plots and the analyses are in {}\n", folder.path(PAGE).display()))
}
