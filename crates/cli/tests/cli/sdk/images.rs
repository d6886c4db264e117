use npuscope_core::ledger::Digest;
use npuscope_fixtures::archive::{Tar, gzip, tar, zip};
use serde_json::{Value, json};

use super::{Files, public_table};
use crate::support::{Answer, Scratch};

const LAYERS: usize = 15;

/// Fifteen layers; with `sdk`, the ninth holds a simulator SDK.
fn layers(sdk: bool) -> Vec<Vec<u8>> {
    let plain = |index| tar(&[(format!("etc/{index}").as_str(), format!("layer {index}").as_bytes())]);
    (0..LAYERS)
        .map(|index| if sdk && index == 8 { Files::simulator(&public_table()).tar() } else { plain(index) })
        .collect()
}

fn config(layers: &[Vec<u8>]) -> Vec<u8> {
    let diff_ids: Vec<_> = layers.iter().map(|layer| format!("sha256:{}", Digest::of(layer))).collect();
    json!({"os": "linux", "rootfs": {"type": "layers", "diff_ids": diff_ids}}).to_string().into()
}

/// An OCI layout. Its first files are the layers, in order.
fn oci(layers: &[Vec<u8>], config: Vec<u8>) -> Files {
    let mut files = Vec::new();
    let mut blob = |content: Vec<u8>| -> Value {
        let descriptor = json!({"digest": format!("sha256:{}", Digest::of(&content)), "size": content.len()});
        files.push((format!("blobs/sha256/{}", Digest::of(&content)), content));
        descriptor
    };
    let layers: Vec<_> = layers.iter().map(|layer| blob(gzip(layer))).collect();
    let manifest = json!({"schemaVersion": 2, "config": blob(config), "layers": layers});
    let index = json!({"schemaVersion": 2, "manifests": [blob(manifest.to_string().into())]});
    Files(files).with("index.json", index.to_string()).with("oci-layout", r#"{"imageLayoutVersion":"1.0.0"}"#)
}

/// Checks `image` as a zip inside a zip.
fn check(image: &[u8], options: &[&str]) -> Answer {
    let scratch = Scratch::new();
    scratch.write("download.zip", zip(&[("inner.zip", &zip(&[("image.tar", image)]))]));
    scratch.json(&[&["check", "download.zip"], options].concat())
}

#[track_caller]
fn assert_fails(found: &Answer, reason: &str) {
    assert_eq!((found.status, found.check("sdk.integrity")), (1, "fail"));
    assert!(found.messages("sdk.integrity")[0].contains(reason), "{:?}", found.messages("sdk.integrity"));
}

#[test]
fn an_image_passes_until_one_byte_of_a_layer_changes() {
    for (sdk, options) in [(true, &["--chip", "0x9f"][..]), (false, &[])] {
        let image = oci(&layers(sdk), config(&layers(sdk)));
        let whole = check(&image.tar(), options);
        assert_eq!((whole.status, whole.check("sdk.integrity")), (0, "pass"));
        assert_eq!(whole.value("oci.image"), &json!({"blobs": LAYERS + 2, "layers": LAYERS}));
        // The first is in the gzip header, which no checksum covers.
        for at in [4, 30] {
            let mut changed = image.clone();
            changed.0[6].1[at] ^= 1;
            assert_fails(&check(&changed.tar(), options), &format!("layer 7 of 15 ({})", image.0[6].0));
        }
    }
}

#[test]
fn diff_ids_missing_layers_and_stray_blobs_are_checked() {
    let (layers, mut others) = (layers(false), layers(false));
    others.swap(2, 3);
    assert_fails(&check(&oci(&layers, config(&others)).tar(), &[]), "layer 3 of 15");
    assert_fails(&check(&oci(&layers, config(&layers[1..])).tar(), &[]), "14 diff IDs for 15 layers");
    let image = oci(&layers, config(&layers));
    assert_fails(&check(&image.clone().without(&image.0[0].0).tar(), &[]), "is missing");
    let stray = format!("blobs/sha256/{}", Digest::of(b"one"));
    assert_fails(&check(&image.clone().with(&stray, "two").tar(), &[]), &stray);
    assert_fails(&check(&image.with("index.json", "{").tar(), &[]), "index.json cannot be read");
}

#[test]
fn docker_save_is_checked_through_its_links() {
    let saved = |content: &[u8]| {
        let layer = tar(&[("file", b"right")]);
        let config = config(&[layer.clone(), layer]);
        let name = format!("{}.json", Digest::of(&config));
        let manifest = json!([{"Config": name, "RepoTags": null, "Layers": ["a/layer.tar", "b/layer.tar"]}]);
        let archive =
            Tar::default().file("a/layer.tar", &tar(&[("file", content)])).symlink("b/layer.tar", "../a/layer.tar");
        archive.file(&name, &config).file("manifest.json", manifest.to_string().as_bytes()).build()
    };
    assert_eq!(check(&saved(b"right"), &[]).check("sdk.integrity"), "pass");
    assert_fails(&check(&saved(b"wrong"), &[]), "layer 1 of 2 (a/layer.tar) does not match its diff ID");
}
