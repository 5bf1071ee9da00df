//! Hearing what other crates log, since for some faults that is all that they do.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber, span};

struct Listener(Arc<Mutex<Vec<String>>>);

/// Does `work`, and also returns its warnings and errors.
pub(crate) fn during<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    let heard = Arc::new(Mutex::default());
    let result = tracing::subscriber::with_default(Listener(heard.clone()), work);
    let heard = std::mem::take(&mut *heard.lock());
    (result, heard)
}

impl Subscriber for Listener {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= Level::WARN
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &Field, message: &dyn fmt::Debug| self.0.lock().push(format!("{message:?}")));
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
