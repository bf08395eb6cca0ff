//! Saying when a harness is used otherwise than it was certified.

use std::path::Path;

use snaffle_benchmarks::shipped_harness;
use snaffle_harness::Certificate;
use snaffle_proxy::{CertifiedModel, Settings};

use crate::output;

/// The record of the verdict on the harness that `--harness` names. One that cannot be read is reported.
pub fn find(name_or_folder: &str) -> Option<Certificate> {
    if shipped_harness(name_or_folder).is_some() {
        return None;
    }
    Certificate::read(Path::new(name_or_folder)).unwrap_or_else(|error| {
        output::warn(format!("the harness's certificate cannot be read: {error}"));
        None
    })
}

/// Warns of each difference that is known now. The gateway compares the model, when a request names one.
pub fn hold_against(name_or_folder: &str, settings: &mut Settings) {
    let Some(certificate) = find(name_or_folder) else {
        return;
    };
    if !certificate.is_certified() {
        output::warn(format!(
            "{name_or_folder} is not certified: its gain was not proven"
        ));
        return;
    }
    let deployment = &settings.deployment;
    let edited = certificate.version_difference(deployment.harness.version());
    for difference in edited
        .into_iter()
        .chain(certificate.setting_differences(&deployment.describe()))
    {
        output::warn(output::plain(&difference));
    }
    settings.certified_model = Some(CertifiedModel {
        name: certificate.model,
        reported: certificate.reported_model,
    });
}
