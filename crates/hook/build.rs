fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        // Programs keep pointers into the hook, and its exit handler must still be there at exit.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
