//! What the daemons rely on for beacons, devices and stopping jobs, through the same interface as theirs.

use brine_config::{Identity, MinionId, Options, Role};
use brine_job::Job;
use brine_job::extension::Kind;
use brine_modules::standalone::errand;
use brine_os::stop::{Signal, Stop};
use brine_testkit::{Fleet, wait_until};
use brine_value::{Args, Dict, Value, dict, list};

use super::{bare_python, tree};

fn identity(fleet: &Fleet, id: &str) -> Identity {
    let options = dict! {
        "id" => id, "master" => "127.0.0.1", "module_dirs" => list![tree()], "python_fallback" => false,
        "python_interpreter" => bare_python(fleet), "extension_modules" => fleet.path("extmods"),
        "file_roots" => dict! { "base" => list![fleet.path("states")] },
    };
    Identity::new(
        MinionId::new(id).unwrap(),
        Options::from_dict(Role::Minion, &options).unwrap(),
        &Dict::new(),
    )
}

fn job(identity: &Identity) -> Job {
    errand(identity.clone()).unwrap()
}

#[test]
fn a_beacon_keeps_its_context_for_as_long_as_its_job_lasts() {
    let fleet = Fleet::new();
    let job = job(&identity(&fleet, "node"));
    let poll =
        || job.call_extension(Kind::Beacon, "ticker.beacon", Args::new([list![dict! { "step" => 2 }]]));
    poll().unwrap();
    let on_another_thread = std::thread::scope(|scope| scope.spawn(poll).join().unwrap());
    assert_eq!(on_another_thread.unwrap(), Value::from(list![dict! { "ticks" => 4 }]));
}

#[test]
fn each_device_keeps_its_own_driver_between_jobs_until_its_child_ends() {
    let fleet = Fleet::new();
    let devices = ["one", "two"].map(|id| identity(&fleet, id));
    for device in &devices {
        let job = job(device);
        job.call_extension(Kind::Proxy, "switch.init", Args::new([job.opts()])).unwrap();
        job.reload_extensions();
    }
    let peer = |at: usize| job(&devices[at]).call("device.peer", Args::default()).unwrap();
    assert_eq!([peer(0), peer(1), peer(0)], ["one", "two", "one"].map(Value::from));

    job(&devices[0]).call("kit.crash", Args::default()).unwrap_err();
    assert_eq!(
        devices.each_ref().map(|device| brine_python::device_process(device).is_some()),
        [false, true]
    );
    assert_eq!([peer(0), peer(1)], [Value::None, "two".into()]);
}

#[test]
fn a_child_that_ignores_a_stop_is_killed_and_replaced() {
    let fleet = Fleet::new();
    let (identity, stop, marker) = (identity(&fleet, "node"), Stop::default(), fleet.path("out/hanging"));
    let pid = || job(&identity).call("kit.pid", Args::default()).unwrap();
    let first = pid();
    std::thread::scope(|scope| {
        let hung =
            scope.spawn(|| stop.scope(|| job(&identity).call("stubborn.hang", Args::new([marker.clone()]))));
        wait_until("the call to hang", || marker.exists());
        stop.signal(Signal::SIGTERM);
        assert_ne!(pid(), first);
        assert_eq!(hung.join().unwrap().unwrap_err().message, "The job was stopped by signal 15");
    });
    wait_until("the child to be reaped", || !std::path::Path::new(&format!("/proc/{first}")).exists());
}
