//! A safe face on libyaml's event parser and emitter.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use brine_value::{Error, Result};
#[expect(clippy::unsafe_removed_from_name, reason = "every call is inside an unsafe block")]
use unsafe_libyaml as sys;

use crate::{Mark, Stage, YamlError};

/// How a scalar is written. The emitter falls back to quotes where the text needs them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScalarStyle {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
}

/// State that libyaml points into, so it has a fixed address and is only reached by raw pointer.
struct Pinned<T>(NonNull<MaybeUninit<T>>);

impl<T> Pinned<T> {
    fn new(contents: MaybeUninit<T>) -> Self {
        Self(NonNull::from(Box::leak(Box::new(contents))))
    }

    fn get(&self) -> *mut T {
        self.0.as_ptr().cast()
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box, and this is its only owner.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// # Safety
/// `text` is null, or a C string that lives for `'a`.
unsafe fn c_text<'a>(text: *const u8) -> Option<&'a str> {
    // A tag's `%` escapes may spell anything, so its bytes are checked.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text.cast()) }.to_str().unwrap_or("?"))
}

fn mark(raw: sys::yaml_mark_t) -> Mark {
    let from_one = |count: u64| u32::try_from(count + 1).unwrap_or(u32::MAX);
    Mark { line: from_one(raw.line), column: from_one(raw.column) }
}

pub(crate) enum Kind<'a> {
    /// `plain` says that the text decides the type.
    Scalar {
        text: &'a str,
        plain: bool,
    },
    Alias(&'a str),
    Sequence,
    Mapping,
    /// The end of a sequence or a mapping.
    End,
    DocumentStart,
    StreamEnd,
    /// The start of the stream or the end of a document.
    Other,
}

pub(crate) struct Event(sys::yaml_event_t);

impl Event {
    pub(crate) fn mark(&self) -> Mark {
        mark(self.0.start_mark)
    }

    pub(crate) fn kind(&self) -> Kind<'_> {
        // SAFETY: the type says which member of the union is set, and the event owns its strings.
        unsafe {
            match self.0.type_ {
                sys::YAML_SCALAR_EVENT => {
                    let scalar = &self.0.data.scalar;
                    let bytes = std::slice::from_raw_parts(scalar.value, scalar.length as usize);
                    Kind::Scalar {
                        text: str::from_utf8(bytes).unwrap_or_default(),
                        plain: scalar.plain_implicit,
                    }
                }
                sys::YAML_ALIAS_EVENT => Kind::Alias(c_text(self.0.data.alias.anchor).unwrap_or_default()),
                sys::YAML_SEQUENCE_START_EVENT => Kind::Sequence,
                sys::YAML_MAPPING_START_EVENT => Kind::Mapping,
                sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => Kind::End,
                sys::YAML_DOCUMENT_START_EVENT => Kind::DocumentStart,
                sys::YAML_STREAM_END_EVENT | sys::YAML_NO_EVENT => Kind::StreamEnd,
                _ => Kind::Other,
            }
        }
    }

    /// The anchor and the tag of a node.
    pub(crate) fn properties(&self) -> (Option<&str>, Option<&str>) {
        // SAFETY: as in `kind`.
        unsafe {
            let data = &self.0.data;
            let (anchor, tag) = match self.0.type_ {
                sys::YAML_SCALAR_EVENT => (data.scalar.anchor, data.scalar.tag),
                sys::YAML_SEQUENCE_START_EVENT => (data.sequence_start.anchor, data.sequence_start.tag),
                sys::YAML_MAPPING_START_EVENT => (data.mapping_start.anchor, data.mapping_start.tag),
                _ => return (None, None),
            };
            (c_text(anchor), c_text(tag).filter(|tag| *tag != "!"))
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the parser initialised the event and gave up its strings.
        unsafe { sys::yaml_event_delete(&mut self.0) }
    }
}

pub(crate) struct Parser<'a> {
    raw: Pinned<sys::yaml_parser_t>,
    text: &'a str,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let raw = Pinned::new(MaybeUninit::uninit());
        // SAFETY: initialising only allocates, which aborts on failure, and `text` outlives the parser.
        unsafe {
            let _ = sys::yaml_parser_initialize(raw.get());
            sys::yaml_parser_set_input_string(raw.get(), text.as_ptr(), text.len() as u64);
        }
        Self { raw, text }
    }

    pub(crate) fn next(&mut self) -> Result<Event, YamlError> {
        let mut event = MaybeUninit::uninit();
        // SAFETY: the parser is initialised, and a successful call fills the event.
        unsafe {
            if sys::yaml_parser_parse(self.raw.get(), event.as_mut_ptr()).ok {
                return Ok(Event(event.assume_init()));
            }
        }
        Err(self.error())
    }

    fn error(&self) -> YamlError {
        // SAFETY: the parser is initialised and idle, and its messages are static strings.
        let raw = unsafe { &*self.raw.get() };
        let (problem, context) = unsafe { (c_text(raw.problem.cast()), c_text(raw.context.cast())) };
        let problem = problem.unwrap_or("invalid YAML");
        if raw.error == sys::YAML_READER_ERROR {
            let before = &self.text[..self.text.floor_char_boundary(raw.problem_offset as usize)];
            let count = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
            let column = count(before.chars().rev().take_while(|c| *c != '\n').count() + 1);
            let at = Mark { line: count(before.split('\n').count()), column };
            let problem = format!("unacceptable character #x{:04x}: {problem}", raw.problem_value);
            return YamlError::new(Stage::Reader, problem, at);
        }
        let stage = if raw.error == sys::YAML_SCANNER_ERROR { Stage::Scanner } else { Stage::Parser };
        let error = YamlError::new(stage, problem, mark(raw.problem_mark));
        YamlError { context: context.map(|context| (context.to_owned(), mark(raw.context_mark))), ..error }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: the parser is initialised and is not used again.
        unsafe { sys::yaml_parser_delete(self.raw.get()) }
    }
}

/// What the emitter is told.
pub(crate) enum Step<'a> {
    StreamStart,
    DocumentStart {
        explicit: bool,
    },
    DocumentEnd {
        explicit: bool,
    },
    StreamEnd,
    Alias(&'a CStr),
    /// The last two say whether the tag may be left out of plain text, and out of quoted text.
    Scalar {
        text: &'a str,
        tag: &'a CStr,
        style: ScalarStyle,
        plain: bool,
        quoted: bool,
    },
    Sequence {
        anchor: Option<&'a CStr>,
        flow: bool,
    },
    Mapping {
        anchor: Option<&'a CStr>,
        flow: bool,
        is_set: bool,
    },
    SequenceEnd,
    MappingEnd,
}

pub(crate) struct Emitter<'a> {
    raw: Pinned<sys::yaml_emitter_t>,
    out: PhantomData<&'a mut Vec<u8>>,
}

impl<'a> Emitter<'a> {
    pub(crate) fn new(out: &'a mut Vec<u8>, style: &crate::Style) -> Self {
        unsafe fn append(out: *mut c_void, bytes: *mut u8, length: u64) -> i32 {
            // SAFETY: `out` is the vector that the emitter borrows, and the bytes are its buffer.
            unsafe {
                (*out.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(bytes, length as usize))
            };
            1
        }
        let raw = Pinned::new(MaybeUninit::uninit());
        // SAFETY: initialising only allocates, and `out` stays borrowed for as long as the emitter lives.
        unsafe {
            let _ = sys::yaml_emitter_initialize(raw.get());
            sys::yaml_emitter_set_output(raw.get(), append, ptr::from_mut(out).cast());
            sys::yaml_emitter_set_indent(raw.get(), style.indent);
            sys::yaml_emitter_set_width(raw.get(), style.width);
            sys::yaml_emitter_set_unicode(raw.get(), style.allow_unicode);
            sys::yaml_emitter_set_canonical(raw.get(), style.canonical);
        }
        Self { raw, out: PhantomData }
    }

    pub(crate) fn emit(&mut self, step: Step<'_>) -> Result<()> {
        let mut event = MaybeUninit::uninit();
        // SAFETY: an event copies its strings, and the emitter takes the event over even when it fails.
        unsafe {
            if initialize(event.as_mut_ptr(), step)
                && sys::yaml_emitter_emit(self.raw.get(), event.as_mut_ptr()).ok
            {
                return Ok(());
            }
            let raw = &*self.raw.get();
            let problem = c_text(raw.problem.cast()).unwrap_or("a string is too long");
            Err(Error::value_error(format!("cannot write YAML: {problem}")))
        }
    }
}

impl Drop for Emitter<'_> {
    fn drop(&mut self) {
        // SAFETY: the emitter is initialised and is not used again.
        unsafe { sys::yaml_emitter_delete(self.raw.get()) }
    }
}

/// # Safety
/// `event` may be written to.
unsafe fn initialize(event: *mut sys::yaml_event_t, step: Step<'_>) -> bool {
    let raw = |text: Option<&CStr>| text.map_or(ptr::null(), |text| text.as_ptr().cast::<u8>());
    let outcome = unsafe {
        match step {
            Step::StreamStart => sys::yaml_stream_start_event_initialize(event, sys::YAML_UTF8_ENCODING),
            Step::DocumentStart { explicit } => {
                let none = ptr::null_mut();
                sys::yaml_document_start_event_initialize(event, ptr::null_mut(), none, none, !explicit)
            }
            Step::DocumentEnd { explicit } => sys::yaml_document_end_event_initialize(event, !explicit),
            Step::StreamEnd => sys::yaml_stream_end_event_initialize(event),
            Step::Alias(anchor) => sys::yaml_alias_event_initialize(event, raw(Some(anchor))),
            Step::Scalar { text, tag, style, plain, quoted } => {
                let Ok(length) = i32::try_from(text.len()) else { return false };
                let style = match style {
                    ScalarStyle::Plain => sys::YAML_PLAIN_SCALAR_STYLE,
                    ScalarStyle::SingleQuoted => sys::YAML_SINGLE_QUOTED_SCALAR_STYLE,
                    ScalarStyle::DoubleQuoted => sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE,
                    ScalarStyle::Literal => sys::YAML_LITERAL_SCALAR_STYLE,
                    ScalarStyle::Folded => sys::YAML_FOLDED_SCALAR_STYLE,
                };
                let (tag, text) = (raw(Some(tag)), text.as_ptr());
                sys::yaml_scalar_event_initialize(event, raw(None), tag, text, length, plain, quoted, style)
            }
            Step::Sequence { anchor, flow } => {
                let style = if flow { sys::YAML_FLOW_SEQUENCE_STYLE } else { sys::YAML_BLOCK_SEQUENCE_STYLE };
                let tag = raw(Some(c"tag:yaml.org,2002:seq"));
                sys::yaml_sequence_start_event_initialize(event, raw(anchor), tag, true, style)
            }
            Step::Mapping { anchor, flow, is_set } => {
                let style = if flow { sys::YAML_FLOW_MAPPING_STYLE } else { sys::YAML_BLOCK_MAPPING_STYLE };
                let tag = raw(Some(if is_set { c"tag:yaml.org,2002:set" } else { c"tag:yaml.org,2002:map" }));
                sys::yaml_mapping_start_event_initialize(event, raw(anchor), tag, !is_set, style)
            }
            Step::SequenceEnd => sys::yaml_sequence_end_event_initialize(event),
            Step::MappingEnd => sys::yaml_mapping_end_event_initialize(event),
        }
    };
    outcome.ok
}
