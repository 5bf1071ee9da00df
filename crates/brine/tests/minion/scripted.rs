//! A master of protocol version 2 that says whatever a test tells it to.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use brine_testkit::{Fleet, Node, PATIENCE, json, wait_for};
use brine_value::{Dict, Value, dict};
use brine_wire::crypto::{Nonce, PrivateKey, PublicKey, SecretKey, Signing};
use brine_wire::message::{self, Grant, Publication, Request, SignIn, Verdict, field};
use brine_wire::zmtp::{Encoded, Incoming, Session, SocketType};

/// Answers a command other than `_auth`, `_pillar` and `_return`.
type Script = dyn Fn(&str, &Dict) -> Value + Send + Sync;

pub struct Scripted {
    pub minion: Node,
    shared: Arc<Shared>,
    returns: Receiver<Dict>,
}

struct Shared {
    key: PrivateKey,
    secret: SecretKey,
    publish_port: u16,
    minion_key: Mutex<Option<PublicKey>>,
    subscriber: Mutex<Option<TcpStream>>,
    returns: Sender<Dict>,
    script: Box<Script>,
}

impl Scripted {
    /// Its minion, named `node`, is laid out but not started.
    pub fn new(fleet: &Fleet, script: impl Fn(&str, &Dict) -> Value + Send + Sync + 'static) -> Self {
        let [requests, subscribers] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let port = |listener: &TcpListener| listener.local_addr().unwrap().port();
        let minion = fleet.minion("node", &fleet.master(json!({"ret_port": port(&requests)})), json!({}));
        let (sender, returns) = mpsc::channel();
        let shared = Arc::new(Shared {
            key: PrivateKey::generate(1024).unwrap(),
            secret: SecretKey::generate().unwrap(),
            publish_port: port(&subscribers),
            minion_key: Mutex::default(),
            subscriber: Mutex::default(),
            returns: sender,
            script: Box::new(script),
        });
        for (listener, kind) in [(requests, SocketType::Router), (subscribers, SocketType::Pub)] {
            let shared = shared.clone();
            thread::spawn(move || {
                for stream in listener.incoming().flatten() {
                    let shared = shared.clone();
                    thread::spawn(move || shared.serve(stream, kind));
                }
            });
        }
        Self { minion, shared, returns }
    }

    /// A sealed `test.echo` of its own jid.
    pub fn job(&self, jid: u32, serial: u32, is_signed: bool) -> Vec<u8> {
        let jid = jid.to_string();
        let job = dict! { "fun" => "test.echo", "arg" => vec![&jid], "tgt" => "*", "jid" => &jid, "serial" => serial };
        self.seal(&job, is_signed)
    }

    pub fn seal(&self, job: &Dict, is_signed: bool) -> Vec<u8> {
        Publication::seal(
            job,
            &self.shared.secret,
            is_signed.then_some((&self.shared.key, Signing::default())),
        )
        .unwrap()
    }

    pub fn publish(&self, message: &[u8]) {
        let mut session = Session::new(SocketType::Pub);
        session.wrote(usize::MAX);
        session.send(Encoded::publication(None, message));
        self.subscriber().write_all(session.output().unwrap()).unwrap();
    }

    /// Writes bytes that break the framing, and forgets that subscription.
    pub fn break_subscription(&self, bytes: &[u8]) {
        let mut stream = self.subscriber();
        *self.shared.subscriber.lock().unwrap() = None;
        stream.write_all(bytes).unwrap();
    }

    fn subscriber(&self) -> TcpStream {
        wait_for("a subscriber", || self.shared.subscriber.lock().unwrap().as_ref()?.try_clone().ok())
    }

    pub fn next_return(&self) -> Dict {
        self.returns.recv_timeout(PATIENCE).expect("a return")
    }
}

impl Shared {
    fn serve(&self, mut stream: TcpStream, kind: SocketType) -> Option<()> {
        let (mut session, mut chunk) = (Session::new(kind), [0; 4096]);
        loop {
            while let Some(bytes) = session.output() {
                let count = stream.write(bytes).ok()?;
                session.wrote(count);
            }
            let count = stream.read(&mut chunk).ok().filter(|count| *count > 0)?;
            session.feed(&chunk[..count]);
            while let Some(incoming) = session.poll().unwrap() {
                match incoming {
                    Incoming::Message(request) => session.send(request.reply(&self.answer(&request.body))),
                    Incoming::Subscription => *self.subscriber.lock().unwrap() = stream.try_clone().ok(),
                    Incoming::Heartbeat => {}
                }
            }
        }
    }

    fn answer(&self, request: &[u8]) -> Vec<u8> {
        let request = match Request::parse(request).unwrap() {
            Request::Clear { load, .. } => return self.admit(&SignIn::from_load(&load).unwrap()),
            Request::Sealed(request) => request,
        };
        assert!(!request.is_from_brine, "a master that did not take up the offer saw the extension");
        let load = request.open(&self.secret).unwrap().unwrap();
        let nonce: Nonce = field(&load, "nonce").unwrap();
        let reply = match &*load.get_str("cmd").unwrap() {
            "_pillar" => {
                let minion = self.minion_key.lock().unwrap().clone().unwrap();
                return message::pillar::seal(&Dict::new(), &nonce, &minion, &self.key, request.algorithms)
                    .unwrap();
            }
            "_return" => self.returns.send(load).is_ok().into(),
            command => (self.script)(command, &load),
        };
        message::seal_reply(&reply, &self.secret, Some(&nonce)).unwrap()
    }

    fn admit(&self, request: &SignIn) -> Vec<u8> {
        let (minion, wrapping) =
            (PublicKey::from_pem(&request.public_pem).unwrap(), request.algorithms.wrapping);
        let wrap = |secret: &[u8]| minion.wrap(secret, wrapping).unwrap().into();
        let grant = Grant {
            master_pem: self.key.public_pem().unwrap().into(),
            publish_port: self.publish_port,
            publish_key: wrap(self.secret.text().as_bytes()),
            proof: self.key.prove(self.secret.digest().as_bytes()).unwrap().into(),
            session_key: None,
            token: request.token.as_ref().map(|token| wrap(&self.key.unwrap(token, wrapping).unwrap())),
            pem_signature: None,
        };
        *self.minion_key.lock().unwrap() = Some(minion);
        request.reply(&Verdict::Accepted(grant), &self.key).unwrap()
    }
}
