//! The commands that put a trained adapter to use: `ask` and `export`.

use model::Extras;
use shared::{Passage, calibration::Calibration};

use crate::{
    adapter_folder::StoredAdapter,
    cli::{AskOptions, DeviceOptions, ExportOptions, RunOptions},
    corpus::Supplier,
    data::{Answers, Record},
    error::{Result, refuse},
    machine::Machine,
    run_folder::{ADAPTER, BUNDLE},
    stages::{ask, calibrate, export},
};

pub fn ask_command(options: AskOptions, devices: &DeviceOptions) -> Result<()> {
    let machine = Machine::find(devices, false)?;
    let recipe = RunOptions { reading: options.reading, ..devices.run_options() }.recipe()?;
    let mut records =
        options.data.map_or(Ok(Vec::new()), |data| recipe.reader()?.records(&data, Answers::Unchecked))?;
    if let Some(question) = options.question.or(options.asked) {
        if question.trim().is_empty() {
            refuse!("the question is empty. Give --question some text");
        }
        let mut record = Record::closed_book(&question, &[]);
        record.line.place = "--question".into();
        record.set_id("1".into());
        record.set_passages(options.context.into_iter().map(Passage::untitled).collect());
        records.push(record);
    }
    let records = Supplier::complete(&recipe, records)?;
    let adapter = StoredAdapter::named(options.adapter.as_deref())?;
    let threshold = options.max_error.map(|limit| calibrate::threshold(&adapter.card, limit)).transpose()?;
    let backbone = adapter.load_backbone(options.model.as_deref(), recipe.compute, &machine)?;
    // This names the line of a question that cannot fit, before anything is printed.
    backbone.show(&records, 0)?;
    let limited = adapter.card.calibration.as_ref().filter(|_| threshold.is_some());
    let extras = Extras {
        compare_passages: options.compare_passages,
        compare_backbone: options.compare_backbone,
        most_passages: limited.map(Calibration::most_passages),
    };
    let queries: Vec<_> = records.into_iter().map(|record| record.query).collect();
    let (json, with_passages) = (options.json, !recipe.corpus.path.is_empty());
    ask::run(&backbone, &adapter, &queries, ask::Settings { threshold, extras, json, with_passages })
}

pub fn export_command(ExportOptions { mut adapter, model, mut out }: ExportOptions) -> Result<()> {
    if out.join(ADAPTER).is_dir() {
        adapter.get_or_insert(out.clone());
        out.push(BUNDLE);
    }
    let adapter = StoredAdapter::named(adapter.as_deref())?;
    export::run(&adapter, &adapter.base(model.as_deref())?, &out)
}
