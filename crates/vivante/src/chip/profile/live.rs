//! What the user's own device said, against what the table says.

use npuscope_ledger::{Check, EvidenceClass, Fact, Status};

use super::{Capability, Identity, PartialIdentity, Profile};
use crate::chip::{Observation, QueryKind};

const FIX: &str =
    "Trust the device. Check that the log is from this chip, and that the SDK is the one that the board uses.";

impl Profile {
    pub(super) fn judge_observation(&mut self) {
        let Some(Observation { identity, capabilities, source }) = self.query.observation.clone() else { return };
        let observed = |name: &str, value| {
            Fact::new(format!("chip.observed.{name}"), value, EvidenceClass::ObservedLive, source.clone())
        };
        // Where the log is the query, the lookup was the comparison.
        if self.query.kind != QueryKind::Log && identity != PartialIdentity::default() {
            self.detail_facts.push(observed("identity", serde_json::json!(identity)));
            self.judge_identity(identity);
        }
        for (capability, value) in capabilities {
            let seen = capability.stored(value);
            self.detail_facts.push(observed(capability.name(), seen.clone()));
            let name = format!("chip.live.{}", capability.name());
            let Some((predicted, field)) = capability.predict(|name| self.feature(name)) else {
                let summary = format!("{capability}: {seen} on the device; the table does not say");
                let fix = "Name a newer SDK with --sdk.";
                self.add_verdict(Check::new(name, Status::Unknown, summary).optional(), "chip.live_unchecked", fix);
                continue;
            };
            let predicted = capability.stored(predicted);
            if capability == Capability::Va40 && predicted == true && seen == false {
                let summary = format!("{capability} are off on the device, although {field} allows them");
                let fix = "The runtime uses them only with VIV_VX_ENABLE_VA40=1.";
                self.add_verdict(Check::new(name, Status::Limited, summary), "chip.live_disabled", fix);
                continue;
            }
            let check = if predicted == seen {
                for feature in self.features.iter_mut().filter(|feature| feature.name == field) {
                    feature.sources.push(source.clone());
                    feature.is_corroborated = true;
                }
                Check::new(name, Status::Pass, format!("{capability}: {seen} on the device and in the table"))
            } else {
                Check::new(
                    name,
                    Status::Fail,
                    format!("{capability}: {seen} on the device, but {predicted} by the table's {field}"),
                )
            };
            self.add_verdict(check, "chip.live_mismatch", FIX);
        }
    }

    fn judge_identity(&mut self, seen: PartialIdentity) {
        let filled = seen.or(self.identity).or(Identity::default()).complete().unwrap_or_default();
        let (status, summary) = if !self.identity.fits_family_of(filled) {
            (Status::Fail, format!("the device has {seen}, but {} has {}", self.title(), self.identity))
        } else if seen.known().all(|(word, _)| self.identity[word].is_none()) {
            (Status::Unknown, format!("the device has {seen}, and none of these words is known for {}", self.title()))
        } else if self.identity.fits(filled) {
            (Status::Pass, format!("the device has {seen}, as expected"))
        } else {
            (Status::Pass, format!("the device has {seen}, which is in the expected revision family"))
        };
        self.add_verdict(Check::new("chip.live.identity", status, summary), "chip.live_mismatch", FIX);
    }
}
