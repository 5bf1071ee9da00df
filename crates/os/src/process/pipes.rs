//! Feeds a child and drains it on one thread, so that no full pipe can stall either side.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd;

use super::MAX_OUTPUT;
use crate::stop::Stop;

/// How soon a killed job gives up on a pipe that some stranger keeps open.
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Captured {
    pub streams: [Vec<u8>; 2],
    pub truncated: bool,
    pub timed_out: bool,
}

/// Returns once every pipe is closed, at the deadline, or when the work is killed.
pub fn exchange(
    mut stdin: Option<OwnedFd>,
    mut input: &[u8],
    mut outputs: [Option<OwnedFd>; 2],
    deadline: Option<Instant>,
    stop: &Stop,
) -> io::Result<Captured> {
    if let Some(pipe) = &stdin {
        fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    }
    let (mut captured, mut buffer) = (Captured::default(), vec![0; 64 * 1024]);
    while (stdin.is_some() || outputs.iter().any(Option::is_some)) && !stop.is_killed() {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left == Some(Duration::ZERO) {
            captured.timed_out = true;
            break;
        }
        let [writable, readable @ ..] = ready([&stdin, &outputs[0], &outputs[1]], left)?;
        if let Some(pipe) = stdin.as_ref().filter(|_| writable) {
            match unistd::write(pipe, input) {
                Ok(written) if written < input.len() => input = &input[written..],
                Err(Errno::EAGAIN | Errno::EINTR) => {}
                // All is written, or the child does not want the rest.
                _ => stdin = None,
            }
        }
        for ((slot, stream), readable) in outputs.iter_mut().zip(&mut captured.streams).zip(readable) {
            let Some(pipe) = slot.as_ref().filter(|_| readable) else { continue };
            match unistd::read(pipe, &mut buffer) {
                Ok(0) => *slot = None,
                Ok(count) => {
                    let kept = count.min(MAX_OUTPUT - stream.len());
                    stream.extend_from_slice(&buffer[..kept]);
                    captured.truncated |= kept < count;
                }
                Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(captured)
}

/// Waits until the first pipe can be written or another read, and says which.
fn ready(pipes: [&Option<OwnedFd>; 3], left: Option<Duration>) -> io::Result<[bool; 3]> {
    let wanted = pipes.into_iter().zip([PollFlags::POLLOUT, PollFlags::POLLIN, PollFlags::POLLIN]);
    let mut open: Vec<_> =
        wanted.filter_map(|(pipe, flags)| Some(PollFd::new(pipe.as_ref()?.as_fd(), flags))).collect();
    let rounded_up = left.unwrap_or(BETWEEN_LOOKS).min(BETWEEN_LOOKS) + Duration::from_millis(1);
    match poll(&mut open, PollTimeout::try_from(rounded_up).unwrap_or(PollTimeout::MAX)) {
        Ok(_) | Err(Errno::EINTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut answers = open.iter().map(|pipe| pipe.any().unwrap_or(true));
    Ok(pipes.map(|pipe| pipe.is_some() && answers.next() == Some(true)))
}
