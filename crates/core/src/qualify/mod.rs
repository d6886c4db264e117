//! Qualifying a download: is it whole, and can it build a model for this chip?

mod image;
mod integrity;

use npuscope_ledger::{ArtifactId, Digest, Fact, Ledger, Request, Source};
use npuscope_vivante::{
    chip::Profile,
    sdk::{
        gates::{self, Release, Route},
        inventory::{self, Inventory},
    },
};

use crate::{
    CheckOptions, ChipOptions, Error, Result, Settings,
    chip::{Chips, sdk_of},
    formats::{Candidate, chip_table},
    package::{File, Package, Reading},
};

/// The name of the fact that holds the request to the vendor.
pub const VENDOR_REQUEST: &str = "sdk.vendor_request";

/// How to read a package that may have to be qualified.
pub(crate) const READING: Reading = Reading { keep: &is_evidence, expanded_digests: true, ..Reading::LISTING };

fn is_evidence(file: &Candidate, is_npu_content: bool) -> bool {
    is_npu_content || image::is_document(file) || inventory::is_evidence(file.name, file.bytes)
}

/// What an SDK is held to.
#[derive(Clone, Debug, Default)]
pub struct QualifyOptions {
    /// The digest that the package must have.
    pub sha256: Option<Digest>,
    /// The route to an NBG that must be open; with none, either will do.
    pub route: Option<Route>,
    /// The oldest release that the no-kernel route accepts, if not the default.
    pub min_version: Option<Release>,
    /// Whether to turn the failed gates into a request to the vendor.
    pub request: bool,
}

impl QualifyOptions {
    /// Adds the options to `request`.
    pub(crate) fn record(&self, request: Request) -> Request {
        request
            .option("sha256", self.sha256)
            .option("route", self.route)
            .option("min-version", self.min_version.as_ref().map(Release::to_string))
            .option("request", self.request)
    }

    /// The options that [`QualifyOptions::record`] added to `request`.
    pub(crate) fn recorded_in(request: &Request) -> Self {
        Self {
            sha256: request.value("sha256"),
            route: request.value("route"),
            min_version: request.value::<String>("min-version").and_then(|text| text.parse().ok()),
            request: request.value("request").unwrap_or_default(),
        }
    }

    fn is_about_an_sdk(&self) -> bool {
        self.route.is_some() || self.min_version.is_some() || self.request
    }
}

/// What the gates found.
pub(crate) struct Qualified {
    /// The chip, as the SDK knows it.
    pub profile: Profile,
    /// The route that was asked for or else the best one, if it is open.
    pub route: Option<Route>,
    /// The files that the route loads, the one that writes the NBG first.
    pub libraries: Vec<ArtifactId>,
}

/// Whether `check` should put `package` through the gates.
///
/// With another SDK or a runtime named, it is an application that ships the vendor's libraries beside its models.
pub(crate) fn is_sdk(package: &Package, options: &CheckOptions) -> bool {
    let names_another = !options.sdks.is_empty() || options.runtime.is_some();
    options.qualify.is_about_an_sdk() || (!names_another && !package.files_of(chip_table::NAME).is_empty())
}

/// Adds every gate for the chip that `query` names. `package` must have been read as [`READING`] says.
pub(crate) fn qualify(
    package: &Package,
    query: &str,
    chip_options: &ChipOptions,
    options: &QualifyOptions,
    settings: &Settings,
    ledger: &mut Ledger,
) -> Result<Qualified> {
    let (input, images) = (ledger.artifact(package.root).clone(), image::check_all(package, ledger));
    let mut all =
        vec![integrity::provenance(&input, options.sha256, ledger), integrity::integrity(&input, images, ledger)];
    let sdk = sdk_of(package, ledger);
    let mut chips = Chips::load(chip_options, settings, ledger)?;
    if !chips.sdks.is_empty() {
        return Err(Error::usage("the package is an SDK itself and is judged alone; leave --sdk out"));
    }
    chips.sdks.push(sdk);
    let (profile, query_file) = chips.profile_and_file(query, settings, ledger)?;
    // A log that names the chip also tells which kernel driver the board runs.
    let inventory = Inventory::new(package.root, package.files.iter().chain(&query_file).map(File::subject), ledger);
    let minimum = options.min_version.clone().unwrap_or_default();
    let verdict = gates::judge(&inventory, &chips.sdks[0], &profile, &minimum, options.route, ledger);
    all.extend(verdict.gates);
    if options.request {
        let letter = gates::vendor_request(&input, &profile, &all, options.route);
        ledger.add_fact(Fact::read(VENDOR_REQUEST, letter, Source::citation("this ledger's checks")));
    }
    all.into_iter().for_each(|gate| gate.add_to(package.root, ledger));
    Ok(Qualified { profile, route: verdict.open_route, libraries: verdict.libraries })
}

/// For a package that is no SDK: the pinned hash if there is one, and its integrity if it holds an image.
pub(crate) fn check_download(package: &Package, options: &QualifyOptions, ledger: &mut Ledger) {
    let images = image::check_all(package, ledger);
    let input = ledger.artifact(package.root).clone();
    if options.sha256.is_some() {
        integrity::provenance(&input, options.sha256, ledger).add_to(package.root, ledger);
    }
    if !images.is_empty() {
        integrity::integrity(&input, images, ledger).add_to(package.root, ledger);
    }
}
