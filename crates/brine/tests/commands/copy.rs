use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use brine_testkit::{Fleet, Node, Output, json, write};

use crate::running;

fn copy(master: &Node, flags: &[&str], paths: &[&Path]) -> Output {
    Output::of(master.command("salt-cp").arg("--out=json").args(flags).args(paths))
}

#[test]
fn text_goes_in_one_job() {
    let fleet = Fleet::new();
    let [master, _db, _web] = running(&fleet, json!({}));
    let (source, target) = (write(fleet.path("from/motd"), "key=välue\n"), fleet.path("out/motd"));
    let copied = copy(&master, &["-G", "role:web"], &[&source, &fleet.path("out")]);
    assert_eq!((copied.code, copied.json()), (0, json!({"web1": {target.to_str().unwrap(): true}})));

    let binary = write(fleet.path("from/binary"), b"\xff\x00");
    for refused in [&binary, &fleet.path("from")] {
        let output = copy(&master, &["web1"], &[refused, &target]);
        assert!(output.code == 1 && output.stdout.contains("--chunked"), "{output:?}");
    }
    assert_eq!(copy(&master, &["web1"], &[&fleet.path("absent"), &target]).code, 42);
    assert_eq!(copy(&master, &["nobody"], &[&source, &target]).code, 2);
    assert_eq!(copy(&master, &["web1"], &[&source, &fleet.path("out/no/folder")]).code, 1);
    assert_eq!(fs::read_to_string(target).unwrap(), "key=välue\n");
}

#[test]
fn chunks_carry_folders_bytes_and_modes() {
    let fleet = Fleet::new();
    let [master, _db, _web] = running(&fleet, json!({"salt_cp_chunk_size": 1000}));
    let bytes = |count: usize| Vec::from_iter((0..count).map(|index| (index * 7) as u8));
    let files = [("tool", 2500, 0o750), ("deep/exact", 2000, 0o600), ("deep/nothing", 0, 0o644)];
    for (name, size, mode) in files {
        let path = write(fleet.path("tree").join(name), bytes(size));
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }
    fs::create_dir(fleet.path("tree/empty")).unwrap();
    for (flags, folder) in [("-C", "out/packed"), ("-Cn", "out/plain")] {
        let output = copy(&master, &[flags, "web1"], &[&fleet.path("tree"), &fleet.path(folder)]);
        assert_eq!((output.code, output.local().as_object().unwrap().len()), (0, 4), "{output:?}");
        let tree = fleet.path(folder).join("tree");
        assert!(tree.join("empty").is_dir());
        for (name, size, mode) in files {
            assert_eq!(fs::read(tree.join(name)).unwrap(), bytes(size));
            assert_eq!(tree.join(name).metadata().unwrap().permissions().mode() & 0o7777, mode);
        }
    }
    let beneath_a_file = fleet.path("out/plain/tree/tool/inner");
    assert_eq!(copy(&master, &["-C", "web1"], &[&fleet.path("tree/tool"), &beneath_a_file]).code, 1);
}
