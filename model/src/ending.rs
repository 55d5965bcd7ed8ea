/// Says where an answer stops.
pub trait Ending: Sync {
    /// The answer's text, once `tokens` are all of it.
    fn finished_answer(&self, tokens: &[u32]) -> Option<String>;

    /// The text of an answer that is given up before its end.
    fn unfinished_answer(&self, _tokens: &[u32]) -> String {
        String::new()
    }

    /// Whether a finished answer only reached the length limit.
    fn is_cut(&self, _tokens: &[u32]) -> bool {
        false
    }
}
