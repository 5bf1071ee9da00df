use brine_config::MinionId;
use brine_value::{Value, dict};
use brine_wire::crypto::{Algorithms, Nonce, PrivateKey, PublicKey};
use brine_wire::message::{
    Blob, Calls, Publication, Request, Sender, SignIn, SignInReply, TOK, Verdict, bad_algorithm, bad_load,
    field, open_reply, pillar,
};

use crate::{PUBLIC_PEM, damaged, keys, recorded};

fn recorded_nonce() -> Nonce {
    Value::from("0123456789abcdef".repeat(2)).to().unwrap()
}

fn stranger() -> PublicKey {
    PublicKey::from_pem(&PrivateKey::generate(1024).unwrap().public_pem().unwrap()).unwrap()
}

fn sign_in() -> SignIn {
    SignIn {
        id: MinionId::new("web1").unwrap(),
        nonce: Nonce::generate().unwrap(),
        algorithms: Algorithms::default(),
        public_pem: PUBLIC_PEM.into(),
        token: None,
        autosign_grains: None,
        is_from_brine: false,
    }
}

#[test]
fn salts_reply_is_opened_and_bad_load_asks_for_a_sign_in() {
    let open = |bytes: &[u8]| open_reply(bytes, &keys().2, &recorded_nonce()).unwrap();
    assert_eq!(open(&recorded("reply")).unwrap().repr(), r"{'a': [1, b'\xff']}");
    assert_eq!(open(&bad_load()), None);
}

#[test]
fn salts_compound_job_is_read() {
    let (_, public, secret) = keys();
    let publication = Publication::parse(&recorded("publication")).unwrap();
    assert!(publication.is_signed_by(&public) && !publication.is_signed_by(&stranger()));
    let job = publication.open(&secret).unwrap().unwrap();
    assert_eq!(
        (&*job.jid, job.serial, job.load.contains("serial")),
        ("20260101120000000000", Some(7), false)
    );
    let Calls::Compound(calls) = job.calls else { panic!("not compound") };
    let calls: Vec<_> = calls.iter().map(|call| (&*call.function, call.arguments.clone())).collect();
    assert_eq!(calls, [("test.ping", vec![]), ("test.arg", vec![1.into()])]);
}

#[test]
fn pillar_is_taken_only_from_the_master_and_for_this_request() {
    let ((private, public, _), nonce, secret) = (keys(), recorded_nonce(), dict! { "secret" => "plum" });
    let ours = pillar::seal(&secret, &nonce, &public, &private, Algorithms::default()).unwrap();
    for reply in [recorded("pillar"), ours] {
        let open = |nonce, master| pillar::open(&reply, nonce, &private, master, Algorithms::default());
        let (other_nonce, other_master) = (Nonce::generate().unwrap(), stranger());
        assert_eq!(open(&nonce, &public).unwrap(), Some(secret.clone()));
        assert_eq!(open(&other_nonce, &public).unwrap_err().message, "Pillar nonce verification failed.");
        assert_eq!(
            open(&nonce, &other_master).unwrap_err().message,
            "Pillar payload signature failed to validate."
        );
    }
}

#[test]
fn a_sealed_request_proves_its_sender() {
    let (private, public, secret) = keys();
    let sender = Sender::new(MinionId::new("web1").unwrap(), &private, Algorithms::default(), false).unwrap();
    let (bytes, nonce) = sender.seal(&dict! { "cmd" => "_mine", "id" => "another" }, &secret).unwrap();
    let Request::Sealed(request) = Request::parse(&bytes).unwrap() else { panic!("not sealed") };
    let load = request.open(&secret).unwrap().unwrap();
    assert_eq!((request.id.as_deref(), load.get_str("id").as_deref()), (Some("web1"), Some("web1")));
    assert_eq!(field::<Nonce>(&load, "nonce").unwrap(), nonce);
    assert!(public.proves(TOK, &field::<Blob>(&load, "tok").unwrap()));
}

#[test]
fn a_sign_in_reply_is_bound_to_its_request() {
    let ((private, public, _), request) = (keys(), sign_in());
    let Request::Clear { load, .. } = Request::parse(&request.to_request().unwrap()).unwrap() else {
        panic!("sealed")
    };
    let bytes = SignIn::from_load(&load).unwrap().reply(&Verdict::Full, &private).unwrap();
    let reply = SignInReply::parse(&bytes, &request).unwrap();
    assert!(matches!(reply.verdict, Verdict::Full) && reply.is_signed_by(&public));
    assert!(SignInReply::parse(&bytes, &sign_in()).is_err());

    assert_eq!(bad_algorithm(&load), None);
    load.insert("sig_algo", "rot13");
    let refusal = SignInReply::parse(&bad_algorithm(&load).unwrap(), &request).err().unwrap();
    assert_eq!(refusal.message, "the master answered \"bad sig algo\"");
}

#[test]
fn a_master_says_that_it_is_brine_only_to_a_minion_that_is() {
    for is_from_brine in [true, false] {
        let request = SignIn { is_from_brine, ..sign_in() };
        let Request::Clear { load, .. } = Request::parse(&request.to_request().unwrap()).unwrap() else {
            panic!("sealed")
        };
        let reply = SignIn::from_load(&load).unwrap().reply(&Verdict::Pending, &keys().0).unwrap();
        assert_eq!(SignInReply::parse(&reply, &request).unwrap().is_from_brine, is_from_brine);
    }
}

#[test]
fn no_damaged_message_says_anything_new() {
    let ((private, public, secret), request, mut rng) = (keys(), sign_in(), fastrand::Rng::with_seed(1));
    let (pending, published) = (request.reply(&Verdict::Pending, &private).unwrap(), recorded("publication"));
    let (asked, compiled) = (request.to_request().unwrap(), recorded("pillar"));
    for _ in 0..500 {
        if let Ok(reply) = SignInReply::parse(&damaged(&mut rng, &pending), &request) {
            assert!(matches!(reply.verdict, Verdict::Pending) || !reply.is_signed_by(&public));
        }
        if let Ok(Some(job)) =
            Publication::parse(&damaged(&mut rng, &published)).and_then(|job| job.open(&secret))
        {
            assert_eq!(job.serial, Some(7));
        }
        if let Ok(Request::Clear { load, .. }) = Request::parse(&damaged(&mut rng, &asked)) {
            assert!(SignIn::from_load(&load).is_err() || !load.get_str("id").unwrap().contains('/'));
        }
        let opened = pillar::open(
            &damaged(&mut rng, &compiled),
            &recorded_nonce(),
            &private,
            &public,
            Algorithms::default(),
        );
        assert!(!matches!(opened, Ok(Some(_))));
    }
}
