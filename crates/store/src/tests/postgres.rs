//! What only PostgreSQL does.

use std::collections::HashSet;

use brine_config::Jid;
use brine_testkit::{Postgres, wait_until, write};
use brine_value::{Result, dict};
use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::x509::extension::SubjectAlternativeName;
use openssl::x509::{X509, X509NameBuilder};

use super::{Site, id};
use crate::KeyState::{Accepted, Denied, Pending};
use crate::postgres::{Duty, Imported, Member, Session, SharedTokens, StoredToken, import, is_away};
use crate::{Change, DataKind, Keys, Store, new_jid};

/// A certificate that is its own root, for the address 127.0.0.1 alone, and its key.
fn certificate(common_name: &str) -> [Vec<u8>; 2] {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
    let key = PKey::from_ec_key(EcKey::generate(&curve).unwrap()).unwrap();
    let (mut name, mut made) = (X509NameBuilder::new().unwrap(), X509::builder().unwrap());
    name.append_entry_by_text("CN", common_name).unwrap();
    let name = name.build();
    made.set_version(2).and(made.set_subject_name(&name)).and(made.set_issuer_name(&name)).unwrap();
    made.set_not_before(&Asn1Time::from_unix(0).unwrap()).and(made.set_pubkey(&key)).unwrap();
    made.set_not_after(&Asn1Time::days_from_now(2).unwrap()).unwrap();
    let address =
        SubjectAlternativeName::new().ip("127.0.0.1").build(&made.x509v3_context(None, None)).unwrap();
    made.append_extension(address).and(made.sign(&key, MessageDigest::sha256())).unwrap();
    [made.build().to_pem().unwrap(), key.private_key_to_pem_pkcs8().unwrap()]
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_checks_what_sslmode_says() {
    let mut site = Site::on_postgres(dict! {});
    let (options, url, folder) = (site.options.clone(), site.url().to_owned(), site.root.path().to_owned());
    let open = |url: String| -> Result<()> {
        Store::existing(&options.with(&dict! { "store_url" => url })?)?.jobs().map(drop)
    };
    let refused = |url: String, cause: &str| {
        let error = open(url).unwrap_err();
        assert!(
            error.message.contains(cause) && !is_away(&error) && !error.message.contains("hush"),
            "{error}"
        );
    };
    refused(format!("{url}&sslmode=require"), "does not support TLS");
    refused(url.replace(Postgres::PASSWORD, "hush"), "password authentication failed");

    let ([own, key], [stranger, _], [user, user_key]) = ["server", "server", "brine"].map(certificate).into();
    let server = site.server();
    server.crash();
    for (name, pem) in [("server.crt", &own), ("server.key", &key), ("users.crt", &user)] {
        server.put(name, pem);
    }
    server.put("pg_hba.conf", "local all postgres trust\nhostssl all brine 127.0.0.1/32 scram-sha-256\n");
    server.start(&["ssl=on"]);
    let file = |name: &str, pem: &[u8]| write(folder.join(name), pem).display().to_string();
    let (own, stranger) = (file("own", &own), file("stranger", &stranger));
    let misnamed = format!("{}&hostaddr=127.0.0.1", url.replace("127.0.0.1", "localhost"));
    for good in [
        format!("{url}&sslmode=prefer"),
        format!("{url}&sslmode=require&channel_binding=require"),
        format!("{url}&sslmode=verify-full&sslrootcert={own}"),
        format!("{misnamed}&sslmode=verify-ca&sslrootcert={own}"),
    ] {
        assert_eq!(open(good.clone()), Ok(()), "{good}");
    }
    refused(format!("{url}&sslmode=disable"), "no encryption");
    refused(format!("{misnamed}&sslmode=verify-full&sslrootcert={own}"), "hostname mismatch");
    refused(format!("{misnamed}&sslrootcert={own}"), "hostname mismatch");
    for mode in ["require", "verify-ca", "verify-full"] {
        refused(format!("{url}&sslmode={mode}&sslrootcert={stranger}"), "certificate verify failed");
    }
    refused(format!("{url}&sslrootcert=system"), "certificate");
    refused(format!("{url}&sslrootcert={own}.missing"), "No such file");

    server.crash();
    server.put("pg_hba.conf", "local all postgres trust\nhostssl all brine 127.0.0.1/32 cert\n");
    server.start(&["ssl=on", "ssl_ca_file=users.crt"]);
    refused(format!("{url}&sslrootcert={own}"), "requires a valid client certificate");
    let (user, user_key) = (file("user", &user), file("user_key", &user_key));
    assert_eq!(open(format!("{url}&sslrootcert={own}&sslcert={user}&sslkey={user_key}")), Ok(()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_must_happen_once_is_given_to_one_master() {
    let mut site = Site::on_postgres(dict! {});
    let options = &site.options.clone();
    let [one, other] = [(); 2].map(|()| Member::new(options).unwrap().unwrap());
    let jids: HashSet<_> = std::thread::scope(|threads| {
        let askers = [(); 4].map(|()| threads.spawn(|| [(); 30].map(|()| new_jid(options).unwrap())));
        askers.into_iter().flat_map(|asker| asker.join().unwrap()).collect()
    });
    assert_eq!(jids.len(), 120);

    let (keys, web) = ([&one, &other].map(|member| member.keys(options)), id("web"));
    assert_eq!(
        keys.each_ref().map(|keys| keys.write_over(None, Accepted, &web, "key").unwrap()),
        [true, false]
    );
    let claims = [(&one, 5), (&one, 5), (&other, 5), (&other, 4), (&other, 6)];
    assert_eq!(
        claims.map(|(member, note)| member.claim_note(note).unwrap()),
        [true, true, false, false, true]
    );
    let claims = [(&one, 0), (&other, 0), (&other, 4), (&other, 10), (&one, 10)];
    let won = claims.map(|(member, due)| member.claim_run("job", due, due + 10).unwrap());
    assert_eq!(won, [true, false, false, true, false]);
    let offers =
        [("a", None), ("b", None), ("a", Some("signer")), ("b", Some("signer")), ("b", Some("other"))];
    assert_eq!(
        offers.map(|(pair, signer)| one.has_common_key(pair, signer).unwrap()),
        [true, false, true, true, false]
    );

    let copies = [&one, &one, &other, &other, &other, &one].map(|member| member.is_copy("event").unwrap());
    assert_eq!(copies, [false, false, true, true, false, true]);

    let [mut first, mut second] = [&one, &other].map(|member| Session::open(member).unwrap());
    assert!(first.take_up(Duty::Reactor).unwrap() && !second.take_up(Duty::Reactor).unwrap());
    assert!(other.strike_off(one.number).unwrap().is_none());
    drop(first);
    wait_until("the duty to pass", || second.take_up(Duty::Reactor).unwrap());
    wait_until("the first to be struck off", || other.strike_off(one.number).unwrap().is_some());
    assert!(Session::open(&one).unwrap().is_new);

    site.server().crash();
    assert!(is_away(&second.read(0).err().unwrap()) && is_away(&keys[0].list(Pending).unwrap_err()));
    site.server().start(&[]);
    assert_eq!(keys[1].find(&web), Ok(Some((Accepted, "key".into()))));
    assert!(!Session::open(&other).unwrap().is_new);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_import_is_whole_or_nothing_and_can_be_repeated() {
    let mut site = Site::on_postgres(dict! {});
    let (new, old) = (site.options.clone(), site.options.with(&dict! { "store_url" => () }).unwrap());
    let (jid, [web, db, gone], data) = (Jid::now(), ["web", "db", "gone"].map(id), dict! { "a" => 1 });
    Keys::new(&old).create_folders().unwrap();
    for (state, minion) in [(Accepted, &web), (Denied, &web), (Accepted, &db), (Accepted, &gone)] {
        Keys::new(&old).write(state, minion, "old").unwrap();
    }
    let changes = [
        Change::job(&jid, &data, &[]),
        Change::job_return(&jid, &web, &data),
        Change::data(DataKind::Grains, &gone, &data),
        Change::mine(&gone, &data, false),
    ];
    Store::create(&old).unwrap().write(&changes.map(Result::unwrap)).unwrap();
    let tokens = [StoredToken { digest: "d".into(), expires: i64::MAX, text: "t".into() }];
    let (keys, store, shared) =
        (Keys::new(&new), Store::existing(&new).unwrap(), SharedTokens::of(&new).unwrap().unwrap());
    keys.write(Pending, &db, "new").unwrap();

    site.server().sql("ALTER TABLE brine.tokens ADD CONSTRAINT refuse CHECK (false)");
    assert!(import(&new, &tokens).is_err());
    assert!(store.jobs().unwrap().is_empty() && keys.are_left_behind().unwrap());
    site.server().sql("ALTER TABLE brine.tokens DROP CONSTRAINT refuse");

    let all = Imported {
        keys: 3,
        tokens: 1,
        jobs: 1,
        returns: 1,
        minion_data: 1,
        mine: 1,
        conflicts: vec![db.clone()],
    };
    assert_eq!(import(&new, &tokens), Ok(all));
    assert_eq!(store.returns(&jid).unwrap(), [(web, data.clone())]);
    assert_eq!(store.data(DataKind::Grains, &gone), Ok(Some(data)));
    assert_eq!(store.mine("a").unwrap(), [(gone.clone(), 1.into())]);
    assert_eq!(keys.find(&db), Ok(Some((Pending, "new".into()))));

    assert!(keys.delete(Accepted, &gone).unwrap() && shared.remove("d").unwrap());
    keys.finish_removal(false).unwrap();
    assert_eq!(import(&new, &tokens), Ok(Imported::default()));
    assert_eq!((keys.find(&gone), shared.text("d")), (Ok(None), Ok(None)));
}
