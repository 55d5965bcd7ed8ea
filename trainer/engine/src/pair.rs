use shared::{
    Quadrant,
    objective::{Junk, LogProbs, Weighting},
};

/// A preference pair in tokens. Each answer ends with its stop token.
#[derive(Clone, Debug, PartialEq)]
pub struct Pair {
    pub prompt: Vec<u32>,
    pub closed_book_prompt: Vec<u32>,
    pub chosen: Vec<u32>,
    pub rejected: Vec<u32>,
    pub quadrant: Quadrant,
    pub junk: Option<Junk>,
    /// The backbone's log-probabilities, if they are known already.
    pub reference: Option<LogProbs>,
    /// A teacher's α of Supported and of Unsupported.
    pub teacher_opinion: Option<[f64; 2]>,
    /// A teacher's likeliest tokens with their chances, for each token of `chosen` or for none.
    pub teacher_tokens: Vec<Vec<(u32, f32)>>,
    pub weighting: Weighting,
}

impl Pair {
    pub fn new(
        [prompt, closed_book_prompt]: [Vec<u32>; 2],
        [chosen, rejected]: [Vec<u32>; 2],
        quadrant: Quadrant,
    ) -> Self {
        let (junk, reference, teacher_opinion, teacher_tokens) = (None, None, None, Vec::new());
        Self {
            prompt,
            closed_book_prompt,
            chosen,
            rejected,
            quadrant,
            junk,
            reference,
            teacher_opinion,
            teacher_tokens,
            weighting: Weighting::default(),
        }
    }

    /// At most what it takes in a pass, since shared tokens count once there.
    pub fn tokens(&self) -> usize {
        self.prompt.len() + self.closed_book_prompt.len() + self.chosen.len() + self.rejected.len()
    }
}
