//! The arguments that belong to the engine, whatever the state.

use std::fmt;

use brine_job::Signature;
use brine_value::nearest;

/// A requisite that orders two states. The order of the variants is Salt's ranking of them, which
/// decides how far a state is pulled forward by those that need it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Requisite {
    Onfail,
    OnfailAny,
    OnfailAll,
    Require,
    RequireAny,
    Onchanges,
    OnchangesAny,
    Watch,
    WatchAny,
    Prereq,
}

impl Requisite {
    /// In the order in which a state's requisites are resolved.
    pub(crate) const ALL: [Self; 10] = [
        Self::Require,
        Self::RequireAny,
        Self::Watch,
        Self::WatchAny,
        Self::Prereq,
        Self::Onfail,
        Self::OnfailAny,
        Self::OnfailAll,
        Self::Onchanges,
        Self::OnchangesAny,
    ];

    #[inline]
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Onfail => "onfail",
            Self::OnfailAny => "onfail_any",
            Self::OnfailAll => "onfail_all",
            Self::Require => "require",
            Self::RequireAny => "require_any",
            Self::Onchanges => "onchanges",
            Self::OnchangesAny => "onchanges_any",
            Self::Watch => "watch",
            Self::WatchAny => "watch_any",
            Self::Prereq => "prereq",
        }
    }

    pub(crate) fn named(keyword: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|requisite| requisite.keyword() == keyword)
    }
}

impl fmt::Display for Requisite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.keyword())
    }
}

/// Whether the argument is a list of states, which `extend` adds to instead of replacing.
pub(crate) fn lists_states(keyword: &str) -> bool {
    Requisite::named(keyword).is_some() || matches!(keyword, "listen" | "prerequired" | "onfail_stop")
}

macro_rules! engine_keywords {
    ($($keyword:literal)+) => {
        /// What users may write in any state, besides [`Requisite::ALL`].
        pub(crate) const GENERAL: &[&str] = &[$($keyword),+];

        /// Those of them but `order`, which every state has.
        pub(crate) fn is_setting(keyword: &str) -> bool {
            keyword != "order" && matches!(keyword, $($keyword)|+)
        }

        /// Whether a state gets this argument only if it declares it.
        pub(crate) fn belongs_to_engine(keyword: &str) -> bool {
            if keyword.starts_with("__") {
                return keyword.ends_with("__") || keyword.starts_with("__pub_");
            }
            matches!(keyword, $($keyword)|+ | "state" | "fun") || lists_states(keyword)
        }
    };
}

engine_keywords! {
    "aggregate" "beacon" "check_cmd" "cmd_opts_exclude" "creates" "failhard" "fire_event"
    "force_reload_modules" "listen" "listen_in" "no_log" "onchanges_in" "onfail_in" "onlyif" "order"
    "parallel" "prereq_in" "provider" "reload_grains" "reload_modules" "reload_pillar" "require_in" "retry"
    "runas" "runas_password" "saltenv" "umask" "unless" "use" "use_in" "watch_in"
}

/// The argument, the state's or the engine's, that `name` most likely misspells.
pub(crate) fn nearest_argument<'a>(signature: &'a Signature, name: &str) -> Option<&'a str> {
    let mut known: Vec<&str> = signature.parameters().iter().map(|parameter| &*parameter.name).collect();
    known.extend(GENERAL);
    known.extend(Requisite::ALL.map(Requisite::keyword));
    nearest(name, known)
}
