//! The Python that is part of the executable.

use brine_value::{Dict, dict};

pub(crate) const BOOTSTRAP: &str = include_str!("../python/bootstrap.py");

macro_rules! files {
    ($folder:literal: $($path:literal)+) => {
        [$(($path, include_str!(concat!("../python/", $folder, $path)))),+].into_iter().collect::<Dict>()
    };
}

/// The child's first message. It uses the shim only if Salt is not installed.
pub(crate) fn sources() -> Dict {
    dict! {
        "host" => files! { "":
            "brine_host/__init__.py"
            "brine_host/channel.py"
            "brine_host/codec.py"
            "brine_host/errors.py"
            "brine_host/loader.py"
            "brine_host/logs.py"
            "brine_host/native.py"
            "brine_host/real_salt.py"
            "brine_host/rendering.py"
            "brine_host/server.py"
            "brine_host/shared.py"
            "brine_host/sources.py"
        },
        "shim" => files! { "shim/":
            "salt/__init__.py"
            "salt/exceptions.py"
            "salt/loader.py"
            "salt/returners.py"
            "salt/serializers/__init__.py"
            "salt/serializers/json.py"
            "salt/serializers/yaml.py"
            "salt/utils/__init__.py"
            "salt/utils/args.py"
            "salt/utils/data.py"
            "salt/utils/decorators/__init__.py"
            "salt/utils/decorators/path.py"
            "salt/utils/dictupdate.py"
            "salt/utils/files.py"
            "salt/utils/json.py"
            "salt/utils/odict.py"
            "salt/utils/path.py"
            "salt/utils/platform.py"
            "salt/utils/state.py"
            "salt/utils/stringutils.py"
            "salt/utils/versions.py"
            "salt/utils/yaml.py"
            "salt/version.py"
        },
    }
}
