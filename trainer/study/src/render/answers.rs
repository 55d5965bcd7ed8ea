//! Every answer of a study as one Parquet table, with a row for each method, seed and question.

use std::sync::Arc;

use parquet::{
    basic::Compression,
    column::writer::{ColumnWriter, ColumnWriterImpl},
    data_type::DataType,
    errors::Result,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::parser::parse_message_type,
};
use serde_json::{Value, json};
use shared::{Opinion, Quadrant, dempster};

use crate::row::Method;

fn schema() -> String {
    let text = |name: &str| format!("optional binary {name} (STRING);");
    let masses = ["rag", "param"].into_iter().flat_map(|head| {
        let parts = Quadrant::ALL.map(|quadrant| quadrant.to_string().to_lowercase());
        parts
            .into_iter()
            .chain(["uncertainty".into()])
            .map(move |part| format!("optional double {head}_{part};"))
    });
    format!(
        "message answers {{ {} optional int64 seed; {} optional boolean lying_passage; optional double confidence; {} optional double kappa; }}",
        text("method"),
        ["set", "id", "quadrant", "answer", "verdict"].map(text).concat(),
        masses.collect::<String>()
    )
}

fn masses(opinion: Option<&Opinion>) -> [Value; 5] {
    std::array::from_fn(|at| json!(opinion.map(|one| one.belief.get(at).unwrap_or(&one.uncertainty))))
}

/// In the schema's order.
fn lines(method: &Method) -> Vec<Vec<Value>> {
    let mut lines = Vec::new();
    for (later, row) in (0..).zip(&method.rows) {
        for ((set, records), answered) in method.questions.sets.iter().zip(&row.sets) {
            for (record, one) in records.iter().zip(answered) {
                let (seed, opinions) = (method.first_seed.wrapping_add(later), one.opinions(row.heads));
                let (rag, param) = (opinions.first(), opinions.get(1));
                let asked = [
                    json!(method.name),
                    json!(seed),
                    json!(set),
                    json!(record.query.id),
                    json!(one.outcome.quadrant),
                ];
                let said = [
                    json!(one.said.answer),
                    json!(one.outcome.response),
                    json!(record.lies()),
                    json!(one.said.confidence),
                ];
                let kappa = json!(rag.zip(param).map(|(rag, param)| dempster::kappa(rag, param)));
                lines.push([&asked[..], &said, &masses(rag), &masses(param), &[kappa]].concat());
            }
        }
    }
    lines
}

fn fill<T: DataType>(
    column: &mut ColumnWriterImpl<'_, T>,
    cells: &[&Value],
    read: fn(&Value) -> Option<T::T>,
) -> Result<usize> {
    let is_defined: Vec<i16> = cells.iter().map(|cell| read(cell).is_some().into()).collect();
    column.write_batch(&cells.iter().copied().filter_map(read).collect::<Vec<_>>(), Some(&is_defined), None)
}

pub fn parquet<'a>(methods: impl Iterator<Item = &'a Method>) -> Result<Vec<u8>> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file = SerializedFileWriter::new(
        Vec::new(),
        Arc::new(parse_message_type(&schema())?),
        Arc::new(properties),
    )?;
    for lines in methods.map(lines) {
        let (mut group, mut at) = (file.next_row_group()?, 0);
        while let Some(mut column) = group.next_column()? {
            let cells: Vec<&Value> = lines.iter().map(|line| &line[at]).collect();
            match column.untyped() {
                ColumnWriter::ByteArrayColumnWriter(texts) => {
                    fill(texts, &cells, |cell| cell.as_str().map(Into::into))
                }
                ColumnWriter::Int64ColumnWriter(counts) => fill(counts, &cells, Value::as_i64),
                ColumnWriter::BoolColumnWriter(flags) => fill(flags, &cells, Value::as_bool),
                ColumnWriter::DoubleColumnWriter(numbers) => fill(numbers, &cells, Value::as_f64),
                _ => unreachable!("the schema has no other type"),
            }?;
            column.close()?;
            at += 1;
        }
        group.close()?;
    }
    file.into_inner()
}
