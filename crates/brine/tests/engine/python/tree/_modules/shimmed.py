"""Uses the common parts of `salt.utils`, which must answer alike with Salt and without."""

import salt.utils.args
import salt.utils.data
import salt.utils.dictupdate
import salt.utils.files
import salt.utils.json
import salt.utils.path
import salt.utils.platform
import salt.utils.stringutils
import salt.utils.versions
import salt.utils.yaml


def answers() -> dict:
    utils, nested = salt.utils, {"a": [{"b": 1}, 2], 3: "three"}
    path = utils.files.mkstemp()
    with utils.files.fopen(path, "w") as file:
        utils.yaml.safe_dump({"k": ["é", 1], "m": {"n": None}}, file, default_flow_style=False)
    with utils.files.flopen(path) as file:
        written = file.read()
    utils.files.remove(path)
    return {
        "args": [utils.args.clean_kwargs(a=1, __pub_jid=2), utils.args.get_function_argspec(answers).args],
        "compare": [
            utils.data.compare_dicts({"a": 1, "b": 2}, {"b": 3, "c": 4}),
            utils.data.compare_lists([1, 2], [2, 3]),
        ],
        "data": [utils.data.decode({b"k": (b"v",)}), utils.data.repack_dictlist([{"a": 1}, "b"])],
        "is_true": [utils.data.is_true(value) for value in ("True", "yes", "1", 0, -1, None)],
        "json": utils.json.dumps({"k": "é"}),
        "merge": [
            utils.dictupdate.update({"a": {"b": [1]}}, {"a": {"b": [1, 2], "c": 3}}, merge_lists=True),
            utils.dictupdate.merge({"a": {"b": 1}}, {"a": {"c": 2}}),
        ],
        "mode": utils.files.normalize_mode(644),
        "path": [utils.path.join("/a", "/b", "../c"), bool(utils.path.which_bin(["absent", "sh"]))],
        "platform": [utils.platform.is_linux(), utils.platform.is_windows(), utils.platform.is_proxy()],
        "text": [
            utils.stringutils.to_str(b"a"),
            utils.stringutils.to_num("1.5"),
            utils.stringutils.dequote("'q'"),
            __utils__["stringutils.get_diff"](["a\n"], ["b\n"]),
        ],
        "traverse": [utils.data.traverse_dict_and_list(nested, key, "-") for key in ("a:b", "a:1", "3", "z")],
        "versions": [utils.versions.compare("1.10", ">", "1.9"), utils.versions.version_cmp("1.0", "1.0.1")],
        "yaml": [written, utils.yaml.safe_load(written), __utils__["yaml.safe_dump"]("word")],
    }
