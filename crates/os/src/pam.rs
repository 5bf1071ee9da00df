//! Checking a password with PAM.
//!
//! `libpam` is loaded when it is needed, so nothing else depends on it. That happens in a child
//! process: its modules may crash, hang, or change signal handlers.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::Read;
use std::ptr::null_mut;
use std::time::Duration;

use brine_value::{Error, Result};
use nix::libc;

use crate::process::{Command, Input};

/// The argument with which this executable must call [`answer`].
pub const ARGUMENT: &str = "--check-with-pam";

/// Long enough for a second factor.
const PATIENCE: Duration = Duration::from_secs(45);
const REFUSED: u8 = 1;
const BROKEN: u8 = 2;

const SUCCESS: c_int = 0;
const CONVERSATION_FAILED: c_int = 19;
const PROMPT_HIDDEN: c_int = 1;
const PROMPT_SHOWN: c_int = 2;
const NO_EMPTY_PASSWORD: c_int = 1;

/// Whether the password is the user's and the account may be used.
pub fn check(service: &str, user: &str, password: &str) -> Result<bool> {
    let fields = [service, user, password];
    if fields.iter().any(|field| field.contains('\0')) {
        return Ok(false);
    }
    let child = Command::new("/proc/self/exe").arg(ARGUMENT).input(Input::Bytes(fields.join("\0").into()));
    let output = child.timeout(PATIENCE).run().map_err(|error| Error::io(&error, "/proc/self/exe"))?;
    match output.code {
        _ if output.success() => Ok(true),
        code if code == i32::from(REFUSED) => Ok(false),
        _ if output.timed_out => Err(Error::limit("PAM did not answer in time")),
        code => Err(Error::execution(format!(
            "PAM failed ({code}): {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ))),
    }
}

/// The child's side of [`check`]. Gives the exit status.
pub fn answer() -> u8 {
    let mut input = Vec::new();
    let _ = std::io::stdin().read_to_end(&mut input);
    let fields: Vec<_> = input.split(|byte| *byte == 0).flat_map(CString::new).collect();
    let [service, user, password] = &fields[..] else { return BROKEN };
    match authenticate(service, &Login { user, password }) {
        Ok(true) => 0,
        Ok(false) => REFUSED,
        Err(problem) => {
            eprintln!("{problem}");
            BROKEN
        }
    }
}

struct Login<'a> {
    user: &'a CStr,
    password: &'a CStr,
}

#[repr(C)]
struct Message {
    style: c_int,
    text: *const c_char,
}

#[repr(C)]
struct Response {
    text: *mut c_char,
    code: c_int,
}

#[repr(C)]
struct Conversation {
    converse: unsafe extern "C" fn(c_int, *const *const Message, *mut *mut Response, *const c_void) -> c_int,
    data: *const c_void,
}

type Start =
    unsafe extern "C" fn(*const c_char, *const c_char, *const Conversation, *mut *mut c_void) -> c_int;
type Step = unsafe extern "C" fn(*mut c_void, c_int) -> c_int;

fn authenticate(service: &CStr, login: &Login<'_>) -> Result<bool, &'static str> {
    let conversation = Conversation { converse, data: std::ptr::from_ref(login).cast() };
    // SAFETY: the symbols have the types that <security/pam_appl.h> gives them, the library is never
    // unloaded, and `conversation` and `login` outlive the handle, which ends here.
    unsafe {
        let library = libc::dlopen(c"libpam.so.0".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
        if library.is_null() {
            return Err("libpam.so.0 cannot be loaded");
        }
        let symbol = |name: &CStr| {
            Some(libc::dlsym(library, name.as_ptr()))
                .filter(|found| !found.is_null())
                .ok_or("libpam lacks a function")
        };
        let step = |name| symbol(name).map(|found| std::mem::transmute::<*mut c_void, Step>(found));
        let start = std::mem::transmute::<*mut c_void, Start>(symbol(c"pam_start")?);
        let (steps, end) = ([step(c"pam_authenticate")?, step(c"pam_acct_mgmt")?], step(c"pam_end")?);
        let mut handle = null_mut();
        if start(service.as_ptr(), login.user.as_ptr(), &conversation, &mut handle) != SUCCESS {
            return Err("the PAM service cannot be started");
        }
        let failure = steps.iter().map(|step| step(handle, NO_EMPTY_PASSWORD)).find(|code| *code != SUCCESS);
        end(handle, failure.unwrap_or(SUCCESS));
        Ok(failure.is_none())
    }
}

unsafe extern "C" fn converse(
    count: c_int,
    messages: *const *const Message,
    responses: *mut *mut Response,
    data: *const c_void,
) -> c_int {
    let Ok(count @ 1..) = usize::try_from(count) else { return CONVERSATION_FAILED };
    // SAFETY: PAM passes `count` messages and the `Login` that it was given. It frees the responses
    // with `free`, so they come from the C allocator.
    unsafe {
        let (login, answers) =
            (&*data.cast::<Login<'_>>(), libc::calloc(count, size_of::<Response>()).cast::<Response>());
        if answers.is_null() {
            return CONVERSATION_FAILED;
        }
        for index in 0..count {
            (*answers.add(index)).text = match (**messages.add(index)).style {
                PROMPT_HIDDEN => libc::strdup(login.password.as_ptr()),
                PROMPT_SHOWN => libc::strdup(login.user.as_ptr()),
                _ => null_mut(),
            };
        }
        *responses = answers;
    }
    SUCCESS
}
