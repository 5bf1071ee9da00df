//! A master in a scratch folder, and the least that it takes to talk to one.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Instant;

use brine_config::{MinionId, Options, Role};
use brine_store::Store;
use brine_testkit::{Fleet, Json, Node, PATIENCE};
use brine_value::{Dict, Value, dict};
use brine_wire::crypto::{Algorithms, Nonce, PrivateKey, PublicKey, SecretKey, Wrapping, clean_pem};
use brine_wire::event::{Listener, Sockets};
use brine_wire::message::{
    Grant, Publication, SignIn, SignInReply, TOK, Verdict, clear_request, open_reply, pillar,
};
use brine_wire::msgpack::{pack, unpack};
use brine_wire::zmtp::{Incoming, Requester, Session, SocketType};

/// Making keys is slow, so all tests share these.
pub static KEYS: LazyLock<[PrivateKey; 2]> =
    LazyLock::new(|| [(); 2].map(|()| PrivateKey::generate(2048).unwrap()));

pub fn deadline() -> Instant {
    Instant::now() + PATIENCE
}

pub struct Site {
    pub master: Node,
    pub fleet: Fleet,
}

impl Site {
    pub fn new(options: Json) -> Self {
        Self::prepared(|_| options)
    }

    /// For options that name paths in the scratch folder.
    pub fn prepared(options: impl FnOnce(&Fleet) -> Json) -> Self {
        let fleet = Fleet::new();
        Self { master: fleet.master(options(&fleet)).started(), fleet }
    }

    pub fn cache(&self, name: &str) -> PathBuf {
        self.master.root.join("var/cache/salt/master").join(name)
    }

    pub fn store(&self) -> Store {
        Store::existing(&Options::from_dict(Role::Master, &dict! { "cachedir" => self.cache("") }).unwrap())
            .unwrap()
    }

    pub fn address(&self, port: &str) -> (&'static str, u16) {
        ("127.0.0.1", self.master.config[port].as_u64().unwrap() as u16)
    }

    pub fn connect(&self) -> Requester {
        Requester::connect(self.address("ret_port"), deadline()).unwrap()
    }

    /// One request on a connection of its own.
    pub fn exchange(&self, request: &[u8]) -> Vec<u8> {
        self.connect().request(request, deadline()).unwrap().0.to_vec()
    }

    pub fn clear(&self, load: Dict) -> Value {
        unpack(&self.exchange(&clear_request(&load).unwrap())).unwrap()
    }

    pub fn key_of(&self, user: &str) -> String {
        std::fs::read_to_string(self.cache(&format!(".{user}_key"))).unwrap()
    }

    /// A clear command with the master's own key.
    pub fn command(&self, name: &str, more: Dict) -> Value {
        let user = brine_os::accounts::current_user_name();
        let load = dict! { "cmd" => name, "key" => self.key_of(&user), "user" => user };
        load.update(&more);
        self.clear(load)
    }

    /// Publishes `test.ping`, unless `more` names another function.
    pub fn publish(&self, target: impl Into<Value>, kind: &str, more: Dict) -> Value {
        let load = dict! { "tgt" => target.into(), "tgt_type" => kind, "fun" => "test.ping", "jid" => "" };
        load.update(&more);
        let reply = self.command("publish", load);
        reply.get("load").unwrap_or(reply)
    }

    pub fn sign_in(&self, id: &str, key: &PrivateKey, grains: Option<Dict>) -> Verdict {
        let request = sign_in_request(id, key, grains);
        let reply = SignInReply::parse(&self.exchange(&request.to_request().unwrap()), &request).unwrap();
        assert!(reply.is_signed_by(&self.public_key()));
        reply.verdict
    }

    /// `accepted`, `pending`, `rejected` or `full`.
    pub fn verdict(&self, id: &str, key: &PrivateKey) -> &'static str {
        match self.sign_in(id, key, None) {
            Verdict::Accepted(_) => "accepted",
            Verdict::Pending => "pending",
            Verdict::Rejected => "rejected",
            Verdict::Full => "full",
        }
    }

    pub fn grant(&self, id: &str, key: &PrivateKey) -> Grant {
        let Verdict::Accepted(grant) = self.sign_in(id, key, None) else { panic!("{id} was not accepted") };
        grant
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey::from_pem(&std::fs::read_to_string(self.master.pki_dir().join("master.pub")).unwrap())
            .unwrap()
    }

    pub fn minion(&self, id: &str) -> Peer<'_> {
        let (key, grant) = (&KEYS[0], self.grant(id, &KEYS[0]));
        let unwrap = |wrapped: &[u8]| key.unwrap_key(wrapped, Wrapping::default()).unwrap();
        let (session, publish) = (unwrap(&grant.session_key.unwrap()), unwrap(&grant.publish_key));
        assert!(self.public_key().proves(publish.digest().as_bytes(), &grant.proof));
        Peer { site: self, id: id.to_owned(), session, publish }
    }

    pub fn events(&self) -> Events {
        Events(
            Listener::connect(&Sockets::master(&self.master.root.join("var/run/salt/master")), deadline())
                .unwrap(),
        )
    }

    pub fn subscribe(&self, topics: &[&str]) -> Subscriber {
        let stream = TcpStream::connect(self.address("publish_port")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut subscriber = Subscriber { stream, session: Session::new(SocketType::Sub) };
        while !subscriber.session.handshake().unwrap() {
            subscriber.exchange();
        }
        topics.iter().for_each(|topic| subscriber.session.subscribe(topic.as_bytes()));
        // The pong shows that the master has read the subscriptions.
        subscriber.session.ping();
        assert_eq!(subscriber.next(), Incoming::Heartbeat);
        subscriber
    }
}

pub fn sign_in_request(id: &str, key: &PrivateKey, autosign_grains: Option<Dict>) -> SignIn {
    SignIn {
        is_from_brine: false,
        id: MinionId::new(id).unwrap(),
        nonce: Nonce::generate().unwrap(),
        algorithms: Algorithms::default(),
        public_pem: clean_pem(&key.public_pem().unwrap()).into(),
        token: None,
        autosign_grains,
    }
}

/// A minion that has signed in with the first of [`KEYS`].
pub struct Peer<'a> {
    site: &'a Site,
    id: String,
    pub session: SecretKey,
    pub publish: SecretKey,
}

pub struct Sealed {
    pub bytes: Vec<u8>,
    nonce: Nonce,
    key: SecretKey,
}

impl Sealed {
    /// `None` is `bad load`.
    pub fn send(&self, site: &Site) -> Option<Value> {
        open_reply(&site.exchange(&self.bytes), &self.key, &self.nonce).unwrap()
    }
}

impl Peer<'_> {
    /// `fields` may replace what every request has.
    pub fn seal(&self, version: i64, command: &str, fields: Dict) -> Sealed {
        let (nonce, tok) = (Nonce::generate().unwrap(), Value::bytes(KEYS[0].prove(TOK).unwrap()));
        let load = dict! { "cmd" => command, "id" => &self.id, "nonce" => &nonce, "tok" => tok };
        let envelope = dict! { "enc" => "aes", "version" => version };
        if version > 2 {
            load.insert("ts", jiff::Timestamp::now().as_second());
            envelope.insert("id", &self.id);
        }
        load.update(&fields);
        let key = if version > 2 { &self.session } else { &self.publish }.clone();
        envelope.insert("load", Value::bytes(key.seal(&load.into(), None).unwrap()));
        Sealed { bytes: pack(&envelope.into()).unwrap(), nonce, key }
    }

    pub fn try_ask(&self, command: &str, fields: Dict) -> Option<Value> {
        self.seal(3, command, fields).send(self.site)
    }

    pub fn ask(&self, command: &str, fields: Dict) -> Value {
        self.try_ask(command, fields).expect("the master took the request")
    }

    /// Checks the reply's signature and nonce too.
    pub fn pillar(&self, grains: Dict, more: Dict) -> Dict {
        more.insert("grains", grains);
        let request = self.seal(3, "_pillar", more);
        let (reply, master) = (self.site.exchange(&request.bytes), self.site.public_key());
        pillar::open(&reply, &request.nonce, &KEYS[0], &master, Algorithms::default()).unwrap().unwrap()
    }
}

pub struct Events(Listener);

impl Events {
    pub fn next(&mut self) -> (String, Value) {
        let event = self.0.next(Some(deadline())).unwrap().expect("an event");
        (event.tag().to_owned(), event.data().unwrap())
    }

    /// The data of the next event whose tag starts so.
    pub fn find(&mut self, prefix: &str) -> Value {
        std::iter::repeat_with(|| self.next()).find(|(tag, _)| tag.starts_with(prefix)).unwrap().1
    }

    /// The tags of all events until now, which an event from `minion` marks.
    pub fn tags_so_far(&mut self, minion: &Peer) -> Vec<String> {
        minion.ask("_minion_event", dict! { "tag" => "the end", "data" => () });
        std::iter::repeat_with(|| self.next().0).take_while(|tag| tag != "the end").collect()
    }
}

pub struct Subscriber {
    stream: TcpStream,
    session: Session,
}

impl Subscriber {
    fn exchange(&mut self) {
        while let Some(bytes) = self.session.output() {
            let count = self.stream.write(bytes).unwrap();
            self.session.wrote(count);
        }
        let mut chunk = [0; 4096];
        let count = self.stream.read(&mut chunk).unwrap();
        assert!(count > 0, "the master closed the connection");
        self.session.feed(&chunk[..count]);
    }

    fn next(&mut self) -> Incoming {
        loop {
            match self.session.poll().unwrap() {
                Some(incoming) => return incoming,
                None => self.exchange(),
            }
        }
    }

    /// Reads until the master closes the connection, and says how much came.
    pub fn drain(mut self) -> usize {
        self.stream.read_to_end(&mut Vec::new()).unwrap()
    }

    pub fn publication(&mut self) -> Publication {
        loop {
            if let Incoming::Message(message) = self.next() {
                return Publication::parse(&message.body).unwrap();
            }
        }
    }
}

/// The member at `a:b:c`, or `None`'s value.
pub fn at(value: impl Into<Value>, path: &str) -> Value {
    brine_value::path::get(&value.into(), path, ":").unwrap_or_default()
}

#[track_caller]
pub fn same(found: impl Into<Value>, expected: impl Into<Value>) {
    assert_eq!(found.into(), expected.into());
}
