//! The lab's state outside the page: in a link, and in each entry of this tab's history.
//!
//! A browser keeps and syncs every address that it shows, so the visitor's text goes into none.

use std::time::Duration;

use lab::link::Link;
use leptos::{ev, prelude::*};

use crate::browser;

/// Browsers limit how often an entry may be rewritten.
const SAVING_PAUSE: Duration = Duration::from_millis(300);

fn without_fragment() -> String {
    window().location().href().unwrap_or_default().split('#').next().unwrap_or_default().to_owned()
}

fn fragment() -> String {
    window().location().hash().unwrap_or_default()
}

pub fn link(Link { case, max_error }: Link) -> Result<String, String> {
    Ok(format!("{}#{}", without_fragment(), Link { case: case.for_a_link()?, max_error }.fragment()))
}

fn rewrite_entry(state: &Link) {
    // The address would otherwise pass on the link's text in place of the visitor's.
    let is_outdated = Link::parse(&fragment()).and_then(Result::ok).is_some_and(|link| link != *state);
    let address = is_outdated.then(without_fragment);
    let history = window().history();
    history.and_then(|it| it.replace_state_with_url(&state.fragment().into(), "", address.as_deref())).ok();
}

/// So that Back leads to `before`.
pub fn add_entry(before: &Link, after: &Link) {
    rewrite_entry(before);
    let history = window().history();
    history
        .and_then(|it| it.push_state_with_url(&after.fragment().into(), "", Some(&without_fragment())))
        .ok();
}

/// `open` gets the state of each entry that the visitor comes to, or what is wrong with its link.
pub fn follow(state: Signal<Link>, open: impl Fn(Result<Link, String>) + Copy + 'static) {
    let save = move || rewrite_entry(&state.get_untracked());
    let arrive = move || {
        let kept = window().history().and_then(|it| it.state()).ok().and_then(|it| it.as_string());
        match Link::parse(&kept.unwrap_or_else(fragment)) {
            Some(Err(problem)) => return open(Err(problem)),
            Some(link) => open(link),
            None => {}
        }
        save();
    };
    arrive();
    // The browser looked for the anchor before the page had drawn it.
    request_animation_frame(|| browser::scroll_to(fragment().trim_start_matches('#')));
    window_event_listener(ev::popstate, move |_| arrive());
    window_event_listener(ev::focusout, move |_| save());
    window_event_listener(ev::beforeunload, move |_| save());
    Effect::new(move |pending: Option<Option<TimeoutHandle>>| {
        state.track();
        pending?.inspect(|timer| timer.clear());
        set_timeout_with_handle(save, SAVING_PAUSE).ok()
    });
}
