//! What takes a state or a master made for the purpose.

use std::sync::Arc;

use brine_config::{Identity, Jid, MinionId, Options, Role};
use brine_files::Roots;
use brine_job::{Job, JobInfo, MineRequest, PillarRequest, Uplink, state};
use brine_value::{Args, Dict, Error, Result, Value, dict};
use parking_lot::Mutex;

use crate::{Aggregate, Context, Plan, Report, State};

/// Says which names it dealt with.
#[state("bulk.add")]
struct Add {
    name: String,
    #[default(())]
    more: Vec<String>,
}

impl State for Add {
    type Seen = ();
    type Step = ();

    const AGGREGATE: Option<Aggregate> = Some(|own, others| {
        others.iter().for_each(|other| drop(other.insert("__agg__", true)));
        own.insert("more", others.iter().map(|other| other.get("name")).collect::<Vec<_>>());
    });

    fn observe(&self, _: &Context) -> Result<()> {
        assert!(self.name != "panic", "as asked");
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        Ok(Plan::settled(Report::success(self.name.clone() + &self.more.concat())))
    }

    fn apply(&self, (): (), _: &Context, _: &mut Report) -> Result<()> {
        Ok(())
    }
}

/// Says on which thread it was observed.
#[state("bulk.look")]
struct Look {
    name: String,
}

impl State for Look {
    type Seen = bool;
    type Step = ();

    const EARLY: bool = true;

    fn observe(&self, _: &Context) -> Result<bool> {
        if self.name == "s0" {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        Ok(std::thread::current().name() == Some("scout"))
    }

    fn plan(&self, is_early: bool) -> Result<Plan<()>> {
        Ok(Plan::settled(Report::success(if is_early { "early" } else { "in turn" })))
    }

    fn apply(&self, (): (), _: &Context, _: &mut Report) -> Result<()> {
        Ok(())
    }
}

/// A master that keeps the tags of the events sent to it.
#[derive(Default)]
struct Master(Mutex<Vec<String>>);

impl Uplink for Master {
    fn pillar(&self, _: &Identity, _: &PillarRequest) -> Result<Dict> {
        Ok(Dict::new())
    }

    fn master_options(&self) -> Result<Dict> {
        Ok(dict! { "state_events" => true, "failhard" => false, "state_auto_order" => false })
    }

    fn master_tops(&self, _: &Identity) -> Result<Dict> {
        Ok(Dict::new())
    }

    fn mine(&self, _: MineRequest) -> Result<Value> {
        Err(Error::execution("there is no mine"))
    }

    fn send_event(&self, tag: &str, _: &Value) -> Result<bool> {
        self.0.lock().push(tag.to_owned());
        Ok(true)
    }

    fn fire_event(&self, _: &str, _: &Value) -> Result<bool> {
        Ok(false)
    }

    fn refresh(&self, _: bool) -> Result<()> {
        Ok(())
    }

    fn running(&self, _: &Jid) -> Result<Vec<Dict>> {
        Ok(Vec::new())
    }
}

/// Each state's comment in the order of the run, and the tags of the events.
fn apply(sls: &str, options: &Dict) -> (Vec<String>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("site.sls"), format!("#!yaml\n{sls}")).unwrap();
    options.update(
        &dict! { "cachedir" => folder.path(), "file_roots" => dict! { "base" => vec![folder.path()] } },
    );
    let options = Options::from_dict(Role::Minion, options).unwrap();
    let (files, master) = (Arc::new(Roots::files(&options).unwrap()), Arc::new(Master::default()));
    let identity = Identity::new(MinionId::new("web").unwrap(), options, &Dict::new());
    let info = JobInfo { jid: Jid::new("1").unwrap(), published: Dict::new() };
    let results = Job::new(identity, info, files, master.clone()).call("state.apply", Args::new(["site"]));
    let results = results.unwrap().as_dict().unwrap().entries();
    let tags = master.0.lock().clone();
    (results.values().map(|result| result.get("comment").unwrap().to_string()).collect(), tags)
}

#[test]
fn a_state_absorbs_only_those_that_could_run_now() {
    let sls = "a: bulk.add\nb: {bulk.add: [require: [a]]}\nc: bulk.add\nd: {bulk.add: [aggregate: false]}\n\
               e: {bulk.add: [creates: /no/such]}\nf: {bulk.add: [require: [a]]}";
    assert_eq!(apply(sls, &dict! { "state_aggregate" => vec!["bulk"] }).0, ["ac", "bf", "c", "d", "e", "f"]);
    assert_eq!(apply(sls, &Dict::new()).0, ["a", "b", "c", "d", "e", "f"]);
}

#[test]
fn a_long_quiet_run_takes_what_a_second_core_has_found() {
    let sls = String::from_iter((0..200).map(|n| format!("s{n}: {{bulk.look: [order: {n}]}}\n")));
    // A busy machine may keep the scout waiting.
    let is_helped = (0..500).any(|_| apply(&sls, &Dict::new()).0.iter().any(|comment| comment == "early"));
    assert!(is_helped || std::thread::available_parallelism().unwrap().get() == 1);
}

#[test]
fn a_panic_fails_only_its_state() {
    let sls = "a: {bulk.add: [name: panic, order: 1]}\nb: {bulk.add: [name: panic, parallel: true, order: 2]}\nc: bulk.add";
    let failure = "An exception occurred in this state: Brine has a bug: as asked";
    assert_eq!(apply(sls, &Dict::new()).0, [failure, failure, "c"]);
}

#[test]
fn the_masters_options_decide_order_and_events() {
    let (comments, tags) = apply(
        "c: bulk.add\nb: {bulk.add: [fire_event: done]}\na: {bulk.add: [fire_event: true]}",
        &Dict::new(),
    );
    assert_eq!(comments, ["a", "b", "c"]);
    assert_eq!(tags, ["salt/state_result/1/web/a", "salt/state_result/1/web/done", "salt/job/1/prog/web/2"]);
}

#[test]
fn a_minions_own_failhard_holds_under_a_master() {
    assert_eq!(apply("a: bulk.absent\nb: bulk.add", &dict! { "failhard" => true }).0.len(), 1);
}
