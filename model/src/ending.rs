/// Says where an answer stops.
pub trait Ending: Sync {
    /// The answer's text, once `tokens` are all of it.
    fn finished_answer(&self, tokens: &[u32]) -> Option<String>;

    /// Whether a finished answer only reached the length limit.
    fn is_cut(&self, _tokens: &[u32]) -> bool {
        false
    }
}
