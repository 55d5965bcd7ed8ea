//! The page's own keys: undoing a click, and a presenter's steps.

use leptos::{ev, prelude::*};

use crate::{browser, state::Lab};

pub fn listen(lab: Lab, presenting: RwSignal<bool>) {
    let chosen = Memo::new(move |_| lab.example());
    // Steps go on from the last example, however it has been edited since.
    let last = Memo::new(move |last| chosen.get().or(last.copied()).unwrap_or(0));
    Effect::new(move |_| last.get());
    window_event_listener(ev::keydown, move |event| {
        let (count, is_command) = (lab.examples.read_value().len(), event.ctrl_key() || event.meta_key());
        let step = match event.key().as_str() {
            // The browser's own undo knows nothing of a click, and would mix the two texts.
            "z" | "Z" | "y"
                if is_command
                    && lab.undo.read_untracked().was_made_by_a_click(&lab.state.get_untracked()) =>
            {
                event.prevent_default();
                if event.key() != "y" && !event.shift_key() {
                    lab.step_back();
                }
                return;
            }
            _ if !presenting.get_untracked() || is_command || event.alt_key() => return,
            "Escape" if !browser::has_open_dialog() => return presenting.set(false),
            _ if browser::is_typing() => return,
            "ArrowRight" | "ArrowDown" | "PageDown" => 1,
            "ArrowLeft" | "ArrowUp" | "PageUp" => count - 1,
            _ => return,
        };
        event.prevent_default();
        lab.show_example((last.get_untracked() + step) % count);
    });
}
