//! How a file declares its filters.

/// Each filter with its names.
pub(crate) type Table = &'static [(&'static [&'static str], brine_jinja::Filter)];

/// Declares `FILTERS`. `"name" => function(required; optional = default)` passes the filtered value
/// and then the arguments, each converted to the type that the function asks for. `"name" => function`
/// is a function that takes the render's context and the arguments as they come.
macro_rules! filters {
    ($($name:literal $(| $alias:literal)* => $function:ident $(($($parameters:tt)*))?,)+) => {
        pub(crate) const FILTERS: crate::table::Table =
            &[$((&[$name $(, $alias)*], filter!($name, $function $(, ($($parameters)*))?))),+];
    };
}

macro_rules! filter {
    ($name:literal, $function:ident) => {
        $function
    };
    ($name:literal, $function:ident, ($($required:ident),* $(; $($optional:ident = $default:expr),+)?)) => {
        |_, subject, args| {
            let ([$($required),*], [$($($optional),+)?]) =
                args.bind($name, [$(stringify!($required)),*], [$($(stringify!($optional)),+)?])?;
            let result = $function(
                subject.to()?,
                $($required.to()?,)*
                $($($optional.unwrap_or_else(|| $default.into()).to()?,)+)?
            );
            result.map(brine_value::Value::from)
        }
    };
}
