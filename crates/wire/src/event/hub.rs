//! The daemon's end of the bus.
//!
//! One task owns each connection and ends when it closes, for whatever reason and at whatever
//! moment. Firing never waits: each listener has its own bounded queue.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use brine_value::{Dict, Error, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{self, Backlog, UnixAddr};
use nix::sys::stat::{Mode, fchmod};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::{Event, Reader, Sockets, client};
use crate::READ_SIZE;

/// How many bytes of events may wait for one listener before it is dropped.
pub const MAX_BACKLOG: usize = 64 << 20;
/// What a queued event costs beyond its own bytes.
const OVERHEAD: usize = 128;
/// What is read from one sender before others get a turn. It is more than its socket holds.
const MOST_AT_ONCE: usize = 512 << 10;
/// The pause after an `accept` that failed, as it does when descriptors run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves a pair of sockets until its last clone is dropped. Any thread may use it.
#[derive(Clone)]
pub struct Hub {
    shared: Arc<Shared>,
    _service: Arc<Service>,
}

/// What ends with the hub. The tasks do not hold it, so it ends at once.
struct Service {
    _files: [SocketFile; 2],
    _acceptors: [Task; 2],
}

struct Shared {
    /// The accepting task's socket again, for those who cannot wait for that task.
    publish: net::UnixListener,
    queues: Mutex<Vec<Queue>>,
    max_size: usize,
    runtime: Handle,
    tap: OnceLock<Tap>,
}

type Tap = Box<dyn Fn(&Event) + Send + Sync>;

impl Hub {
    /// Call it inside a tokio runtime. Fails if another daemon serves these sockets.
    pub fn bind(sockets: &Sockets, max_event_size: usize) -> Result<Self> {
        let (publish, publish_file) = listen(&sockets.publish, 0o660)?;
        let (pull, pull_file) = listen(&sockets.pull, 0o600)?;
        let register = |socket: &net::UnixListener| {
            socket
                .try_clone()
                .and_then(UnixListener::from_std)
                .map_err(|error| Error::io(&error, &sockets.pull))
        };
        let (listeners, senders) = (register(&publish)?, register(&pull)?);
        let (queues, runtime) = (Mutex::default(), Handle::current());
        let shared =
            Arc::new(Shared { publish, queues, max_size: max_event_size, runtime, tap: OnceLock::new() });
        let service = Service {
            _files: [publish_file, pull_file],
            _acceptors: [
                Task::spawn(accept_listeners(listeners, shared.clone())),
                Task::spawn(accept_senders(senders, shared.clone())),
            ],
        };
        Ok(Self { shared, _service: Arc::new(service) })
    }

    /// Stamps, trims and sends an event to every listener.
    pub fn fire(&self, tag: &str, data: &Dict) -> Result<()> {
        self.shared.broadcast(&Event::new(tag, data, self.shared.max_size)?);
        Ok(())
    }

    /// Shows every event that is fired here to `tap`, before any listener. It must not wait. Only the
    /// first tap counts.
    pub fn tap(&self, tap: impl Fn(&Event) + Send + Sync + 'static) {
        _ = self.shared.tap.set(Box::new(tap));
    }

    /// Sends an event to every listener as it is, and not to the tap.
    pub fn pass_in(&self, event: &Event) {
        self.shared.deliver(event);
    }

    /// A listener inside this process, under the same bound as the others.
    pub fn subscribe(&self) -> Subscription {
        let (queue, subscription) = Queue::new();
        self.shared.queues.lock().push(queue);
        subscription
    }
}

impl Shared {
    fn broadcast(&self, event: &Event) {
        self.tap.get().inspect(|tap| tap(event));
        self.deliver(event);
    }

    fn deliver(&self, event: &Event) {
        let mut queues = self.queues.lock();
        // Whoever has connected by now must get this event, however busy the accepting task is.
        while self.has_caller()
            && let Ok((stream, _)) = self.publish.accept()
        {
            _ = self.admit(stream, &mut queues);
        }
        queues.retain(|queue| queue.push(event));
    }

    /// Far cheaper than an `accept` in vain, which makes a socket and destroys it.
    fn has_caller(&self) -> bool {
        poll(&mut [PollFd::new(self.publish.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) != Ok(0)
    }

    /// Accepts under the lock, so that no event passes between a listener's accept and its queue.
    fn poll_listener(&self, socket: &UnixListener, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut queues = self.queues.lock();
        let (stream, _) = ready!(socket.poll_accept(context))?;
        Poll::Ready(self.admit(stream.into_std()?, &mut queues))
    }

    fn admit(&self, stream: net::UnixStream, queues: &mut Vec<Queue>) -> io::Result<()> {
        stream.set_nonblocking(true)?;
        // One that has left already is closed here, or a flood of them would outrun their tasks.
        if let Ok(0) = (&stream).read(&mut [0]) {
            return Ok(());
        }
        let (mut queue, subscription) = Queue::new();
        let serve = async move { serve_listener(UnixStream::from_std(stream)?, subscription).await };
        queue.writer = Some(Task(self.runtime.spawn(serve).abort_handle()));
        queues.retain(|queue| !queue.events.is_closed());
        queues.push(queue);
        Ok(())
    }
}

/// The hub's end of a listener's queue. Dropping it closes the listener's socket.
struct Queue {
    events: mpsc::UnboundedSender<Event>,
    backlog: Arc<AtomicUsize>,
    writer: Option<Task>,
}

impl Queue {
    fn new() -> (Self, Subscription) {
        let ((sender, receiver), backlog) = (mpsc::unbounded_channel(), Arc::<AtomicUsize>::default());
        (
            Self { events: sender, backlog: backlog.clone(), writer: None },
            Subscription { events: receiver, backlog },
        )
    }

    /// `false` if the listener has gone or must go.
    fn push(&self, event: &Event) -> bool {
        if self.backlog.fetch_add(event.body.len() + OVERHEAD, Ordering::Relaxed) > MAX_BACKLOG {
            tracing::warn!("Dropped an event listener that fell {} MiB behind", MAX_BACKLOG >> 20);
            return false;
        }
        self.events.send(event.clone()).is_ok()
    }
}

pub struct Subscription {
    events: mpsc::UnboundedReceiver<Event>,
    backlog: Arc<AtomicUsize>,
}

impl Subscription {
    /// `None` once the hub is gone, or has dropped this listener for falling behind.
    pub async fn next(&mut self) -> Option<Event> {
        let event = self.events.recv().await?;
        self.backlog.fetch_sub(event.body.len() + OVERHEAD, Ordering::Relaxed);
        Some(event)
    }
}

/// A task that ends when this is dropped.
struct Task(AbortHandle);

impl Task {
    fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

fn listen(path: &Path, mode: u32) -> Result<(net::UnixListener, SocketFile)> {
    if client::connect(path, Instant::now() + Duration::from_secs(1)).is_ok() {
        return Err(Error::execution(format!("another daemon is already serving {}", path.display())));
    }
    let bind = || -> io::Result<_> {
        let address = UnixAddr::new(path)?;
        path.parent().map(fs::create_dir_all).transpose()?;
        _ = fs::remove_file(path);
        let socket = client::new_socket()?;
        // The file takes this mode, so it is never open to others, whatever the umask.
        fchmod(&socket, Mode::S_IRUSR | Mode::S_IWUSR)?;
        socket::bind(socket.as_raw_fd(), &address)?;
        let file = SocketFile(path.to_owned());
        fs::set_permissions(path, Permissions::from_mode(mode))?;
        socket::listen(&socket, Backlog::MAXCONN)?;
        let listener = net::UnixListener::from(socket);
        listener.set_nonblocking(true)?;
        Ok((listener, file))
    };
    bind().map_err(|error| Error::io(&error, path).context("cannot make the event socket"))
}

async fn pause_after(error: &io::Error) {
    tracing::warn!("Cannot accept a connection to the event bus: {error}");
    tokio::time::sleep(ACCEPT_PAUSE).await;
}

async fn accept_listeners(socket: UnixListener, hub: Arc<Shared>) {
    loop {
        if let Err(error) = std::future::poll_fn(|context| hub.poll_listener(&socket, context)).await {
            pause_after(&error).await;
        }
    }
}

async fn accept_senders(socket: UnixListener, hub: Arc<Shared>) {
    let (mut tasks, mut senders) = (tokio::task::JoinSet::new(), Vec::<Weak<Sender>>::new());
    loop {
        tokio::select! {
            accepted = socket.accept() => match accepted {
                Ok((stream, _)) => {
                    let sender = Arc::new(Sender { stream, reader: Mutex::new(Some(Reader::default())) });
                    // A process may fire each event over a connection of its own, and they must keep their order.
                    senders.retain(|earlier| earlier.upgrade().is_some_and(|it| it.pass_on(&hub) != Flow::Ended));
                    senders.push(Arc::downgrade(&sender));
                    tasks.spawn(serve_sender(sender, hub.clone()));
                }
                Err(error) => pause_after(&error).await,
            },
            Some(_) = tasks.join_next() => {}
        }
        // Senders are served as fast as they are accepted, so a flood waits in the kernel's backlog.
        tokio::task::yield_now().await;
    }
}

async fn serve_listener(mut stream: UnixStream, mut subscription: Subscription) -> io::Result<()> {
    let mut ignored = [0; 64];
    loop {
        tokio::select! {
            event = subscription.next() => {
                let Some(event) = event else { return Ok(()) };
                let mut batch = Vec::new();
                event.frame(&mut batch);
                while batch.len() < READ_SIZE && !subscription.events.is_empty() {
                    subscription.next().await.inspect(|event| event.frame(&mut batch));
                }
                stream.write_all(&batch).await?;
            }
            count = stream.read(&mut ignored) => if count? == 0 { return Ok(()) },
        }
    }
}

/// A connection that events come in by.
struct Sender {
    stream: UnixStream,
    /// `None` once it has ended.
    reader: Mutex<Option<Reader>>,
}

#[derive(PartialEq, Eq)]
enum Flow {
    Dry,
    More,
    Ended,
}

impl Sender {
    /// Broadcasts what has arrived. It asks the kernel, since the runtime may not have heard yet.
    fn pass_on(&self, hub: &Shared) -> Flow {
        let mut reader = self.reader.lock();
        let flow = reader.as_mut().map_or(Ok(Flow::Ended), |reader| self.read(reader, hub));
        let flow = flow.unwrap_or_else(|error| {
            tracing::warn!("Closed a connection to the event bus: {error}");
            _ = socket::shutdown(self.stream.as_raw_fd(), socket::Shutdown::Both);
            Flow::Ended
        });
        reader.take_if(|_| flow == Flow::Ended);
        flow
    }

    /// Fails only on bytes that are not events; any kind of close is an ordinary end.
    fn read(&self, reader: &mut Reader, hub: &Shared) -> io::Result<Flow> {
        let (mut chunk, mut total) = ([0; READ_SIZE], 0);
        while total < MOST_AT_ONCE {
            let count = match nix::unistd::read(&self.stream, &mut chunk) {
                Ok(count @ 1..) => count,
                Err(nix::errno::Errno::EAGAIN) => return Ok(Flow::Dry),
                _ => return Ok(Flow::Ended),
            };
            total += count;
            reader.feed(&chunk[..count]);
            while let Some(event) = reader.poll()? {
                hub.broadcast(&event.within(hub.max_size).map_err(crate::invalid)?);
            }
        }
        Ok(Flow::More)
    }
}

async fn serve_sender(sender: Arc<Sender>, hub: Arc<Shared>) {
    let turn = || match sender.pass_on(&hub) {
        Flow::Dry => Err(io::ErrorKind::WouldBlock.into()),
        flow => Ok(flow),
    };
    while let Ok(Flow::More) = sender.stream.async_io(Interest::READABLE, turn).await {
        tokio::task::yield_now().await;
    }
}
