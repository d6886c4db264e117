//! Reading a ledger that an earlier command saved.

use npuscope_ledger::{Ledger, LoadError};
use npuscope_unpack::Input;
use npuscope_vivante::chip::{Identity, PartialIdentity};
use serde::Deserialize;

use crate::{Error, Result};

/// Loads `input` strictly.
pub(crate) fn load(input: &Input) -> Result<Ledger> {
    let refuse = |error: LoadError| Error::input(&input.path, format!("this is not a valid ledger: {error}"));
    let bytes = input.bytes().ok_or_else(|| Error::input(&input.path, "this is a folder; name a saved ledger"))?;
    let ledger = Ledger::load(bytes).map_err(refuse)?;
    check_profile(&ledger).map_err(refuse)?;
    Ok(ledger)
}

/// A profile must be about one chip: the row that it quotes has to be one that its identity selects.
fn check_profile(ledger: &Ledger) -> std::result::Result<(), LoadError> {
    #[derive(Deserialize)]
    struct Row {
        identity: Identity,
    }
    let Some(chip) = ledger.value::<PartialIdentity>("chip.identity").filter(|_| ledger.request.command == "chip")
    else {
        return Ok(());
    };
    for (index, fact) in ledger.facts().iter().enumerate().filter(|(_, fact)| fact.name() == "chip.row") {
        if let Some(Row { identity }) = fact.value_as::<Row>().filter(|row| !chip.fits_family_of(row.identity)) {
            let reason = format!("this is the row of another chip, {identity}; the profile is for {chip}");
            return Err(LoadError::new(format!("facts[{index}].value.identity"), reason));
        }
    }
    Ok(())
}
