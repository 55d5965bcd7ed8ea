//! An adapter's Assessments, each remembered as it is made.

use backbone::{Backbone, StoredAdapter};
use model::{AssessmentInput, Extras};
use shared::{Assessment, Query};
use support::{Memo, Result, files};

/// The weights are loaded only if `memo` lacks one.
pub fn assess(
    backbone: &Backbone,
    adapter: &StoredAdapter,
    queries: &[Query],
    extras: Extras,
    mut memo: Memo<Assessment>,
    task: &str,
) -> Result<Vec<Assessment>> {
    let fingerprint = adapter.fingerprint_on(backbone);
    let key = |query: &Query| files::fingerprint(&(&fingerprint, query));
    memo.fill(task, queries, backbone.batch(), key, || {
        let (engine, prompter, card) =
            (backbone.with_adapter(&adapter.weights(backbone)?)?, &backbone.prompter, &adapter.card);
        Ok(move |queries: &[Query]| Ok(engine.assess(AssessmentInput { prompter, card, queries, extras })?))
    })
}
