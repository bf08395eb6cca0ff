//! The build script of the crates whose tests read the data in `../shared`. Without that folder, those tests are ignored.

fn main() {
    let data = "../../../shared/data";
    println!("cargo::rustc-check-cfg=cfg(has_shared_data)");
    println!("cargo::rerun-if-changed=../shared_data.rs");
    if std::path::Path::new(data).is_dir() {
        println!("cargo::rustc-cfg=has_shared_data");
    }
}
