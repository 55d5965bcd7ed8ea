/// How an Assessment departs from the plain one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    /// Passages that do not fit in one prompt are trimmed, as for labels, and not read in windows.
    pub trims: bool,
    /// These cost another reading of the passages.
    pub compare_passages: bool,
    pub compare_backbone: bool,
    pub by_sentence: bool,
    /// Later passages are left out.
    pub most_passages: Option<usize>,
}
