//! The demo as an Android app: `cargo apk run --release --example android`.
#![cfg(target_os = "android")]

#[unsafe(no_mangle)]
fn android_main(app: glowscope::cli::AndroidApp) {
    glowscope::cli::android_main(app);
}
