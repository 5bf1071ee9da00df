//! `salt_version.*`: comparing the release of Salt that Brine stands for with a code name.

use std::cmp::Ordering;

use brine_config::SALT_CODENAME;
use brine_job::function;
use brine_value::{Error, Result, Value};

/// The numbers of the first releases. From then on they count up from 3000.
const DATED: [&str; 9] =
    ["2014.1", "2014.7", "2015.5", "2015.8", "2016.3", "2016.11", "2017.7", "2018.3", "2019.2"];

const CODE_NAMES: &str = "hydrogen helium lithium beryllium boron carbon nitrogen oxygen fluorine \
    neon sodium magnesium aluminium silicon phosphorus sulfur chlorine argon potassium calcium scandium \
    titanium vanadium chromium manganese iron cobalt nickel copper zinc gallium germanium arsenic \
    selenium bromine krypton rubidium strontium yttrium zirconium niobium molybdenum technetium \
    ruthenium rhodium palladium silver cadmium indium tin antimony tellurium iodine xenon cesium barium \
    lanthanum cerium praseodymium neodymium promethium samarium europium gadolinium terbium dysprosium \
    holmium erbium thulium ytterbium lutetium hafnium tantalum tungsten rhenium osmium iridium platinum \
    gold mercury thallium lead bismuth polonium astatine radon francium radium actinium thorium \
    protactinium uranium neptunium plutonium americium curium berkelium californium einsteinium fermium \
    mendelevium nobelium lawrencium rutherfordium dubnium seaborgium bohrium hassium meitnerium \
    darmstadtium roentgenium copernicium nihonium flerovium moscovium livermorium tennessine oganesson";

fn place(name: &Value) -> Result<Option<usize>> {
    let name = name.as_str().ok_or_else(|| Error::execution("'name' argument must be a string"))?;
    Ok(CODE_NAMES.split(' ').position(|known| known.eq_ignore_ascii_case(name)))
}

fn is(order: Ordering, name: &Value) -> Result<bool> {
    Ok(place(&SALT_CODENAME.into())?.zip(place(name)?).is_some_and(|(own, other)| own.cmp(&other) == order))
}

/// Returns the number of the release with this code name, or `None`.
#[function("salt_version.get_release_number", example = "Oxygen")]
fn get_release_number(name: Value) -> Result<Option<String>> {
    let number = |place: usize| match DATED.get(place) {
        Some(number) => number.to_string(),
        None => (3000 + place - DATED.len()).to_string(),
    };
    Ok(place(&name)?.map(number))
}

/// Tells whether this minion stands for the release with this code name.
#[function("salt_version.equal", example = "Argon")]
fn equal(name: Value) -> Result<bool> {
    is(Ordering::Equal, &name)
}

/// Tells whether this minion stands for a later release than the one with this code name.
#[function("salt_version.greater_than", example = "Sulfur")]
fn greater_than(name: Value) -> Result<bool> {
    is(Ordering::Greater, &name)
}

/// Tells whether this minion stands for an earlier release than the one with this code name.
#[function("salt_version.less_than", example = "Sulfur")]
fn less_than(name: Value) -> Result<bool> {
    is(Ordering::Less, &name)
}
