//! A table, and its forms as Markdown, LaTeX and CSV.

use pipeline::spreadsheet::as_text;
use serde::{Serialize, Serializer};

#[derive(Clone)]
pub enum Cell {
    Text(String),
    Number(Option<f64>),
    Interval(Option<f64>, Option<[f64; 2]>),
    /// A mean, and the standard deviation where there are several seeds.
    Spread(Option<f64>, Option<f64>),
    Blank,
}

#[derive(Serialize)]
pub struct Table {
    /// Of its CSV file.
    pub name: String,
    pub caption: String,
    /// A line above the header: each title with the columns that it spans.
    pub groups: Vec<(&'static str, usize)>,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

fn number(value: Option<f64>) -> String {
    value.map_or("n/a".into(), |value| format!("{value:.3}").replace('-', "−"))
}

impl Cell {
    fn text(&self) -> String {
        match *self {
            Self::Text(ref text) => text.clone(),
            Self::Interval(value, Some([low, high])) => {
                format!("{} ({}, {})", number(value), number(Some(low)), number(Some(high)))
            }
            Self::Spread(mean, deviation @ Some(_)) => format!("{} ± {}", number(mean), number(deviation)),
            Self::Number(value) | Self::Interval(value, None) | Self::Spread(value, None) => number(value),
            Self::Blank => String::new(),
        }
    }

    /// Each number has a field of its own, whose name ends as given.
    fn fields(&self) -> Vec<(&'static str, String)> {
        let whole = |value: Option<f64>| value.map_or(String::new(), |value| value.to_string());
        match *self {
            Self::Text(ref text) => vec![("", as_text(text))],
            Self::Number(value) => vec![("", whole(value))],
            Self::Interval(value, ends) => vec![
                ("", whole(value)),
                (", low", whole(ends.map(|ends| ends[0]))),
                (", high", whole(ends.map(|ends| ends[1]))),
            ],
            Self::Spread(mean, deviation) => vec![("", whole(mean)), (", deviation", whole(deviation))],
            Self::Blank => Vec::new(),
        }
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text().serialize(serializer)
    }
}

fn escaped(text: &str, escape: fn(char) -> Option<String>) -> String {
    text.chars().map(|c| if c.is_control() { " ".into() } else { escape(c).unwrap_or(c.into()) }).collect()
}

const GREEK: &str = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho varsigma sigma tau upsilon phi chi psi omega";

pub fn in_latex(text: &str) -> String {
    escaped(text, |c| match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => Some(format!("\\{c}")),
        '\\' => Some(r"\textbackslash{}".into()),
        '~' => Some(r"\textasciitilde{}".into()),
        '^' => Some(r"\textasciicircum{}".into()),
        '<' | '>' | '|' => Some(format!("${c}$")),
        // After a row's end, these would be read as its options.
        '[' | '*' => Some(format!("{{{c}}}")),
        '−' => Some("$-$".into()),
        '±' => Some(r"$\pm$".into()),
        'α'..='ω' => GREEK.split(' ').nth(c as usize - 'α' as usize).map(|name| format!("$\\{name}$")),
        _ => None,
    })
}

impl Table {
    /// With its group's title in each name, for a form that has one line for the header.
    fn full_header(&self) -> Vec<String> {
        let groups = self
            .groups
            .iter()
            .flat_map(|&(title, columns)| vec![title; columns])
            .chain(std::iter::repeat(""));
        let full = |(name, group): (&String, &str)| {
            if group.is_empty() { name.clone() } else { format!("{group}: {name}") }
        };
        self.header.iter().zip(groups).map(full).collect()
    }

    fn texts(&self) -> impl Iterator<Item = Vec<String>> {
        self.rows.iter().map(|row| row.iter().map(Cell::text).collect())
    }

    pub fn markdown(&self) -> String {
        let text = |text: &str| escaped(text, |c| "\\`*_[]<>|&$~".contains(c).then(|| format!("\\{c}")));
        let rows: Vec<Vec<String>> = [self.full_header()]
            .into_iter()
            .chain(self.texts())
            .map(|row| row.iter().map(|cell| text(cell)).collect())
            .collect();
        let widths: Vec<usize> = (0..self.header.len())
            .map(|at| rows.iter().map(|row| row[at].chars().count()).fold(1, usize::max).min(60))
            .collect();
        let line = |row: &Vec<String>| {
            row.iter().zip(&widths).map(|(cell, &width)| format!("| {cell:<width$} ")).collect::<String>()
                + "|\n"
        };
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
        format!(
            "**{}**\n\n{}{}{}",
            text(&self.caption),
            line(&rows[0]),
            line(&rule),
            rows[1..].iter().map(line).collect::<String>()
        )
    }

    /// It needs the booktabs package.
    pub fn latex(&self) -> String {
        let joined =
            |cells: Vec<String>| if cells.is_empty() { String::new() } else { cells.join(" & ") + " \\\\\n" };
        let line = |row: Vec<String>| joined(row.iter().map(|cell| in_latex(cell)).collect());
        let groups =
            self.groups.iter().map(|(title, columns)| format!("\\multicolumn{{{columns}}}{{c}}{{{title}}}"));
        format!(
            "\\begin{{table*}}\n\\centering\\small\n\\caption{{{}}}\n\\begin{{tabular}}{{l{}}}\n\\toprule\n{}{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n\\end{{table*}}\n",
            in_latex(&self.caption),
            "r".repeat(self.header.len() - 1),
            joined(groups.collect()),
            line(self.header.clone()),
            self.texts().map(line).collect::<String>()
        )
    }

    /// The header, and then each row.
    pub fn fields(&self) -> Vec<Vec<String>> {
        let mut lines = vec![Vec::new(); self.rows.len() + 1];
        for (at, name) in self.full_header().into_iter().enumerate() {
            let cells: Vec<_> = self.rows.iter().map(|row| row[at].fields()).collect();
            let widest = cells.iter().max_by_key(|cell| cell.len()).cloned().unwrap_or_default();
            lines[0].extend(widest.iter().map(|(ending, _)| format!("{name}{ending}")));
            for (line, cell) in lines[1..].iter_mut().zip(cells) {
                line.extend(
                    cell.into_iter()
                        .map(|(_, field)| field)
                        .chain(std::iter::repeat(String::new()))
                        .take(widest.len()),
                );
            }
        }
        lines
    }
}
